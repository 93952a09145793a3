"""Fourier transforms of any length. A complex number is a last axis of 2."""

from __future__ import annotations

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.ops.fourier import is_fast_length

from ..errors import need
from ..graph import Graph, GraphTensor, constant
from . import movement

_LONGEST_MATRIX = 2048  # other lengths than those made of 2, 3 and 5 are a product with a matrix


def with_length(graph: Graph, x: GraphTensor, axis: int, length: int) -> GraphTensor:
    """Cut, or filled up with zeros."""
    need(length > 0, f"the length of a transform must be at least 1, not {length}")
    x = movement.sliced(graph, x, {axis: slice(length)})
    padding = tuple((0, length - extent if at == axis else 0) for at, extent in enumerate(x.shape))
    return x if x.shape[axis] == length else graph.apply(ops.pad, x, padding=padding)


def transform(
    graph: Graph, x: GraphTensor, axis: int, length: int, *, inverse: bool = False, half: bool = False
) -> GraphTensor:
    """Along an axis of x, whose last has 1 or 2 parts.

    With `half`, the samples are real and the spectrum is halved.
    """
    order = [*(at for at in range(x.rank - 1) if at != axis), axis, x.rank - 1]
    entries = length // 2 + 1
    rows = with_length(graph, x, axis, entries if half and inverse else length)
    rows = movement.cast(graph, graph.transpose(rows, order), dsl.f32)
    if not is_fast_length(length):
        result = _by_matrix(graph, rows, length, inverse, half)
    elif half and not inverse:
        result = graph.apply(ops.rfft, movement.squeeze(graph, rows, [-1]))
    else:
        pairs = with_length(graph, rows, x.rank - 1, 2)
        if half:
            result = movement.unsqueeze(graph, graph.apply(ops.irfft, pairs, length=length), [-1])
        else:
            result = graph.apply(ops.fft, pairs, inverse=inverse)
    return movement.cast(graph, graph.transpose(result, [*map(order.index, range(x.rank))]), x.dtype)


def _by_matrix(graph: Graph, rows: GraphTensor, length: int, inverse: bool, half: bool) -> GraphTensor:
    need(
        length <= _LONGEST_MATRIX,
        f"a transform of {length} is not supported; past {_LONGEST_MATRIX}, use a length made of 2, 3 and 5",
    )
    *batch, entries, parts = rows.shape
    units = np.eye(entries)[:, None] * np.array([1, 1j])[:parts, None]  # each part of each entry, alone
    if half and inverse:
        matrix = np.fft.irfft(units, length)[..., None]
    else:
        spectra = np.fft.rfft(units.real) if half else np.fft.ifft(units) if inverse else np.fft.fft(units)
        matrix = np.stack([spectra.real, spectra.imag], axis=-1)
    weights = constant(matrix.reshape(entries * parts, -1), dsl.f32, name="turns")
    product = graph.apply(ops.fully_connected, graph.reshape(rows, (*batch, entries * parts)), weights)
    return graph.reshape(product, (*batch, *matrix.shape[2:]))
