"""A nest as it is built: one loop for each axis of the window, around one write."""

from __future__ import annotations

from collections.abc import Mapping

from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import ZERO
from acl_gen.dsl.trace import Trace

from ..ir.statements import KEPT_STATES, Body, For, LaneStore, Nest, Range, Write
from ..ir.values import CARRIED


def loops_over(window: Mapping[str, Range], vector: str | None, write: Write) -> Body:
    body: Body = (write,)
    for axis, (start, end) in reversed(list(window.items())):
        body = (For(axis, start, end, body, kind="vector" if axis == vector else "serial", axis=axis),)
    return body


def window_of(nest: Nest) -> tuple[dict[str, Range], Write]:
    window, (statement,) = {}, nest.body
    while isinstance(statement, For):
        assert statement.start is not None
        window[statement.axis] = Range(statement.start, statement.end)
        (statement,) = statement.body
    assert isinstance(statement, Write)
    return window, statement


def write_of(trace: Trace) -> Write:
    stores = [
        LaneStore(each.buffer, each.position[0], (each.value,), each.condition, computed=each.computed)
        for each in trace.stores
    ]
    states = [LaneStore(KEPT_STATES, ZERO, (node,)) for node in find(trace.roots, *CARRIED)]
    return Write((*stores, *states))
