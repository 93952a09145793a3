"""Computes a node whose inputs are all constant."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl_gen.dsl import Plan, ops
from acl_gen.dsl.call import Call
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node, walk

from ..program.layers import strided

# Past these a node runs with the model, so that a small file cannot take long or fill the memory.
# Work counts one operation on one element as 1.
_MAX_NEW_ELEMENTS = 1 << 23
_WORK_OF_ANY_MODEL = 1 << 28
_WORK_PER_WEIGHT = 64  # weights may pass through a few nodes: widened, scaled, transposed
_FREE_WORK = 1 << 12  # shapes and axes are always computed, since later nodes need them

# Models round such results down to sizes and indices, where a last bit shows: 9 ** 0.5 must be 3.
_IN_F64: dict[object, np.ufunc] = {
    ops.cos: np.cos,
    ops.exp: np.exp,
    ops.log: np.log,
    ops.power: np.power,
    ops.sin: np.sin,
}


class Budget:
    """The work that a model's constant nodes may still take."""

    def __init__(self) -> None:
        self._work = _WORK_OF_ANY_MODEL

    def allow_for(self, weights: Array) -> None:
        self._work += _WORK_PER_WEIGHT * weights.size

    def spend(self, plan: Plan) -> bool:
        """Whether to compute the node now."""
        given = sum(info.size for info in plan.inputs if info)
        made = sum(info.size for info in (*plan.outputs, *plan.scratch))
        work = sum(_work(launch.call) for launch in plan.launches)
        if made > max(given, _MAX_NEW_ELEMENTS) or work > max(self._work, _FREE_WORK):
            return False
        self._work -= work
        return True


def _operations(roots: Sequence[Node]) -> int:
    """With those inside the functions that are called."""
    nodes = (node for node in walk(roots) if node.op != "const")
    return sum(_operations([node.attr.body]) if node.op == "call" else 1 for node in nodes)


def _work(call: Call) -> int:
    sums = [node for node in call.trace.nodes() if node.op == "reduce"]
    extents = {node.attr.axis.name: node.attr.axis.extent.evaluate(call.values) for node in sums}
    nests = ({node.attr.axis.name, *node.free} & extents.keys() for node in sums)
    terms = max((math.prod(extents[axis] for axis in nest) for nest in nests), default=0)
    return math.prod(call.extents) * (terms + _operations(call.trace.roots))


def evaluate(
    operator: object, arguments: Mapping[str, Any], plan: Plan, inputs: Sequence[Array | None]
) -> list[Array]:
    """What the operator's kernels give, but that maths functions are rounded correctly."""
    if (
        operator in _IN_F64
        and plan.outputs[0].dtype.is_float
        and arguments.get("activation", "none") == "none"
    ):
        with np.errstate(all="ignore"):
            exact = _IN_F64[operator](*inputs, dtype=np.float64)
            return [np.asarray(exact, plan.outputs[0].dtype.numpy, order="C")]
    return _launched(plan, inputs)


def _launched(plan: Plan, inputs: Sequence[Array | None]) -> list[Array]:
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
