"""ROS parameters from the fields of settings dataclasses."""

from collections.abc import Collection, Iterable
from dataclasses import Field
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from grasp_models.errors import ConfigError


def declare(node: Node, fields: Iterable[Field[Any]]) -> None:
    """Types are dynamic, so that `1` serves for `1.0`; the dataclass checks them."""
    for item in fields:
        descriptor = ParameterDescriptor(description=item.metadata["description"], dynamic_typing=True)
        if choices := item.metadata.get("choices"):
            descriptor.additional_constraints = f"one of {', '.join(choices)}"
        if limits := item.metadata.get("range"):
            if isinstance(item.default, int):
                descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
            else:
                low, high = map(float, limits)
                descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        default = list(item.default) if isinstance(item.default, tuple) else item.default
        try:
            node.declare_parameter(item.name, default, descriptor)
        except ParameterException as error:
            raise ConfigError(str(error.args[0])) from None


def values_of(parameters: Iterable[Any], names: Collection[str]) -> dict[str, Any]:
    """Plain values by name. An empty list in a file arrives as None, which stands for the default."""
    found = {each.name: each.value for each in parameters if each.name in names}
    return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in found.items()}


def misspelt(node: Node, known: Collection[str]) -> list[str]:
    """A line for each given parameter that is nearly a known one. Others may be for other nodes."""
    given = [name for name in node._parameter_overrides if name not in known and not node.has_parameter(name)]
    return [
        f"there is no parameter {name}; did you mean {match}?"
        for name in given
        for match in get_close_matches(name, known, n=1, cutoff=0.75)
    ]
