"""A node's markers on their topic."""

from collections.abc import Iterable

from geometry_msgs.msg import Point
from rclpy.publisher import Publisher
from visualization_msgs.msg import Marker, MarkerArray

from grasp_models.geometry import Array
from grasp_models.io.messages import header
from grasp_models.nodes.contents import Fields
from grasp_models.nodes.logic import Logic
from grasp_models.ros.convert import build


class MarkerTopic:
    """Draws only while someone listens, and only after a change or for a new listener."""

    def __init__(self, publisher: Publisher, logic: Logic) -> None:
        self._publisher, self._logic = publisher, logic
        self._listeners, self._frame = 0, ""
        self._shown: set[tuple[str, int]] = set()
        self._converted: dict[int, tuple[Array, list[Point]]] = {}  # the last drawing's points, by identity

    def refresh(self) -> None:
        before, self._listeners = self._listeners, self._publisher.get_subscription_count()
        if self._listeners and (self._logic.redraw or self._listeners > before):
            self._logic.redraw = False
            self._frame, markers = self._logic.draw()
            self.show(markers)

    def show(self, markers: Iterable[Fields]) -> None:
        """Replace all that is shown."""
        known, self._converted = self._converted, {}
        drawn = {(each["ns"], each["id"]): self._with_points(each, known) for each in markers}
        gone = [
            {"ns": ns, "id": number, "action": Marker.DELETE} for ns, number in self._shown - drawn.keys()
        ]
        self._shown = set(drawn)
        if placed := [{**each, "header": header(0, self._frame)} for each in (*drawn.values(), *gone)]:
            self._publisher.publish(build(MarkerArray, {"markers": placed}))

    def _with_points(self, marker: Fields, known: dict[int, tuple[Array, list[Point]]]) -> Fields:
        if (positions := marker.get("points")) is None:
            return marker
        if id(positions) not in known:
            rows = positions.astype(float).tolist()
            known[id(positions)] = positions, [Point(x=x, y=y, z=z) for x, y, z in rows]
        self._converted[id(positions)] = known[id(positions)]
        return {**marker, "points": known[id(positions)][1]}
