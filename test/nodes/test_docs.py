"""The reference page against the code. A failure shows the rows that the page should have."""

import json
from pathlib import Path

from grasp_models.nodes.contents import FILTER_OUTPUTS, PREDICTOR_OUTPUTS
from grasp_models.nodes.settings import FIELDS

PAGE = Path(__file__).parents[2] / "docs/reference/ros.md"


def row(item):
    return f"| `{item.name}` | `{json.dumps(item.default)}` | {item.metadata['description']} |"


def test_the_reference_gives_every_parameter_as_it_is_declared():
    missing = [line for line in map(row, FIELDS.values()) if line not in PAGE.read_text()]
    assert not missing, "\n".join(missing)


def test_the_reference_names_every_output():
    assert all(f"`~/{name}`" in PAGE.read_text() for name in (*FILTER_OUTPUTS, *PREDICTOR_OUTPUTS))
