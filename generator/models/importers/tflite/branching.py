"""TFLite's IF and WHILE, and its resource variables."""

from __future__ import annotations

import numpy as np

from acl_gen import dsl

from ...errors import need, printable
from ...graph import GraphTensor, constant
from .. import control, movement
from ..control import Tensors
from ..variables import Variables
from .operation import Converter, TfliteOperation
from .schema import entries, text

WITHOUT_OUTPUTS = ("ASSIGN_VARIABLE", "CALL_ONCE")


def _if(op: TfliteOperation) -> Tensors:
    condition, *given = op.inputs
    then, otherwise = op.option("thenSubgraphIndex"), op.option("elseSubgraphIndex")
    return control.branch(
        op.graph,
        condition,
        lambda: op.scope.run_body(then, given),
        lambda: op.scope.run_body(otherwise, given),
    )


def _while(op: TfliteOperation) -> Tensors:
    given, condition, body = op.inputs, op.option("condSubgraphIndex"), op.option("bodySubgraphIndex")
    table = op.scope.contents.of_subgraph(body).main
    inputs, outputs = entries(table.inputs), entries(table.outputs)
    need(len(inputs) == len(outputs) == len(given), f"its body must take and give its {len(given)} values")
    # Weights are passed on unchanged, and must stay constants.
    changing = [at for at in range(len(given)) if inputs[at] != outputs[at]]

    def with_others(carried: Tensors) -> Tensors:
        values = dict(enumerate(given)) | dict(zip(changing, carried, strict=True))
        return [*values.values()]

    def test(_: GraphTensor, carried: Tensors) -> GraphTensor:
        results = op.scope.run_body(condition, with_others(carried))
        need(len(results) == 1, "its condition must have one output")
        return results[0]

    def step(_: GraphTensor, carried: Tensors, parts: Tensors) -> Tensors:
        results = op.scope.run_body(body, with_others(carried))
        return [results[at] for at in changing]

    if not changing:
        return given
    first = [given[at] for at in changing]
    return with_others(
        control.repeat(op.graph, control.Repetition(control.MOST_TURNS, first, [], test, step))
    )


def _handle(op: TfliteOperation) -> GraphTensor:
    """It holds the letters of the variable's name."""
    name = b"/".join(op.option(field) or b"" for field in ("container", "sharedName"))
    return constant(np.frombuffer(name, np.uint8), dsl.s32)


def _variable_name(op: TfliteOperation) -> str:
    return text(movement.known(op[0], "handle").astype(np.uint8).tobytes()).removeprefix("/")


def _read(op: TfliteOperation) -> GraphTensor:
    return op.scope.variables.read(_variable_name(op), _variable_name(op), op.declared[0])


def _assign(op: TfliteOperation) -> Tensors:
    op.scope.variables.write(_variable_name(op), op[1])
    return []


def _call_once(op: TfliteOperation) -> Tensors:
    """What it assigns are the values that the first run finds."""
    assigned = Variables(op.graph)
    op.scope.run_body(op.option("initSubgraphIndex"), [], assigned)
    for name, value in assigned.current.items():
        need(
            value.data is not None,
            f"it gives the variable {printable(str(name))} a value that is not constant",
        )
    op.scope.variables.initial |= assigned.current
    return []


CONVERTERS: dict[str, Converter] = {
    "ASSIGN_VARIABLE": _assign,
    "CALL_ONCE": _call_once,
    "IF": _if,
    "READ_VARIABLE": _read,
    "VAR_HANDLE": _handle,
    "WHILE": _while,
}
