"""From finger angles to the object's pose, a verdict and the next grasp, without ROS."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that a command's help can list the settings without loading ONNX Runtime.
_HOMES = {
    "Tracker": "tracker",
    "Settings": "settings",
    "FrameError": "frames",
    **dict.fromkeys(["Answer", "Estimate", "Plan", "Verdict", "Withdrawal"], "results"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
