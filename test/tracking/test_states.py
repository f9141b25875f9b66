"""The manual's diagram is the state machine."""

import re
from pathlib import Path

from grasp_models.tracking.states import TRANSITIONS


def test_the_diagram_shows_every_transition_and_no_other():
    page = (Path(__file__).parents[2] / "docs/reference/tracking.md").read_text()
    drawn = set()
    for line in page.split("flowchart LR\n")[1].split("```")[0].splitlines():
        words = re.split(r" --(?:>)? ", line.strip())
        for sources, event, state in zip(words[:-1:2], words[1::2], words[2::2], strict=True):
            drawn |= {(source, event, state) for source in sources.split(" & ")}
    assert drawn == {(a.name, event, b.name) for a, row in TRANSITIONS.items() for event, b in row.items()}
