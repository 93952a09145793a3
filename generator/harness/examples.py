"""Calls of an operator: its own examples, with other values for the parameters that they leave out."""

from __future__ import annotations

import functools
import inspect
from dataclasses import replace

import numpy as np

from acl_gen.dsl import ArgumentError, Example, Form, Operator, Plan, Tolerance, operators
from acl_gen.dsl.operands import leaves

from ..project.forms import operator_example
from .parameters import Arguments, Number, Variations

_SAMPLE_WIDTH = 19
_PROBES = 4
# An example's tolerance is for its own values, and other floats bring more rounding with them.
_MORE_OF_LARGEST = {16: 2.0**-9, 32: 2.0**-20, 64: 2.0**-49}


class OperatorCalls:
    def __init__(self, operator: Operator, form: Form, seed: int) -> None:
        self._operator, self._form, self._seed = operator, form, seed
        self._sample = self.example(_SAMPLE_WIDTH)
        usual = {
            name: parameter.default
            for name, parameter in operator.parameters.items()
            if parameter.kind != "static"
            and parameter.default not in (None, inspect.Parameter.empty)
            and name not in self._sample.arguments
        }
        numbers = []
        for name, default in usual.items():
            parameter = operator.parameters[name]
            for path, value in leaves(default):
                is_whole = parameter.kind == "index" or (
                    parameter.kind == "scalar" and not form.dtype.is_float
                )
                number = Number(name, path, is_whole, parameter.between(path))
                if value is not None and self._reaches_kernels(number, usual):
                    numbers.append(number)
        self.variations = Variations(operator.parameters, usual, numbers)

    def example(self, width: int) -> Example:
        return operator_example(self._operator, self._form, width, self._seed)

    @functools.cached_property
    def _plan(self) -> Plan:
        return operators.plan(self._operator, self._sample.inputs, self._sample.arguments)

    def _reaches_kernels(self, number: Number, usual: Arguments) -> bool:
        """Whether it is a run-time value, and does not choose the code or the views, as an axis does."""
        rng, value = np.random.default_rng(0), number.of(usual)
        for other in {number.draw(value, rng) for _ in range(_PROBES)} - {value}:
            try:
                arguments = {**number.changed(usual, other), **self._sample.arguments}
                plan = operators.plan(self._operator, self._sample.inputs, arguments)
            except ArgumentError:
                continue
            if _layout(plan) == _layout(self._plan):
                return True
        return False

    def varied(self, example: Example, arguments: Arguments) -> tuple[Example, Plan] | None:
        """None if the operator refuses these values, or builds other code for them."""
        usual = self.variations.usual
        changed = {name: value for name, value in arguments.items() if repr(value) != repr(usual[name])}
        given = {**changed, **example.arguments}
        try:
            plan = operators.plan(self._operator, example.inputs, given)
        except ArgumentError:
            return None
        variants = {launch.call.variant for launch in self._plan.launches}
        if any(launch.call.variant not in variants for launch in plan.launches):
            return None
        tolerance = example.tolerance
        if any(not number.is_whole for number in self.variations.numbers):
            tolerance = _widened(tolerance, plan)
        return replace(example, arguments=given, tolerance=tolerance), plan


def _layout(plan: Plan) -> list[object]:
    return [
        (call.variant, [(view.storage, view.info, view.offset) for view in views.values()])
        for call, views in plan.launches
    ]


def _widened(tolerance: Tolerance, plan: Plan) -> Tolerance:
    floats = [info.dtype.bits for info in plan.outputs or plan.inputs if info and info.dtype.is_float]
    if floats:
        return replace(tolerance, of_largest=max(tolerance.of_largest, _MORE_OF_LARGEST[min(floats)]))
    return replace(tolerance, ulps=max(tolerance.ulps, 1))
