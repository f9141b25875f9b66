import sys

from support.ros import ROOT, Process

from grasp_models.demo.processes import FILTER
from grasp_models.demo.scene import TABLE


def test_the_example_teaches_the_nest_and_places_a_part(peer):
    peer.start(FILTER, model="barrett_mug1", **TABLE)
    command = [
        sys.executable,
        ROOT / "examples" / "pick_client.py",
        "--ros-args",
        "-r",
        f"__ns:={peer.namespace}",
    ]
    with Process(command) as client:
        assert client.wait() == 0
    assert "taught: " in client.log and client.log.endswith("placed\n")
