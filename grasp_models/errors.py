"""Errors caused by input. Each message is one line that names the place, the cause and the fix."""


class GraspModelsError(ValueError):
    """Base of every error that a user can mend."""


class PoseError(GraspModelsError):
    """A pose or a covariance that cannot be real."""


class TableError(GraspModelsError):
    """A CSV file that cannot be read as the table asked for."""


class ModelError(GraspModelsError):
    """A model file that cannot be loaded, or a model that cannot be trained."""


class ConfigError(GraspModelsError):
    """A hand, mesh, region, calibration or setting that cannot be used."""


class BagError(GraspModelsError):
    """A bag that cannot be read, or that lacks what is needed."""
