"""The comparison of methods from Reunanen's thesis (2011): search, cross-validation and a report."""

PRESETS = ("tuned", "thesis")
TEST_FOLDS = 20  # ten in the even rows and ten in the odd
