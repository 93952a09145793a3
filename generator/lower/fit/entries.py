"""Reads each table of numbers from a buffer, which becomes an array in the code.

table[src[w]] of (0.0, 0.25, 1.0)    =>    table_5f3a09c1[src[w]]
"""

from __future__ import annotations

import hashlib
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Node, find
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from ..addresses import dense_buffer
from ..ir.values import bounded

_NAME_DIGITS = 12  # of a hash, so that equal tables are one array in a file


def load_entries(trace: Trace) -> Trace:
    buffers = dict(trace.buffers)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "table":  # its entries are computed by a trace of their own
            return Node(node.op, node.dtype, (args[0], node.args[1]), node.attr)
        if node.op != "entry":
            return build.rebuild(node, args)
        data, shape, position, guards = node.attr
        digest = hashlib.sha256(repr((node.dtype, shape, data)).encode()).hexdigest()
        name = f"table_{digest[:_NAME_DIGITS]}"
        buffers[name] = replace(dense_buffer(name, node.dtype, shape), role="input", data=data)
        value = build.load(Access(name, position, guards), node.dtype, *args)
        return bounded(value, span(node)) if node.dtype.is_integer else value

    return replace(trace.rewritten(rule), buffers=buffers) if find(trace.roots, "entry") else trace
