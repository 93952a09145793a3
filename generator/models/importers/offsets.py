"""How far apart two tensors of integers are, where one was computed from the other by adding constants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acl_gen.dsl import ops

from ..graph import Graph, GraphNode, GraphTensor

_MAX_DEPTH = 16  # nodes between the two


class _Shifted(NamedTuple):
    """An element of a tensor, plus a number or a Size. Without a tensor, just that."""

    tensor: GraphTensor | None
    element: int
    plus: int


def distances(graph: Graph, starts: GraphTensor, ends: GraphTensor) -> list[int | None]:
    """Each end less its start, or None where only a run can tell."""
    producers = graph.producers()
    firsts, lasts = (_elements(each, producers, _MAX_DEPTH) for each in (starts, ends))
    return [b.plus - a.plus if a[:2] == b[:2] else None for a, b in zip(firsts, lasts, strict=True)]


def known_elements(graph: Graph, tensor: GraphTensor) -> list[int | None]:
    """None where only a run can tell."""
    return [None if each.tensor else each.plus for each in _elements(tensor, graph.producers(), _MAX_DEPTH)]


def _elements(tensor: GraphTensor, producers: dict[GraphTensor, GraphNode], depth: int) -> list[_Shifted]:
    if (values := tensor.values) is not None:
        return [_Shifted(None, 0, value) for value in values.ravel().tolist()]
    itself = [_Shifted(tensor, at, 0) for at in range(tensor.info.size)]
    node = producers.get(tensor)
    if node is None or not depth or not all(each and each.dtype.is_integer for each in node.inputs):
        return itself
    if node.operator not in (None, ops.cast, ops.concatenate, ops.add, ops.sub):
        return itself
    inputs = [_elements(each, producers, depth - 1) for each in node.inputs if each]
    if node.operator in (None, ops.cast) or (node.operator is ops.concatenate and tensor.rank == 1):
        return [element for elements in inputs for element in elements]
    if node.operator is ops.concatenate:
        return itself
    places = (
        np.broadcast_to(np.arange(each.info.size).reshape(each.shape), tensor.shape)
        for each in node.inputs
        if each
    )
    left, right = ([elements[at] for at in own.flat] for elements, own in zip(inputs, places, strict=True))
    sign = 1 if node.operator is ops.add else -1
    return [_joined(a, b, sign) or own for a, b, own in zip(left, right, itself, strict=True)]


def _joined(left: _Shifted, right: _Shifted, sign: int) -> _Shifted | None:
    if right.tensor is None:
        return left._replace(plus=left.plus + sign * right.plus)
    return right._replace(plus=left.plus + right.plus) if left.tensor is None and sign == 1 else None
