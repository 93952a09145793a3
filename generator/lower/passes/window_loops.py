"""A nest as it is built: one loop for each axis of the window, around one write."""

from __future__ import annotations

from collections.abc import Mapping

from acl_gen.dsl.trace import Trace

from ..ir.statements import Body, For, LaneStore, Nest, Range, Write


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
    return Write(
        tuple(
            LaneStore(each.buffer, each.position[0], (each.value,), each.condition) for each in trace.stores
        )
    )
