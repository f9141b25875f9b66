"""A scripted hand for the filter node. Its time is in its stamps, so it runs as fast as DDS allows."""

from array import array

import numpy as np

from support.ros import values_of

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from diagnostic_msgs.srv import SelfTest
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from grasp_models.io.messages import header, pose_of, stamp_ns
from grasp_models.metadata import FINGERS
from grasp_models.ros.client import LATCHED
from grasp_models.ros.convert import build


class Rig:
    def __init__(self, peer, names=FINGERS, rate=50, opened=0.0):
        self.peer, self.names, self.rate = peer, list(names), rate
        self.opened = np.full(len(self.names), opened)
        self.now = 1_000_000_000_123  # ns
        self.palm, self._palm_due = None, 0  # it is sent five times a second, unless it is None
        self.verdicts = peer.listen(DiagnosticArray, "pose_filter/verdict", LATCHED)
        self.poses = peer.listen(PoseWithCovarianceStamped, "pose_filter/pose", LATCHED)

    def reset(self):
        self.open()
        count = len(self.verdicts)
        assert self.peer.call(Trigger, "pose_filter/reset").success
        self.peer.until(lambda: any(self.said(each)["reason"] == "reset" for each in self.verdicts[count:]))
        self.now += 1_000_000_000
        self.verdicts.clear()
        self.poses.clear()

    def see(self, pose, frame="world"):
        self.peer.send_pose("object_pose", self.tick(), frame, pose)

    def move(self, palm):
        self.palm = palm
        self._send_palm(self.tick())

    def _send_palm(self, stamp):
        self._palm_due = stamp + 200_000_000
        self.peer.send_pose("palm_pose", stamp, "world", self.palm)

    def joints(self, positions, names=None, stamp=None):
        """Any numbers, however wrong."""
        now = self.tick()
        if self.palm is not None and not self._palm_due - 200_000_000 <= now < self._palm_due:
            self._send_palm(now)
        message = build(JointState, {"header": header(stamp or now), "name": names or self.names})
        message.position = array("d", positions)
        self.peer.publisher(JointState, "joint_states").publish(message)
        self.peer.delivered()

    def hold(self, positions, seconds, **more):
        for _ in range(int(seconds * self.rate)):
            self.joints(positions, **more)

    def open(self):
        for _ in range(3):
            self.joints(self.opened)

    def close(self, angles, seconds=0.4):
        for share in (0, 0.3, 0.6, *[1] * int(seconds * self.rate)):
            self.joints(self.opened + share * (np.array(angles) - self.opened))

    def grasp(self, palm, angles):
        """Open, move, close, and wait for the verdict's values."""
        self.open()
        self.move(palm)
        start = self.now
        self.close(angles)
        return self.verdict(start)

    def verdict(self, after, withdrawn=False):
        def found():
            later = [self.said(each) for each in self.verdicts if stamp_ns(each.header) >= after]
            return next((each for each in later if each["withdrawn"] == str(withdrawn).lower()), None)

        return self.peer.until(found, "a verdict")

    def estimate(self, verdict):
        """The pose and covariance that go with a verdict."""
        self.peer.until(
            lambda: any(stamp_ns(each.header) == verdict["stamp"] for each in self.poses), "a pose"
        )
        found = next(each.pose for each in self.poses if stamp_ns(each.header) == verdict["stamp"])
        return pose_of(found.pose), np.reshape(found.covariance, (6, 6))

    def latched(self, kind, topic):
        """What a subscriber that comes now is given of the filter's topic."""
        received = self.peer.listen(kind, f"pose_filter/{topic}", LATCHED)
        self.peer.state("pose_filter")
        return received

    def outcome(self, service="current_outcome"):
        """The reply, and the values of its statuses by name."""
        reply = self.peer.call(SelfTest, f"pose_filter/{service}")
        return reply, {status.name: values_of(status) for status in reply.status}

    def tick(self):
        self.now += 1_000_000_000 // self.rate
        return self.now

    @staticmethod
    def said(message):
        return {**values_of(message.status[0]), "stamp": stamp_ns(message.header)}
