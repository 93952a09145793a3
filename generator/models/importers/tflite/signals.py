"""TFLite's complex numbers.

Each is held as a u64, so that the operators which only move elements take them.
"""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import Graph, GraphTensor
from .. import movement, spectra
from .operation import Converter, TfliteOperation

_MOVING = "CONCATENATION EXPAND_DIMS GATHER PACK RESHAPE SHAPE SLICE SPLIT SPLIT_V SQUEEZE STRIDED_SLICE"
MOVEMENTS = {*_MOVING.split(), "TRANSPOSE", "UNPACK"}


def as_pairs(graph: Graph, x: GraphTensor) -> GraphTensor:
    need(x.dtype == dsl.u64, "its input must be COMPLEX64")
    return graph.view(x, dsl.TensorInfo((*x.shape, 2), dsl.f32))


def _rfft2d(op: TfliteOperation) -> GraphTensor:
    graph, x, (height, width) = op.graph, op[0], op.integers(1, "fft_length", 2)
    need(
        x.rank > 1 and x.dtype == dsl.f32,
        f"its input must be FLOAT32 with 2 axes or more, not {x.dtype}{list(x.shape)}",
    )
    rows = movement.unsqueeze(graph, spectra.with_length(graph, x, x.rank - 2, height), [-1])
    spectrum = spectra.transform(graph, rows, x.rank - 1, width, half=True)
    if height > 1:
        spectrum = spectra.transform(graph, spectrum, x.rank - 2, height)
    return graph.view(spectrum, dsl.TensorInfo(spectrum.shape[:-1], dsl.u64))


def _parts(op: TfliteOperation) -> list[GraphTensor]:
    parts = movement.split(op.graph, as_pairs(op.graph, op[0]), op[0].rank, [1, 1])
    return [movement.squeeze(op.graph, part, [-1]) for part in parts]


def _magnitude(op: TfliteOperation) -> GraphTensor:
    squares = (op.graph.apply(ops.mul, part, part) for part in _parts(op))
    return op.graph.apply(ops.sqrt, op.graph.apply(ops.add, *squares))


CONVERTERS: dict[str, Converter] = {
    "COMPLEX_ABS": _magnitude,
    "IMAG": lambda op: _parts(op)[1],
    "REAL": lambda op: _parts(op)[0],
    "RFFT2D": _rfft2d,
}
