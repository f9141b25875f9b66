"""From a grasp table to a model file: features, fitting, export, evaluation and the comparison study."""

METHODS = ("gated", "svr", "rvr", "mlp", "rbfn", "ls2svm")
