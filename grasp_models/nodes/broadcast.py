"""The estimate as a tf frame."""

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.messages import header
from grasp_models.nodes.contents import tf_message
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.logic import Host
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP, FrameError, Frames


class Broadcaster:
    """A part at rest is stamped now. A held one is no fresher than the palm, and so has the palm's stamp."""

    def __init__(self, host: Host, outputs: FilterOutputs) -> None:
        self._host, self._outputs = host, outputs
        self._sent = 0.0  # the last stamp

    def send(self, child: str, settings: Settings) -> None:
        if (estimate := self._outputs.estimate) is None:
            return
        frames, stamps = self._outputs.tracker.frames, self._host.stamps
        stamp, pose = stamps.now(), estimate.pose
        if (held := self._outputs.held) and (in_hand := held.in_hand):
            try:
                stamp, palm = self._newest_palm(frames, stamp)
            except FrameError:
                return
            if not settings.fixtured:  # a fixture holds the part still until the tracker sees a carry
                pose = geometry.compose(palm, in_hand[0])
        if not self._sent - TIME_JUMP < stamp <= self._sent:  # tf2 warns of a repeated stamp
            self._sent, head = stamp, header(stamps.nanoseconds(stamp), frames.fixed_frame)
            self._host.publish("/tf", tf_message(head, child.lstrip("/"), pose))

    def _newest_palm(self, frames: Frames, now: float) -> tuple[float, Array]:
        stamp = now  # for a palm that is sent only when it moves, or a static one
        if frames.palm_timeout:
            if on_topic := frames.palm_stamps(now - frames.palm_timeout, now):
                stamp = on_topic[-1]
            elif self._host.tf:
                stamp = min(self._host.tf.newest(frames.fixed_frame, frames.palm_frame) or now, now)
            if now - stamp > frames.palm_timeout:
                raise FrameError("the palm is stale")
        return stamp, frames.palm_in_fixed(stamp)
