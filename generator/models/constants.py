"""Computes a node whose inputs are all constant."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen.dsl import DType, Plan
from acl_gen.dsl.call import Call
from acl_gen.dsl.dtypes import Array

# Past these a node runs with the model, so that a small file cannot take long or fill the memory.
_MAX_NEW_ELEMENTS = 1 << 23
_MAX_OPERATIONS = 1 << 28


def is_cheap(plan: Plan) -> bool:
    given = sum(info.size for info in plan.inputs if info)
    made = sum(info.size for info in (*plan.outputs, *plan.scratch))
    work = sum(_operations(launch.call) for launch in plan.launches)
    return made <= max(given, _MAX_NEW_ELEMENTS) and work <= max(given, _MAX_OPERATIONS)


def _operations(call: Call) -> int:
    sums = [node for node in call.trace.nodes() if node.op == "reduce"]
    extents = {node.attr.axis.name: node.attr.axis.extent.evaluate(call.values) for node in sums}
    nests = ({node.attr.axis.name, *node.free} & extents.keys() for node in sums)
    return math.prod(call.extents) * max(
        (math.prod(map(extents.__getitem__, nest)) for nest in nests), default=1
    )


def strided(memory: Array, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: DType) -> Array:
    """A view of `memory`. The offset counts bytes, and strides count elements."""
    if not math.prod(shape):
        return np.empty(shape, dtype.numpy)
    return np.ndarray(shape, dtype.numpy, memory, offset, [stride * dtype.size for stride in strides])


def evaluate(plan: Plan, inputs: Sequence[Array | None]) -> list[Array]:
    memory: dict[str, list[Any]] = {
        "input": [*inputs],
        "output": [np.empty(info.shape, info.dtype.numpy) for info in plan.outputs],
        "scratch": [np.empty(info.shape, info.dtype.numpy) for info in plan.scratch],
        "constant": plan.constants,
    }
    for call, views in plan.launches:
        arrays = {}
        for name, view in views.items():
            data = memory[view.storage.kind][view.storage.position]
            arrays[name] = strided(
                data, view.offset * view.dtype.size, view.shape, view.info.strides, view.dtype
            )
        call.evaluate(arrays)
    return memory["output"]
