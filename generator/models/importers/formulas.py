"""Arithmetic that every format has, in terms of the catalogue's operators. Fusion joins the pieces again."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from .. import moments, remainders
from ..errors import need
from ..graph import Graph, GraphTensor, constant
from . import movement

_MAX_FOLDED_MEAN = 16  # after scaling; it costs the result at most four bits


def combined(graph: Graph, operator: dsl.Operator, inputs: Sequence[GraphTensor]) -> GraphTensor:
    return functools.reduce(lambda a, b: graph.apply(operator, a, b), inputs)


def scaled(graph: Graph, x: GraphTensor, factor: float) -> GraphTensor:
    return x if factor == 1 else graph.apply(ops.mul, x, constant(factor, x.dtype))


def truncated_remainder(graph: Graph, a: GraphTensor, b: GraphTensor) -> GraphTensor:
    """Of integers or floats, and exact. It has the sign of `a`."""
    if a.dtype.is_float:
        return graph.apply(remainders.remainder, a, b)
    return graph.apply(ops.sub, a, graph.apply(ops.mul, graph.apply(ops.div, a, b), b))


def floored(graph: Graph, a: GraphTensor, b: GraphTensor) -> tuple[GraphTensor, GraphTensor]:
    """Python's divmod, of integers or floats."""
    if a.dtype.is_float:
        quotient = graph.apply(remainders.floor_divide, a, b)
        return quotient, graph.apply(remainders.remainder, a, b, floored=True)
    rest, zero = truncated_remainder(graph, a, b), constant(0, a.dtype)
    signs = (graph.apply(ops.less, x, zero) for x in (rest, b))
    inexact = graph.apply(ops.not_equal, rest, zero)
    rounded_up = graph.apply(ops.logical_and, inexact, graph.apply(ops.not_equal, *signs))
    quotient = graph.apply(ops.sub, graph.apply(ops.div, a, b), movement.cast(graph, rounded_up, a.dtype))
    return quotient, graph.apply(ops.sub, a, graph.apply(ops.mul, quotient, b))


def cumulative_sum(graph: Graph, x: GraphTensor, axis: int, exclusive: bool, reverse: bool) -> GraphTensor:
    need(not x.quantization, "quantized tensors are not supported; convert this node to floats")
    return graph.apply(
        ops.cumsum, x, axis=movement.axis_of(axis, x.rank), exclusive=bool(exclusive), reverse=bool(reverse)
    )


def dequantize(graph: Graph, x: GraphTensor, dtype: dsl.DType = dsl.f32) -> GraphTensor:
    """From a quantized type, or from another float."""
    if not x.quantization:
        return movement.cast(graph, x, dtype)
    real = graph.apply(ops.dequantize, x, dtype=dtype)
    real.quantized = x if x.data is not None else None
    return real


def inverse_root(graph: Graph, x: GraphTensor, epsilon: float) -> GraphTensor:
    return graph.apply(ops.rsqrt, graph.apply(ops.add, x, constant(epsilon, x.dtype)))


def over_root_mean_square(
    graph: Graph, x: GraphTensor, axes: Sequence[int], epsilon: float
) -> tuple[GraphTensor, GraphTensor]:
    """`x` over the root of its mean square, and the factor that does it."""
    mean_square = graph.apply(ops.reduce_mean, graph.apply(ops.mul, x, x), axis=tuple(axes), keepdims=True)
    factor = inverse_root(graph, mean_square, epsilon)
    return graph.apply(ops.mul, x, factor), factor


def standardize(
    graph: Graph, x: GraphTensor, axes: Sequence[int], epsilon: float
) -> tuple[GraphTensor, GraphTensor, GraphTensor]:
    """`x` with mean 0 and variance 1, its mean, and the inverse of its standard deviation.

    The last two are computed apart, so that they cost nothing where they are not used.
    """
    averaging = moments.pivoted_mean if x.info.size else ops.reduce_mean
    mean = graph.apply(averaging, x, axis=tuple(axes), keepdims=True)
    factor = over_root_mean_square(graph, graph.apply(ops.sub, x, mean), axes, epsilon)[1]
    return graph.apply(moments.standardize, x, axis=tuple(axes), epsilon=epsilon), mean, factor


def recentred(
    graph: Graph, x: GraphTensor, mean: GraphTensor, factor: GraphTensor, shift: GraphTensor
) -> GraphTensor:
    """(x - mean) * factor + shift. A mean that is too small to cancel many digits goes into the shift."""
    moved = graph.apply(ops.mul, mean, factor)
    if moved.data is not None and (np.abs(moved.data) <= _MAX_FOLDED_MEAN).all():
        shift = graph.apply(ops.sub, shift, moved)
    else:
        x = graph.apply(ops.sub, x, mean)
    return graph.apply(ops.add, graph.apply(ops.mul, x, factor), shift)


def local_response(
    graph: Graph, x: GraphTensor, reach: tuple[int, int], bias: float, alpha: float, beta: float
) -> GraphTensor:
    """x / (bias + alpha * the sum of squares over the nearby entries of the last axis) ** beta."""
    need(x.rank and min(reach) >= 0, "it needs an axis of channels, and a window of at least one")
    size = sum(reach) + 1
    squares = graph.reshape(graph.apply(ops.mul, x, x), (-1, x.shape[-1], 1))
    mean = graph.apply(
        ops.average_pool, squares, size=[size], stride=[1], padding=[reach], count_include_pad=True
    )
    base = graph.apply(
        ops.activation, graph.reshape(mean, x.shape), function="linear", a=alpha * size, b=bias
    )
    return graph.apply(ops.mul, x, graph.apply(ops.power, base, constant(-beta, x.dtype)))
