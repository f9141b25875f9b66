"""Decisions from a belief: the verdict and the next grasp."""
