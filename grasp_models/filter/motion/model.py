"""What the filter asks of a motion model."""

from grasp_models.filter.palm import Palm
from grasp_models.geometry import Array
from grasp_models.metadata import MotionInfo


class MotionModel:
    """Maps poses, the palm and standard normal noise to the next poses. As it stands, the part never moves.

    The map may be nonlinear and biased, but must draw nothing itself: the filter's Metropolis moves run in
    the space of the noise. Poses are [..., N, 7] in the fixed frame, and noise is [size, N].
    """

    grip_noise = 0  # how many numbers `grip` takes for each particle
    release_noise = 0
    # Grasps that the moves revisit; older ones live on as a Gaussian. Each costs a pass through the model,
    # and by eight the belief about a part that stays put is Gaussian.
    memory = 8
    # Whether the fingers meet the part about where the open hand found it, so that it cannot touch that hand.
    stays_clear = True
    particle_share = 0.0  # of `max_particles`, where the motion and not the belief before it sets the need
    reading_std = 0.0  # that a part moved this way adds to each reading's error
    scatters = False  # a grasp may leave the part anywhere in the region
    # What was learned of the face that the part rests on, with the grasps that this motion is known for.
    # Without it, the motion is the same for any grasp.
    face: MotionInfo | None = None

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        """Where the part is when the fingers have closed."""
        return poses

    def release(self, before: Array, gripped: Array, palm: Palm, noise: Array) -> Array:
        """Where it rests when they have opened again."""
        return gripped

    def foreseen(self) -> "MotionModel":
        """As much of this motion as a planner can foresee."""
        return self


FIXED = MotionModel()
