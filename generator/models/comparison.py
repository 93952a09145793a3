"""Finds the first layer at which a backend differs from numpy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ..runtime.backend import Backend
from .program.layers import Layer, Port, Program
from .running import runner_for

# Sums of floats are taken in another order, and maths functions differ in their last bits.
_OF_LARGEST = {"f16": 2e-3, "f32": 1e-4, "f64": 1e-12}


class Comparison(NamedTuple):
    """`error` is in steps for integers, and a share of the layer's largest value for floats."""

    position: int
    layer: Layer
    error: float
    differs: bool


def compare_layers(program: Program, backend: Backend, inputs: Sequence[Array]) -> Iterator[Comparison]:
    """numpy computes each layer from what the backend gave the ones before, so errors do not add up."""
    between = [Port(b.name, dsl.TensorInfo((b.nbytes,), dsl.u8), b) for b in program.lifetimes()]
    exposed = replace(program, outputs=(*program.outputs, *between), offsets={})
    arrays = [*inputs, *runner_for(exposed, backend)(inputs)]
    memory = {port.block: array for port, array in zip(exposed.inputs + exposed.outputs, arrays, strict=True)}
    for position, layer in enumerate(program.layers):
        expected = memory | {block: memory[block].copy() for block in layer.writes}
        layer.evaluate(expected)
        errors = []
        for name in {store.buffer for store in layer.trace.stores}:
            block, dtype = layer.places[name].block, layer.trace.buffers[name].dtype
            error = _error(layer.view(name, memory[block]), layer.view(name, expected[block]))
            errors.append((error > _OF_LARGEST.get(dtype.name, 0), error))
        differs, error = max(errors)
        yield Comparison(position, layer, error, differs)


def _error(found: Array, expected: Array) -> float:
    unequal = (found != expected) & ((found == found) | (expected == expected))
    if not unequal.any():
        return 0
    with np.errstate(all="ignore"):
        gap = np.abs(found[unequal].astype(np.float64) - expected[unequal]).max()
        if expected.dtype.kind != "f":
            return max(float(gap), 1)
        return float(np.nan_to_num(gap / np.abs(expected[np.isfinite(expected)]).max(initial=0), nan=np.inf))
