"""Candidates for the next action."""

from typing import NamedTuple

from grasp_models.geometry import Array


class NoPlan(Exception):
    """Why there is nowhere to go."""


class Actions(NamedTuple):
    """M grasps or M touches, with the fields of a `Plan`."""

    palms: Array  # [M, 7]
    openings: Array  # [M]
    directions: Array  # [M, 3]
    travels: Array  # [M]
    collisions: Array  # [M] the chance that the hand meets the part on its way in
    risks: Array  # [M] the chance of breaking a limit
