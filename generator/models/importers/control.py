"""Loops and branches. What constants decide is unrolled or folded. The rest becomes a node with bodies.

The inputs of that node are the first values of what is *carried* from turn to turn, the tensors that are
*scanned* along their first axis, and whatever else its bodies read. Its outputs are the last carried values,
and those that are *stacked* along a new first axis, one for each turn. A body's graph has the same inputs,
and its outputs come after a test: if that is 0, the loop ends before this turn.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.loops import Loop

from ..errors import ModelError, need
from ..graph import Body, Graph, GraphNode, GraphTensor, constant
from . import movement
from .importer import BodyRefused, Unsupported

Tensors = list[GraphTensor]
MOST_TURNS = dsl.s32.max  # of a loop that only its test ends
_FEW_TURNS = 4  # are unrolled, so that their nodes can be fused
_MOST_UNROLLED = 1000  # where shapes change from turn to turn


class Repetition(NamedTuple):
    """`step` takes the turn's number, the carried values and a part of each scanned tensor.

    It gives the next carried values, then those to stack. `test` takes the number and the carried values.
    """

    turns: int  # at most
    first: Tensors
    scanned: Tensors
    test: Callable[[GraphTensor, Tensors], GraphTensor]
    step: Callable[[GraphTensor, Tensors, Tensors], Tensors]


def decided(condition: GraphTensor) -> bool | None:
    need(condition.info.size == 1, f"its condition must be one value, but has shape {condition.shape}")
    return None if condition.data is None else bool(condition.data.item())


@contextlib.contextmanager
def _recording(graph: Graph) -> Iterator[list[GraphNode]]:
    """The nodes that are added meanwhile go to the list instead."""
    start, nodes = len(graph.nodes), list[GraphNode]()
    graph.depth += 1
    try:
        yield nodes
    finally:
        graph.depth -= 1
        nodes += graph.nodes[start:]
        del graph.nodes[start:]


def _loop(graph: Graph, count: int) -> Loop:
    return Loop.over(count, 1, f"turn{graph.depth}")


def _body_graph(graph: Graph, nodes: list[GraphNode], outputs: Tensors) -> Graph:
    return replace(graph, inputs=[], outputs=outputs, nodes=nodes, states=(), variables=()).pruned()


def _add(
    graph: Graph, bodies: Sequence[Body], given: Tensors, own: Tensors, results: Sequence[dsl.TensorInfo]
) -> Tensors:
    """Inside the bodies, the tensors `own` stand for the `given` ones."""
    made = {*own, *(tensor for body in bodies for tensor in body.graph.producers())}
    read = (tensor for body in bodies for tensor in body.graph.consumers())
    outer = [*dict.fromkeys(tensor for tensor in read if tensor not in made and tensor.data is None)]
    bodies = [body._replace(graph=replace(body.graph, inputs=own + outer)) for body in bodies]
    outputs = [GraphTensor(graph.origins[-1].name, info) for info in results]
    graph.nodes.append(
        GraphNode(ops.copy, (*given, *outer), (*outputs,), {}, graph.origins, bodies=(*bodies,))
    )
    return outputs


def _check_alike(firsts: Tensors, seconds: Tensors, what: str, fix: str) -> None:
    need(len(firsts) == len(seconds), f"{what} {len(firsts)} and {len(seconds)} values")
    for first, second in zip(firsts, seconds, strict=True):
        spelled = " and ".join(f"{each.dtype}{list(each.shape)}" for each in (first, second))
        need(first.info == second.info, f"{what} {spelled}, which must be alike; {fix}")


def branch(
    graph: Graph, condition: GraphTensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> Tensors:
    if (outcome := decided(condition)) is not None:
        return then() if outcome else otherwise()
    bodies, refused = list[Body](), list[Unsupported]()
    for side, comparison in ((then, ops.not_equal), (otherwise, ops.equal)):
        try:
            with _recording(graph) as nodes:
                outputs = [graph.apply(comparison, condition, constant(0, condition.dtype)), *side()]
            bodies.append(Body(_loop(graph, 1), _body_graph(graph, nodes, outputs)))
        except BodyRefused as error:
            refused += error.nodes
    if refused:
        raise BodyRefused(refused)
    results, others = (body.graph.outputs[1:] for body in bodies)
    _check_alike(
        results, others, "its branches give", "fix what its condition depends on with --constant or --dim"
    )
    return _add(graph, bodies, [], [], [result.info for result in results])


def repeat(graph: Graph, repetition: Repetition) -> Tensors:
    """The last carried values, then the stacked ones."""
    if (results := _unrolled(graph, repetition, _FEW_TURNS)) is not None:
        return results
    try:
        return _as_loop(graph, repetition)
    except ModelError:
        if (results := _unrolled(graph, repetition, _MOST_UNROLLED)) is None:
            raise
        return results


def _as_loop(graph: Graph, repetition: Repetition) -> Tensors:
    count, first, scanned, test, step = repetition
    loop, carried = _loop(graph, count), [GraphTensor(each.name, each.info) for each in first]
    parts = [GraphTensor(each.name, _with_shape(each.info, each.shape[1:])) for each in scanned]
    with _recording(graph) as nodes:
        turn = graph.reshape(movement.counting(graph, loop.chunk.start, 1, 1, dsl.s64), ())
        values = step(turn, carried, parts)
        following, stacked = values[: len(first)], values[len(first) :]
        _check_alike(
            first, following, "before and after a turn it has", "export it with shapes that stay the same"
        )
        each_value = zip(first, carried, following, strict=True)
        goes_on = test(turn, [start if _stays(start, old, new) else old for start, old, new in each_value])
    need(
        not stacked or (decided(goes_on) and count != MOST_TURNS),
        "the length of its outputs would depend on the inputs; fix its count and condition with --constant",
    )
    body = Body(loop, _body_graph(graph, nodes, [goes_on, *values]), len(first), len(scanned), len(stacked))
    results = [each.info for each in first] + [
        _with_shape(each.info, (count, *each.shape)) for each in stacked
    ]
    return _add(graph, [body], first + scanned, carried + parts, results)


def _with_shape(info: dsl.TensorInfo, shape: Sequence[int]) -> dsl.TensorInfo:
    return dsl.TensorInfo(shape, info.dtype, info.quantization)


def _stays(first: GraphTensor, old: GraphTensor, new: GraphTensor) -> bool:
    """Whether a carried value is its first in every turn."""
    if first.data is None or new.data is None:
        return new is old
    return first.data.tobytes() == new.data.tobytes()


def _unrolled(graph: Graph, repetition: Repetition, most: int) -> Tensors | None:
    """None unless constants end it after 1 to `most` turns."""
    count, carried, scanned, test, step = repetition
    if sizes.is_variable(count) or (scanned and count > most):
        return None
    start, stacked = len(graph.nodes), list[Tensors]()
    for number in range(most + 1):
        turn = constant(number, dsl.s64)
        goes_on = number < count and decided(test(turn, carried))
        if goes_on is False and number:
            columns = (
                [movement.unsqueeze(graph, part, [0]) for part in column]
                for column in zip(*stacked, strict=True)
            )
            return [*carried, *(graph.apply(ops.concatenate, *column, axis=0) for column in columns)]
        if not goes_on or number == most:
            break
        rows = (movement.sliced(graph, each, {0: slice(number, number + 1)}) for each in scanned)
        values = step(turn, carried, [movement.squeeze(graph, row, [0]) for row in rows])
        need(len(values) >= len(carried), f"its body gives {len(values)} values, but carries {len(carried)}")
        carried = values[: len(carried)]
        stacked.append(values[len(carried) :])
    del graph.nodes[start:]
    return None
