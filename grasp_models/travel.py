"""Thresholds on a joint's position, for joints of any travel."""

_FULL_TRAVEL = 1.2  # rad: every three-finger hand's joints turn at least this far


def travel_scale(closed_angle: float) -> float:
    """The factor on a threshold in radians, for a joint that travels less than a finger does, or slides."""
    return min(1.0, closed_angle / _FULL_TRAVEL)
