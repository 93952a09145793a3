"""ONNX's If, Loop and Scan."""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import control, movement
from ..control import Tensors
from .operation import Converter, Operation

_OPSET_OF_PLAIN_SCAN = 9  # before it, every operand has an axis of batches


def _if(op: Operation) -> Tensors:
    def side(name: str) -> Tensors:
        results, op.result_booleans = op.run_body(op.attribute(name), [], [])
        return results

    op.ignore("then_branch", "else_branch")  # a constant condition leaves one unread
    return control.branch(op.graph, op[0], lambda: side("then_branch"), lambda: side("else_branch"))


def _loop(op: Operation) -> Tensors:
    graph, limit, condition = op.graph, op.optional(0), op.optional(1)
    count = control.MOST_TURNS
    if limit and limit.values is not None:
        count, limit = sizes.greater(sizes.lesser(op.integers(0, "count", 1)[0], count), 0), None
    need(
        limit or condition or count != control.MOST_TURNS,
        "it has neither a count nor a condition, so it never ends",
    )
    true = constant(1, dsl.u8)

    def test(turn: GraphTensor, carried: Tensors) -> GraphTensor:
        goes_on = carried[0] if condition else true
        return graph.apply(ops.logical_and, goes_on, graph.apply(ops.less, turn, limit)) if limit else goes_on

    def step(turn: GraphTensor, carried: Tensors, _: Tensors) -> Tensors:
        # A turn that runs has a condition that is true.
        given = [turn, true if condition else carried[0], *carried[1:]]
        results, booleans = op.run_body(op.attribute("body"), given, [False, True, *op.booleans[2:]])
        need(results, "its body gives no condition")
        op.result_booleans = booleans[1:]
        return [graph.reshape(results[0], ()), *results[1:]]

    first = [graph.reshape(condition or true, ()), *(op[at] for at in range(2, len(op.operands)))]
    return control.repeat(graph, control.Repetition(count, first, [], test, step))[1:]


def _backwards(graph: Graph, x: GraphTensor, reverses: int) -> GraphTensor:
    return movement.sliced(graph, x, {0: slice(None, None, -1)}) if reverses else x


def _scan(op: Operation) -> Tensors:
    need(
        op.opset >= _OPSET_OF_PLAIN_SCAN,
        f"its first form is not supported; convert the model to opset {_OPSET_OF_PLAIN_SCAN} or later",
    )
    graph, count = op.graph, op.attribute("num_scan_inputs")
    need(0 < count <= len(op.operands), f"it cannot scan {count} of its {len(op.operands)} inputs")
    first, scanned = op.inputs[:-count], []
    ways = zip(
        op.per_axis("scan_input_axes", count, 0), op.per_axis("scan_input_directions", count, 0), strict=True
    )
    for x, (named, reverses) in zip(op.inputs[-count:], ways, strict=True):
        axis = movement.axis_of(named, x.rank)
        scanned.append(
            _backwards(graph, graph.transpose(x, (axis, *range(axis), *range(axis + 1, x.rank))), reverses)
        )
    need(
        all(x.shape[0] == scanned[0].shape[0] for x in scanned), "the axes that it scans must have one extent"
    )

    def step(_: GraphTensor, carried: Tensors, parts: Tensors) -> Tensors:
        results, op.result_booleans = op.run_body(op.attribute("body"), carried + parts, op.booleans)
        return results

    always = constant(1, dsl.u8)
    results = control.repeat(
        graph, control.Repetition(scanned[0].shape[0], first, scanned, lambda *_: always, step)
    )
    last, stacked = results[: len(first)], results[len(first) :]
    axes, directions = (
        op.per_axis(f"scan_output_{name}", len(stacked), 0) for name in ("axes", "directions")
    )
    for x, named, reverses in zip(stacked, axes, directions, strict=True):
        axis = movement.axis_of(named, x.rank)
        last.append(
            graph.transpose(
                _backwards(graph, x, reverses), (*range(1, axis + 1), 0, *range(axis + 1, x.rank))
            )
        )
    return last


CONVERTERS: dict[str, Converter] = {"If": _if, "Loop": _loop, "Scan": _scan}
