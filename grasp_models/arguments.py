"""Types for command-line arguments."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def bounded(kind: Callable[[str], Number], low: float, high: float = math.inf) -> Callable[[str], Number]:
    """An argparse type for a finite number from `low` to `high`."""

    def number(text: str) -> Number:
        value = kind(text)
        if not (math.isfinite(value) and low <= value <= high):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    return number
