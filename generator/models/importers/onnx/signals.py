"""ONNX's Fourier transforms and their windows."""

from __future__ import annotations

from functools import partial

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import MAX_FOLDED_BYTES, need
from ...graph import GraphTensor, constant
from ...kernels import Lattice, take_lattice
from .. import movement, spectra
from .operation import Converter, Operation
from .tensors import element_type

_OPSET_OF_AXIS_OPERAND = 20
_OPSET_OF_HAMMING_WEIGHTS = 29


def _check_parts(x: GraphTensor, is_real: bool) -> None:
    need(
        x.rank > 1 and x.shape[-1] in (1, 2),
        f"shape {x.shape} must end in 1 for reals, or 2 for complex numbers",
    )
    need(x.shape[-1] == 1 or not is_real, "complex numbers have no onesided transform")


def _dft(op: Operation) -> GraphTensor:
    x, inverse, half = op[0], bool(op.attribute("inverse")), bool(op.attribute("onesided"))
    _check_parts(x, is_real=half and not inverse)
    (named,) = op.setting("axis", 2, 1 if op.opset < _OPSET_OF_AXIS_OPERAND else -2, count=1)
    axis = movement.axis_of(named, x.rank)
    need(axis < x.rank - 1, "its axis cannot be the last, which holds the parts of a number")
    whole = 2 * (x.shape[axis] - 1) if half and inverse else x.shape[axis]
    length = op.integers(1, "dft_length", 1)[0] if op.optional(1) else whole
    return spectra.transform(op.graph, x, axis, length, inverse=inverse, half=half)


def _stft(op: Operation) -> GraphTensor:
    graph, window, half = op.graph, op.optional(2), bool(op.attribute("onesided", 1))
    x = movement.unsqueeze(graph, op[0], [2]) if op[0].rank == 2 else op[0]
    _check_parts(x, is_real=half)
    need(x.rank == 3, f"its signal must be (batch, time, 1 or 2), but has shape {x.shape}")
    (step,) = op.integers(1, "frame_step", 1)
    length = (
        op.integers(3, "frame_length", 1)[0] if op.optional(3) else window.info.size if window else x.shape[1]
    )
    need(
        step > 0 and 0 < length <= x.shape[1],
        f"frames of {length}, {step} apart, do not suit shape {x.shape}",
    )
    framed = graph.apply(
        take_lattice, x, lattice=Lattice(0, ((x.shape[1] - length) // step + 1, length), (step, 1))
    )
    if window:
        need(
            window.shape == (length,), f"its window has shape {window.shape}, but its frames {length} samples"
        )
        framed = graph.apply(ops.mul, framed, graph.reshape(window, (length, 1)))
    return spectra.transform(graph, framed, 2, length, half=half)


def _window(weights: tuple[float, ...], op: Operation) -> GraphTensor:
    """A sum of cosines."""
    (size,) = op.integers(0, "size", 1)
    need(0 <= size <= MAX_FOLDED_BYTES // dsl.f64.size, f"it cannot have {size} samples")
    angles = 2 * np.pi * np.arange(size) / (size if op.attribute("periodic", 1) else size - 1)
    values = sum(weight * np.cos(at * angles) for at, weight in enumerate(weights))
    return constant(values, element_type(op.attribute("output_datatype", 1)))


def _hamming_window(op: Operation) -> GraphTensor:
    if op.opset < _OPSET_OF_HAMMING_WEIGHTS:
        return _window((25 / 46, -21 / 46), op)
    return _window((op.attribute("alpha", 0.54), -op.attribute("beta", 0.46)), op)


CONVERTERS: dict[str, Converter] = {
    "BlackmanWindow": partial(_window, (0.42, -0.5, 0.08)),
    "DFT": _dft,
    "HammingWindow": _hamming_window,
    "HannWindow": partial(_window, (0.5, -0.5)),
    "STFT": _stft,
}
