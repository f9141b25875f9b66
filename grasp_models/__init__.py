"""Object pose and grasp stability from the joint angles of a three-finger hand."""

from grasp_models.lazy import lazy_names

__version__ = "0.3.0"

_HOMES = {
    "GraspModel": "model",
    "Prediction": "model",
    "Region": "region",
    "GraspModelsError": "errors",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
