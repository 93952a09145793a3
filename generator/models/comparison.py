"""Finds the first layer at which a backend differs from numpy."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ..harness.bounds import error_bounds, sums_floats
from ..program.layers import Block, Layer, Port, Program
from ..progress import counted
from ..runtime.backend import Backend
from .running import runner_for

# Sums of floats are taken in another order, and maths functions differ in their last bits.
OF_LARGEST = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-12}


class Comparison(NamedTuple):
    """`error` is in steps for integers, and a share of the layer's largest value for floats."""

    position: int
    layer: Layer
    error: float
    differs: bool


def run_apart(program: Program, backend: Backend, inputs: Sequence[Array]) -> dict[Block, Array]:
    """What each block holds after a run in which none shares memory."""
    between = [Port(b.name, dsl.TensorInfo((b.nbytes,), dsl.u8), b) for b in program.lifetimes()]
    exposed = replace(program, outputs=(*program.outputs, *between), offsets={})
    arrays = [*inputs, *runner_for(exposed, backend)(inputs)]
    return {port.block: array for port, array in zip(exposed.inputs + exposed.outputs, arrays, strict=True)}


def compare_layers(program: Program, memory: Mapping[Block, Array]) -> Generator[Comparison, None, None]:
    """numpy computes each layer from what the backend gave the ones before, so errors do not add up."""
    for position, layer in enumerate(counted("comparing layers with numpy", program.layers)):
        expected = {**memory, **{block: memory[block].copy() for block in layer.writes}}
        layer.evaluate(expected)
        errors = []
        for name in {store.buffer for store in layer.trace.stores}:
            found, wanted = (layer.view(name, each[layer.places[name].block]) for each in (memory, expected))
            error = _error(found, wanted)
            differs = error > _allowed(wanted) and not _is_rounding(layer, name, memory, found, wanted)
            errors.append((differs, error))
        differs, error = max(errors)
        yield Comparison(position, layer, error, differs)


def changed_outputs(program: Program, memory: Mapping[Block, Array], results: Sequence[Array]) -> list[str]:
    """The outputs of an ordinary run, in the arena, that are not those of the run apart."""
    pairs = zip(program.outputs, results, strict=True)
    return [port.name for port, result in pairs if _differs(result, memory[port.block])]


def _is_rounding(layer: Layer, name: str, memory: Mapping[Block, Array], found: Array, wanted: Array) -> bool:
    """Where terms cancel, as in the mean of normalized values, the order of a sum may decide every digit."""
    if wanted.dtype.kind != "f" or not sums_floats(layer.trace):
        return False
    arrays = layer.arrays(memory)
    outputs = {store.buffer: arrays[store.buffer] for store in layer.trace.stores}
    bound = error_bounds(layer.trace, arrays, outputs)[name]
    with np.errstate(all="ignore"):
        explained = np.abs(found.astype(np.float64) - wanted) <= bound
    return not _differs(np.where(explained, wanted, found), wanted)


def _differs(found: Array, expected: Array) -> bool:
    return _error(found, expected) > _allowed(expected)


def _allowed(expected: Array) -> float:
    return OF_LARGEST.get(expected.dtype.name, 0)


def _error(found: Array, expected: Array) -> float:
    unequal = (found != expected) & ((found == found) | (expected == expected))
    if not unequal.any():
        return 0
    with np.errstate(all="ignore"):
        gap = np.abs(found[unequal].astype(np.float64) - expected[unequal]).max()
        if expected.dtype.kind != "f":
            return max(float(gap), 1)
        return float(np.nan_to_num(gap / np.abs(expected[np.isfinite(expected)]).max(initial=0), nan=np.inf))
