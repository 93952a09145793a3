"""Layers to measure, with their data and numpy's results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import TensorInfo, evaluate
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import find

from ..harness import values
from ..models import running
from ..models.arrays import random_inputs
from ..program.layers import Block, Layer, Port, Program, shape_of
from ..program.sizing import SizeValues, check_sizes, chosen_sizes, program_at
from . import sampling
from .cores import SectionWork

# Sums of floats are taken in another order, and maths functions differ in their last bits.
_OF_LARGEST = {"float16": 4e-3, "float32": 2e-4, "float64": 1e-12}


_NUDGE = 1e-5
_SPREADS_ALLOWED = 3


class ExpectedOutput(NamedTuple):
    """Flat arrays. Elements that are `checked` must come within `tolerance` of what is expected."""

    initial: Array
    expected: Array
    checked: Array
    tolerance: float

    def agrees_with(self, found: Array) -> bool:
        found, expected = found.ravel()[self.checked], self.expected[self.checked]
        with np.errstate(all="ignore"):
            close = np.abs(found.astype(np.float64) - expected) < self.tolerance
        return bool((close | (found == expected) | (np.isnan(found) & np.isnan(expected))).all())


@dataclass(frozen=True)
class Job:
    """`inputs` and `outputs` are in the order of the program's."""

    program: Program
    inputs: Sequence[Array]
    outputs: Sequence[ExpectedOutput]
    ranged: Program | None = None  # the one whose code runs, if `program` is that at the `sizes`
    sizes: SizeValues = field(default_factory=dict)
    outcomes: Sequence[int] = ()  # that its layers report, on these inputs


def model_job(ranged: Program, at: Mapping[str, int] = {}) -> Job:
    """`at` has sizes by their names. A state holds zeros."""
    sizes = chosen_sizes(ranged, at)
    check_sizes(ranged, sizes)
    program = program_at(ranged, sizes)
    inputs = random_inputs(program.inputs)
    found, outcomes = running.evaluated(program, inputs)
    results = [result.ravel() for result in found]
    outputs = []
    for result, spread in zip(results, _spreads(program, inputs, results), strict=True):
        tolerance = max(_tolerance(result, program.layers), spread)
        outputs.append(ExpectedOutput(values.poison(result), result, np.ones(result.size, bool), tolerance))
    return Job(program, inputs, outputs, ranged if sizes else None, sizes, outcomes)


def _spreads(program: Program, inputs: Sequence[Array], results: Sequence[Array]) -> list[float]:
    """How far the results may move where a model rounds a sum of floats to an integer, and goes on from that.

    The order of the sum can change that integer by one, and later layers make more of it. So numpy runs the
    model again with the last bits of each sum changed.
    """
    casts = (node for layer in program.layers[:-1] for node in find(layer.trace.roots, "cast"))
    sums_floats = any(node.dtype.is_float for layer in program.layers for node in layer.reductions)
    if not (sums_floats and any(node.dtype.is_integer and node.args[0].dtype.is_float for node in casts)):
        return [0] * len(results)
    rng = np.random.default_rng(0)

    def nudge(layer: Layer, result: Array) -> None:
        if layer.reductions and result.dtype == np.float32:
            result *= 1 + rng.uniform(-_NUDGE, _NUDGE, result.shape).astype(np.float32)

    nudged = running.evaluated(program, inputs, change=nudge)[0]
    gaps = (np.abs(new.ravel().astype(float) - old) for new, old in zip(nudged, results, strict=True))
    return [_SPREADS_ALLOWED * float(gap[np.isfinite(gap)].max(initial=0)) for gap in gaps]


def layers_job(layers: Sequence[Layer], given: Mapping[Block, Array] | None = None) -> Job:
    """Layers on their own: all that they write is an output. Blocks not `given` hold random values."""
    rng, ports, before = np.random.default_rng(0), _ports(layers), dict[Block, Array]()
    for _, info, block in ports.values():
        if given and block in given:
            before[block] = given[block].ravel().view(info.dtype.numpy)
        else:
            before[block] = values.ordinary(info.shape, info.dtype, rng)
    written = dict.fromkeys(block for layer in layers for block in layer.writes)
    read = [block for block in ports if block not in written]
    after = before | {block: before[block].copy() for block in written}
    outputs = [
        ExpectedOutput(before[block], after[block], checked, _tolerance(after[block][checked], layers))
        for block, checked in _evaluate(layers, after).items()
    ]
    program = Program(tuple(ports[b] for b in read), tuple(ports[b] for b in written), tuple(layers))
    return Job(program, [before[block] for block in read], outputs)


def _ports(layers: Sequence[Layer]) -> dict[Block, Port]:
    """Each block that is no constant, as a flat tensor."""
    ports = {}
    for layer in layers:
        for name, (block, _) in layer.places.items():
            dtype = layer.trace.buffers[name].dtype.storage
            if block.data is None:
                ports[block] = Port(block.name, TensorInfo((block.nbytes // dtype.size,), dtype), block)
    return ports


def _evaluate(layers: Sequence[Layer], memory: Mapping[Block, Array]) -> dict[Block, Array]:
    """Runs the layers in numpy. For each block that they write, says which elements now hold a result."""
    masks = {block: np.zeros_like(memory[block]) for layer in layers for block in layer.writes}
    for at, layer in enumerate(layers):
        is_read_later = any(
            block in layer.writes and later.trace.buffers[name].role != "output"
            for later in layers[at + 1 :]
            for name, (block, _) in later.places.items()
        )
        windows = [sampling.whole(layer)] if is_read_later else sampling.windows_to_check(layer)
        arrays = {
            name: layer.view(name, memory[block] if block.data is None else block.data)
            for name, (block, _) in layer.places.items()
        }
        for window in windows:
            evaluate.run(layer.trace, arrays, window)
        stored = {store.buffer for store in layer.trace.stores}
        sampling.mark_stores(layer, windows, {n: layer.view(n, masks[layer.places[n].block]) for n in stored})
    return {block: mask != 0 for block, mask in masks.items()}


def _tolerance(expected: Array, layers: Sequence[Layer]) -> float:
    """Integers are exact, or one step off where they come from float sums or maths functions."""
    if expected.dtype.kind == "f":
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return float(largest) * (_OF_LARGEST[expected.dtype.name] + _error_of_half_sums(layers))
    nodes = (node for layer in layers for node in layer.trace.nodes())
    return 1.5 if any(node.op in ("reduce", "call") and node.dtype.is_float for node in nodes) else 0


def _error_of_half_sums(layers: Sequence[Layer]) -> float:
    """As a share of the largest result.

    Each term rounds its sum to f16, and such errors add as a random walk.
    """
    terms = sum(
        layer.multiply_adds / max(layer.points, 1) for layer in layers if layer.trace.allows_half_sums
    )
    return float(np.finfo(np.float16).epsneg) * math.sqrt(terms)


def work_of(layer: Layer) -> SectionWork:
    buffers, result = layer.trace.buffers, layer.result

    def elements(name: str) -> int:
        buffer = buffers[name]
        return math.prod(n for n, stride in zip(shape_of(buffer), buffer.strides, strict=True) if stride != 0)

    moved = [(name, elements(name)) for name in {store.buffer for store in layer.trace.stores}]
    for name in {load.attr.buffer for load in layer.loads}:
        reads = sum(layer.evaluations(load) for load in layer.loads if load.attr.buffer == name)
        moved.append((name, min(elements(name), reads)))
    factor = max(layer.loads, key=layer.evaluations).dtype if layer.loads else result.dtype
    moved_bytes = sum(count * buffers[name].dtype.size for name, count in moved)
    dtype, shape = result.dtype.storage, shape_of(result)
    return SectionWork(layer.name, layer.kinds, dtype, shape, layer.multiply_adds, factor, moved_bytes)
