"""scikit-learn estimators that know nothing of grasps. Importing them registers their ONNX converter."""

from grasp_models.regressors.converter import register
from grasp_models.regressors.locally_linear import LocallyLinearRegressor
from grasp_models.regressors.ls2svm import LS2SVMClassifier, LS2SVMRegressor
from grasp_models.regressors.rbfn import RBFN
from grasp_models.regressors.rvr import RVR
from grasp_models.regressors.sequential import SequentialSmoother
from grasp_models.regressors.svr import SharedSVR

__all__ = [
    "RBFN",
    "RVR",
    "LS2SVMClassifier",
    "LS2SVMRegressor",
    "LocallyLinearRegressor",
    "SequentialSmoother",
    "SharedSVR",
]

register(SharedSVR, RVR, RBFN, LS2SVMRegressor, LS2SVMClassifier)
