"""Finds the first layer at which a backend differs from numpy."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ..harness.bounds import error_bounds, sums_floats
from ..program.layers import Block, Layer, Port, Program
from ..program.sizing import NO_SIZES
from ..program.turns import report_in, unrolled
from ..progress import counted
from ..runtime.backend import Backend
from ..runtime.tensor import aligned_bytes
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
    between = [Port(b.name, dsl.TensorInfo((b.capacity,), dsl.u8), b) for b in program.lifetimes()]
    exposed = replace(program, outputs=(*program.outputs, *between), offsets={})
    state = aligned_bytes(program.state_bytes)
    state[:] = 0
    return exposed.memory_in(state[:0], inputs, runner_for(exposed, backend)(inputs, NO_SIZES, state), state)


def compare_layers(program: Program, memory: Mapping[Block, Array]) -> Generator[Comparison, None, None]:
    """numpy computes each layer from what the backend gave the ones before, so errors do not add up.

    The backend's memory shows only how a run ends. So a loop is compared after its last turn, and a result
    that is updated later is compared then.
    """
    own = {block: array if block.kind == "input" else np.zeros_like(array) for block, array in memory.items()}
    layers = program.layers
    last_updates = {block: at for at, layer in enumerate(layers) if layer.updates for block in layer.writes}
    ran = unrolled(layers, lambda at: report_in(own, layers[at]))
    steps = [[*run] for _, run in groupby(range(len(layers)), lambda at: layers[at].loops[:1] or at)]
    waiting = next(ran, None)
    for step in counted("comparing layers with numpy", steps):
        written: dict[int, list[tuple[Layer, str]]] = {at: [] for at in step}
        while waiting and waiting[0] in written:
            at, layer = waiting
            layer.evaluate(own)
            names = {store.buffer for store in layer.trace.stores}
            written[at] += [
                (layer, n) for n in names if last_updates.get(layer.places[n].block, 0) <= step[-1]
            ]
            waiting = next(ran, None)
        for at, results in written.items():
            differs, error = max((_compared(*result, memory, own) for result in results), default=(False, 0))
            yield Comparison(at, layers[at], error, differs)
        for layer, name in chain(*written.values()):
            block = layer.places[name].block
            layer.view(name, own[block])[...] = layer.view(name, memory[block])


def _compared(
    layer: Layer, name: str, memory: Mapping[Block, Array], own: Mapping[Block, Array]
) -> tuple[bool, float]:
    found, wanted = (layer.view(name, each[layer.places[name].block]) for each in (memory, own))
    error = _error(found, wanted)
    return error > _allowed(wanted) and not _is_rounding(layer, name, own, found, wanted), error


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
