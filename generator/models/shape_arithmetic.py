"""Follows the sizes through the nodes that compute a shape, so that a Reshape or a Slice can be planned.

Such a tensor's values are a numpy array of objects, each an int or a Size.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, Plan, ops, sizes
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.poly import poly

from . import constants, kernels

MAX_ELEMENTS = 64  # a longer tensor is no shape


def _is_equal(left: int, right: int) -> bool:
    outcome = sizes.decided(sizes.Relation(poly(left) - poly(right), is_equality=True))
    if outcome is None:
        raise sizes.Undecided("they are equal for some sizes")
    return outcome


def _divided(dividend: int, divisor: int) -> int:
    """Toward zero, as the operator rounds."""
    quotient = abs(dividend) // abs(divisor) if divisor else 0
    return quotient if (dividend >= 0) == (divisor >= 0) else -quotient


_OF_EACH_ELEMENT: dict[object, Callable[..., Any]] = {
    ops.add: operator.add,
    ops.sub: operator.sub,
    ops.mul: operator.mul,
    ops.div: _divided,
    ops.neg: operator.neg,
    ops.abs: abs,
    ops.minimum: sizes.lesser,
    ops.maximum: sizes.greater,
    ops.cast: lambda value: value,
    ops.select: lambda condition, chosen, other: other if _is_equal(condition, 0) else chosen,
}
_COMPARISONS: dict[object, Callable[[int, int], bool]] = {
    ops.equal: _is_equal,
    ops.not_equal: lambda left, right: not _is_equal(left, right),
    ops.less: operator.lt,
    ops.less_equal: operator.le,
    ops.greater: operator.gt,
    ops.greater_equal: operator.ge,
}
_REDUCTIONS: dict[object, Callable[..., Any]] = {ops.reduce_sum: np.sum, ops.reduce_prod: np.prod}
_MOVEMENTS = (ops.concatenate, ops.strided_slice, ops.transpose, kernels.broadcast, kernels.gather)


def followed(
    subject: object, arguments: Mapping[str, Any], plan: Plan, inputs: Sequence[Array]
) -> Array | None:
    """The values of a node's result, or None if only a run can tell."""
    result = plan.outputs[0]
    if not result.dtype.is_integer or sizes.is_variable(result.shape) or result.size > MAX_ELEMENTS:
        return None
    if subject in _MOVEMENTS:
        return _moved(subject, arguments, plan, inputs)
    try:
        values = _computed(subject, arguments, [each.astype(object) for each in inputs])
    except ArgumentError:
        return None
    if values is None:
        return None
    array = np.array(values, object).reshape(result.shape)
    wraps = any(
        sizes.smallest(n) < result.dtype.min or sizes.largest(n) > result.dtype.max for n in array.flat
    )
    return None if wraps else array


def _computed(subject: object, arguments: Mapping[str, Any], inputs: list[Array]) -> Any:
    if subject in _REDUCTIONS:
        return _REDUCTIONS[subject](inputs[0], axis=arguments.get("axis"))
    each = [*zip(*(array.flat for array in np.broadcast_arrays(*inputs)), strict=True)]
    if subject in _COMPARISONS:
        return [arguments["true_value"] * _COMPARISONS[subject](*pair) for pair in each]
    if subject in _OF_EACH_ELEMENT and arguments.get("activation", "none") == "none":
        return [_OF_EACH_ELEMENT[subject](*elements) for elements in each]
    return None


def _moved(
    subject: object, arguments: Mapping[str, Any], plan: Plan, inputs: Sequence[Array]
) -> Array | None:
    """The operator itself moves a number that stands for each element."""
    is_gather = subject is kernels.gather
    if is_gather and inputs[1].dtype == object:
        return None
    dtype, elements, numbered = plan.outputs[0].dtype, list[Any](), []
    for array in inputs[:1] if is_gather else inputs:
        numbered.append((len(elements) + np.arange(array.size)).astype(dtype.numpy).reshape(array.shape))
        elements += array.ravel().tolist()
    if len(elements) > dtype.max:
        return None
    (places,) = constants.evaluate(subject, arguments, plan, [*numbered, *inputs[len(numbered) :]])
    return np.array([elements[place] for place in places.flat], object).reshape(places.shape)
