"""Keeps the tracker's boxes in step with the topic `obstacles`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.nodes import markers
from grasp_models.nodes.contents import ERROR, OK, Fields
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.logic import Finding, Host
from grasp_models.nodes.obstacles import ObstacleMarkers


class ObstacleFeed:
    """No plan is given out while an obstacle is unknown to the planner."""

    def __init__(self, host: Host, outputs: FilterOutputs) -> None:
        self._host, self._outputs, self._markers = host, outputs, ObstacleMarkers(host.stamps)
        self.start_over()

    def start_over(self) -> None:
        """The tracker has no boxes."""
        self._boxes: tuple[Array, Array] = np.empty((0, 7)), np.empty((0, 3))

    def take(self, message: Any) -> None:
        self._markers.take(message.markers, self._host.steady())

    def refresh(self) -> bool:
        """Give the tracker the boxes as they are now. Returns whether they have changed."""
        if not (self._markers or len(self._boxes[0]) or self._outputs.unsafe):
            return False
        tracker, old = self._outputs.tracker, self._boxes
        boxes = self._markers.boxes(tracker.frames, self._host.steady())
        unsafe = self._markers.unknown
        if not all(map(np.array_equal, boxes, old)):
            try:
                tracker.on_obstacles(self._host.stamps.now(), tracker.frames.fixed_frame, *boxes)
                self._boxes = boxes
            except GraspModelsError as error:
                unsafe = str(error)
        self._outputs.withhold_plans(unsafe)
        return self._boxes is not old

    def draw(self) -> Iterable[Fields]:
        return [markers.obstacles(*self._boxes)] if len(self._boxes[0]) else []

    def finding(self) -> Finding:
        unsafe = self._outputs.unsafe
        return Finding("scene", ERROR if unsafe else OK, unsafe or "no fault", {"boxes": len(self._boxes[0])})
