"""ROS parameters from the fields of settings dataclasses."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import Field
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

Values = dict[str, Any]


class Parameters:
    """Types are dynamic, so that `1` serves for `1.0`; the dataclasses check them.

    `on_change` gets all the values and the changed names, and returns why they are refused, or ''.
    """

    def __init__(
        self, node: Node, fields: Iterable[Field[Any]], on_change: Callable[[Values, Collection[str]], str]
    ) -> None:
        self._node, self._on_change = node, on_change
        self._given = node._parameter_overrides
        self._defaults: Values = {}
        for item in dict.fromkeys(fields):
            default = list(item.default) if isinstance(item.default, tuple) else item.default
            empty = item.name in self._given and self._given[item.name].value is None  # `[]` in a file
            node.declare_parameter(item.name, default, _describe(item), ignore_override=empty)
            self._defaults[item.name] = default
        node.add_pre_set_parameters_callback(lambda given: list(map(self._or_default, given)))
        node.add_on_set_parameters_callback(self._on_set)

    def values(self) -> Values:
        return self._plain(self._node.get_parameters(list(self._defaults)))

    def misspelt(self, others: Collection[str]) -> list[str]:
        """A line for each given name that is nearly one of this node's, or of `others` in a shared file."""
        known = {*self._defaults, *others}
        return [
            f"there is no parameter {name}; did you mean {match}?"
            for name in self._given
            if name not in known and not self._node.has_parameter(name)
            for match in get_close_matches(name, known, n=1, cutoff=0.75)
        ]

    def _or_default(self, parameter: Parameter) -> Parameter:
        """rclpy would undeclare a parameter that is set to nothing, as by `ros2 param delete`."""
        if parameter.value is None and parameter.name in self._defaults:
            return Parameter(parameter.name, value=self._defaults[parameter.name])
        return parameter

    def _on_set(self, given: list[Parameter]) -> SetParametersResult:
        changes = self._plain(given)
        refusal = self._on_change(self.values() | changes, changes) if changes else ""
        return SetParametersResult(successful=not refusal, reason=refusal)

    def _plain(self, parameters: Iterable[Parameter]) -> Values:
        found = {each.name: each.value for each in parameters if each.name in self._defaults}
        return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in found.items()}


def _describe(item: Field[Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=item.metadata["description"], dynamic_typing=True)
    if choices := item.metadata.get("choices"):
        descriptor.additional_constraints = f"one of {', '.join(choices)}"
    if limits := item.metadata.get("range"):
        if isinstance(item.default, int):
            descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
        else:
            low, high = map(float, limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
