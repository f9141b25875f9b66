"""From finger angles to the object's pose, a verdict and the next grasp, without ROS."""

from grasp_models.lazy import lazy_names

_HOMES = {
    "Tracker": "tracking.tracker",
    "Settings": "settings",
    "Measurement": "filter.evidence.measurement",
    "FrameError": "tracking.frames",
    **dict.fromkeys(["Answer", "Estimate", "Plan", "Taught", "Verdict", "Withdrawal"], "results"),
}
__all__ = list(_HOMES)
__getattr__ = lazy_names("grasp_models", _HOMES)
