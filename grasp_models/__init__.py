"""Object pose and grasp stability from the joint angles of a three-finger hand."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that `grasp-models --help` does not import NumPy.
_HOMES = {
    "GraspModel": "model",
    "Prediction": "model",
    "Region": "region",
    "GraspModelsError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
