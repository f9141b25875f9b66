"""The two nodes without ROS. Each hands a bag's messages to the logic that the live node uses."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import NANOSECONDS, header
from grasp_models.nodes.contents import FILTER_OUTPUTS, PREDICTOR_OUTPUTS, FilterContents, scores_cloud
from grasp_models.nodes.predictor import Predictor
from grasp_models.replay.node import ReplayedNode
from grasp_models.replay.playback import Playback
from grasp_models.replay.tables import FilterTable, PredictorTable
from grasp_models.tracking.frames import FrameError
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.tracker import Tracker

_BATCH = 1024  # poses


class ReplayedFilter(ReplayedNode):
    name, outputs = "pose_filter", FILTER_OUTPUTS
    sources = ("object_pose", "object_pose_with_covariance", "detections")
    table: FilterTable

    def __init__(self, playback: Playback, parameters: Mapping[str, Any], writer: BagWriter | None) -> None:
        super().__init__(playback, parameters, writer)
        self.inputs.add("joint_states")
        plan_goal = self.settings.plan_goal if writer else "off"  # a table has no plans
        self._tracker = Tracker(self.models, replace(self.settings, plan_goal=plan_goal), playback.tf.lookup)
        self._contents = FilterContents()
        self.frames, self.table = self._tracker.frames, FilterTable(self.models[0])

    def on_message(self, name: str, message: Any) -> None:
        if name == "joint_states":
            stamp = self.stamps.of_joints(message.header, self._tracker.joints.names[0] in message.name)
            self._tracker.on_joints(stamp, message.name, message.position.tolist())
        else:
            super().on_message(name, message)
        self._process()

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        self._tracker.on_object_pose(self.stamps.or_now(stamp), frame, pose, covariance)

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self._tracker.on_palm_pose(self.stamps.or_now(stamp), frame, pose)

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        self._tracker.on_candidates(self.stamps.or_now(stamp), frame, poses)

    def tick(self, now: float) -> None:
        self._tracker.on_silence(self.stamps.silence)
        if self._tracker.waiting:
            self._tracker.tick(now)
        self._process()

    def touched(self) -> Array | None:
        return self._contents.touched

    def problems(self) -> list[str]:
        found = self._tracker.problems()
        if len(self.table):  # a bag may well end between two parts
            found.pop("guess", None)
        elif not found:
            found["grasp"] = f"no grasp: {self._tracker.detector.why_not()}"
        return [*super().problems(), *found.values()]

    def _process(self) -> None:
        for result in self._tracker.process() if self._tracker.has_work else ():
            self.table.add(result)
            exact = self.stamps.nanoseconds(getattr(result, "stamp", 0.0))
            for name, fields in self._contents.messages(result, exact, self.frames.fixed_frame, self.models):
                self.publish(name, fields, self.playback.now_ns)


class ReplayedPredictor(ReplayedNode):
    name, outputs = "grasp_predictor", PREDICTOR_OUTPUTS
    sources = ("object_pose", "detections", "grasp_predictor/candidates")
    table: PredictorTable

    def __init__(self, playback: Playback, parameters: Mapping[str, Any], writer: BagWriter | None) -> None:
        super().__init__(playback, parameters, writer)
        self._predictor = Predictor(self.models[0], self.settings, playback.tf.lookup)
        self._poses, self._candidates = (Inbox(self.settings.transform_timeout) for _ in range(2))
        self.frames, self.table = self._predictor.frames, PredictorTable()
        self._batch: list[tuple[int, int, Array]] = []  # time of the answer, stamp, object in palm

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        self._request(self._poses, partial(self._place, stamp, frame, pose))

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self.frames.add_palm(stamp, frame, pose)
        self.tick(self.stamps.clock())

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        self._request(self._candidates, partial(self._score, stamp, frame, poses))

    def tick(self, now: float) -> None:
        for waiting in filter(None, (self._poses, self._candidates)):
            waiting.retry(now)

    def finish(self) -> None:
        super().finish()
        self._predict()

    def _request(self, waiting: Inbox, serve: partial[None]) -> None:
        try:
            serve()
        except FrameError:
            waiting.add(serve, self.refuse)

    def _place(self, stamp: float, frame: str, pose: Array) -> None:
        in_palm = self.frames.in_palm(stamp or math.inf, frame, geometry.as_poses(pose, "object_pose"))
        self._batch.append((self.playback.now_ns, self.stamps.nanoseconds(stamp), in_palm))
        if len(self._batch) >= _BATCH:
            self._predict()

    def _predict(self) -> None:
        """The placed poses together, which costs far less than each alone."""
        if not self._batch:
            return
        (times, stamps, poses), self._batch = zip(*self._batch, strict=True), []
        scores = self._predictor.predict(math.inf, self.frames.palm_frame, np.array(poses))
        self.table.add(np.array(stamps) / NANOSECONDS, scores)
        rows = zip(times, stamps, scores.positions, scores.stability.tolist(), strict=True)
        for time_ns, stamp_ns, positions, stability in rows if self.writer else ():
            head, names = header(stamp_ns, self.frames.palm_frame), self._predictor.joints.names
            self.publish("joint_states", {"header": head, "name": names, "position": positions}, time_ns)
            self.publish("stability", {"data": stability}, time_ns)

    def _score(self, stamp: float, frame: str, poses: Array) -> None:
        scores = self._predictor.predict(stamp or math.inf, frame, poses, "candidates")
        self._predict()  # so that the table stays in order
        self.table.add(stamp, scores, candidates=True)
        cloud = scores_cloud(header(self.stamps.nanoseconds(stamp), frame), poses, scores)
        self.publish("scores", cloud, self.playback.now_ns)
