"""The filter's logic needs no ROS."""

from types import SimpleNamespace

import numpy as np
from support.toy_model import CENTRE, palm_for, toy_angles

from grasp_models import geometry
from grasp_models.nodes.pose_filter import PoseFilter
from grasp_models.nodes.stamps import Stamps
from grasp_models.tracking.episode import Episode


def test_a_lift_does_not_outlive_a_failure_to_judge_it_again(toy, monkeypatch):
    sent, refused = {}, []
    host = SimpleNamespace(stamps=Stamps(lambda: 0), publishes=True, defer=None, tf=None, steady=lambda: 0.0)
    host.publish, host.unlatch = sent.__setitem__, lambda topic: sent.pop(topic, None)
    host.log, host.refuse = print, lambda _, error: refused.append(error)
    node = PoseFilter(host)
    values = {"model": str(toy), "lift_margin": 0.01, "prior_deg": 1, "max_particles": 300, "motion": "fixed"}
    node.load(values, values)
    node.on_object(1.0, "world", geometry.IDENTITY)
    node.on_palm(1.0, "world", palm_for(geometry.IDENTITY))
    for step in range(8):
        head = SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=(step + 1) * 10**8))
        position = toy_angles(CENTRE) if step else np.zeros(3)
        message = SimpleNamespace(header=head, name=node.tracker.joints.names, position=position)
        node.inputs["joint_states"].handle(message)
    assert sent["~/verdict"]["status"][0]["message"] == "lift" and "~/pose_in_hand" in sent

    monkeypatch.setattr(Episode, "judge", lambda *_: (1 / 0 for _ in [0]))
    node.load({**values, "lift_margin": 0.5}, ["lift_margin"])
    assert [type(error) for error in refused] == [ZeroDivisionError]
    assert sent["~/verdict"]["status"][0]["message"] == "unknown" and "~/pose_in_hand" not in sent
