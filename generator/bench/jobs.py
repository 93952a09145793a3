"""Layers to measure, with their data and numpy's results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import TensorInfo
from acl_gen.dsl.dtypes import Array

from ..harness import values
from ..models.arrays import random_inputs
from ..models.program.layers import Block, Layer, Port, Program, shape_of
from ..models.running import evaluate
from .cores import Work

# Sums of floats are taken in another order, and maths functions differ in their last bits.
_OF_LARGEST = {"float16": 4e-3, "float32": 2e-4, "float64": 1e-12}


class Output(NamedTuple):
    """Flat arrays. Elements that are `checked` must come within `tolerance` of what is expected."""

    initial: Array
    expected: Array
    checked: Array
    tolerance: float

    def agrees_with(self, found: Array) -> bool:
        found, expected = found.ravel()[self.checked], self.expected[self.checked]
        with np.errstate(all="ignore"):
            close = np.abs(found.astype(np.float64) - expected) < self.tolerance
        return bool((close | (found == expected) | ((found != found) & (expected != expected))).all())


@dataclass(frozen=True)
class Job:
    """`inputs` and `outputs` are in the order of the program's."""

    program: Program
    inputs: Sequence[Array]
    outputs: Sequence[Output]


def model_job(program: Program) -> Job:
    inputs = random_inputs(program.inputs)
    results = [result.ravel() for result in evaluate(program, inputs)]
    outputs = [
        Output(values.poison(result), result, np.ones(result.size, bool), _tolerance(result, program.layers))
        for result in results
    ]
    return Job(program, inputs, outputs)


def layers_job(layers: Sequence[Layer], given: Mapping[Block, Array] | None = None) -> Job:
    """Layers on their own: all that they write is an output. Blocks not `given` hold random values."""
    rng, ports = np.random.default_rng(0), dict[Block, Port]()
    for layer in layers:
        for name, (block, _) in layer.places.items():
            dtype = layer.trace.buffers[name].dtype.storage
            if block.data is None:
                ports[block] = Port(block.name, TensorInfo((block.nbytes // dtype.size,), dtype), block)
    before = {block: values.ordinary(info.shape, info.dtype, rng) for _, info, block in ports.values()}
    before |= {block: array.ravel().view(before[block].dtype) for block, array in (given or {}).items()}
    after = {block: array.copy() for block, array in before.items()}
    covered = {block: np.zeros_like(after[block]) for layer in layers for block in layer.writes}
    for layer in layers:
        layer.evaluate(after)
        for store in layer.trace.stores:
            layer.view(store.buffer, covered[layer.places[store.buffer].block])[...] = 1
    read = [block for block in ports if block not in covered]
    program = Program(tuple(map(ports.__getitem__, read)), tuple(map(ports.__getitem__, covered)), (*layers,))
    outputs = [
        Output(before[block], after[block], mask != 0, _tolerance(after[block][mask != 0], layers))
        for block, mask in covered.items()
    ]
    return Job(program, [before[block] for block in read], outputs)


def _tolerance(expected: Array, layers: Sequence[Layer]) -> float:
    """Integers are exact, or one step off where they come from float sums or maths functions."""
    if expected.dtype.kind == "f":
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return float(largest) * _OF_LARGEST[expected.dtype.name]
    nodes = (node for layer in layers for node in layer.trace.nodes())
    return 1.5 if any(node.op in ("reduce", "call") and node.dtype.is_float for node in nodes) else 0


def work_of(layer: Layer) -> Work:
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
    return Work(layer.name, layer.kinds, dtype, shape, layer.multiply_adds, factor, moved_bytes)
