"""ONNX's Einsum, as transposes, sums and matrix products."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from acl_gen.dsl import ops

from ...errors import need, printable
from ...graph import Graph, GraphTensor
from .. import movement
from .layers import matrix_product
from .operation import Converter, Operation

_LONGEST_EQUATION = 1000
_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
# The axes that "..." stands for line up from the right, as in broadcasting.
_UNNAMED = "012345"


class _Labelled(NamedTuple):
    tensor: GraphTensor
    labels: Sequence[str]

    def extent(self, label: str) -> int:
        return self.tensor.shape[self.labels.index(label)] if label in self.labels else 1


def _unnamed(count: int) -> str:
    return _UNNAMED[len(_UNNAMED) - max(count, 0) :]


def _labelled(graph: Graph, tensor: GraphTensor, term: str) -> _Labelled:
    labels = term.replace("...", _unnamed(tensor.rank - len(term) + 3))
    need(len(labels) == tensor.rank, f"{term!r} does not suit shape {tensor.shape}")
    x = _Labelled(tensor, labels)
    for label in labels:
        if x.labels.count(label) > 1:
            x = _diagonal(graph, x, label)
    return x


def _diagonal(graph: Graph, x: _Labelled, label: str) -> _Labelled:
    """The elements whose index is the same along all the axes of that label, as a last axis."""
    joined = [at for at, own in enumerate(x.labels) if own == label]
    others = [at for at, own in enumerate(x.labels) if own != label]
    extent = x.extent(label)
    need(
        all(x.tensor.shape[at] == extent for at in joined),
        f"its axes {label} differ in shape {x.tensor.shape}",
    )
    moved = graph.transpose(x.tensor, others + joined)
    flat = graph.reshape(moved, (*moved.shape[: len(others)], extent ** len(joined)))
    step = sum(extent**power for power in range(len(joined)))
    diagonal = movement.sliced(graph, flat, {len(others): slice(None, None, step)})
    return _Labelled(diagonal, [*(x.labels[at] for at in others), label])


def _summed(graph: Graph, x: _Labelled, kept: Sequence[str]) -> _Labelled:
    axes = tuple(at for at, label in enumerate(x.labels) if label not in kept)
    total = graph.apply(ops.reduce_sum, x.tensor, axis=axes) if axes else x.tensor
    return _Labelled(total, [label for label in x.labels if label in kept])


def _arranged(graph: Graph, x: _Labelled, groups: Sequence[Sequence[str]]) -> GraphTensor:
    """With one axis for each group of labels."""
    order = [x.labels.index(label) for group in groups for label in group if label in x.labels]
    shape = [math.prod(map(x.extent, group)) for group in groups]
    return graph.reshape(graph.transpose(x.tensor, order), shape)


def _product(graph: Graph, a: _Labelled, b: _Labelled, kept: Sequence[str]) -> _Labelled:
    a, b = _summed(graph, a, [*kept, *b.labels]), _summed(graph, b, [*kept, *a.labels])
    shared = [label for label in a.labels if label in b.labels]
    rows, columns = ([label for label in x.labels if label not in shared] for x in (a, b))
    batch, inner = [label for label in shared if label in kept], [x for x in shared if x not in kept]
    if not inner or any(a.extent(label) != b.extent(label) for label in shared):
        labels = [*a.labels, *columns]
        product = graph.apply(ops.mul, _arranged(graph, a, labels), _arranged(graph, b, labels))
        return _summed(graph, _Labelled(product, labels), kept)
    lhs, rhs = _arranged(graph, a, [batch, rows, inner]), _arranged(graph, b, [batch, inner, columns])
    product = matrix_product(graph, lhs, rhs)
    shape = [*map(a.extent, batch + rows), *map(b.extent, columns)]
    return _Labelled(graph.reshape(product, shape), batch + rows + columns)


def _einsum(op: Operation) -> GraphTensor:
    equation = op.attribute("equation").replace(" ", "")
    given, arrow, wanted = equation.partition("->")
    terms = given.split(",")
    readable = len(equation) < _LONGEST_EQUATION and all(
        re.fullmatch(_TERM, term) for term in (*terms, wanted)
    )
    need(readable, f"its equation {printable(equation)!r} cannot be read")
    need(len(terms) == len(op.inputs), f"its equation has {len(terms)} operands, not {len(op.inputs)}")
    result, *rest = operands = [
        _labelled(op.graph, x, term) for x, term in zip(op.inputs, terms, strict=True)
    ]
    used = [label for x in operands for label in x.labels]
    if not arrow:
        wanted = "..." + "".join(sorted(x for x in used if x.isalpha() and given.count(x) == 1))
    wanted = wanted.replace("...", _unnamed(len(set(used) & set(_UNNAMED))))
    need(len(set(wanted) & set(used)) == len(wanted), "its result must name axes of its operands, each once")
    for at, operand in enumerate(rest):
        later = [label for x in rest[at + 1 :] for label in x.labels]
        result = _product(op.graph, result, operand, [*wanted, *later])
    return _arranged(op.graph, _summed(op.graph, result, wanted), wanted)


CONVERTERS: dict[str, Converter] = {"Einsum": _einsum}
