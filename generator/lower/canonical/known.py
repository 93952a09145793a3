"""Decides what can be known ahead: from the constants, and from the bounds of the axes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array, boolean, u8
from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.graph import Node
from acl_gen.dsl.trace import Trace


def constant_arrays(trace: Trace, constants: Mapping[str, Array] | None) -> dict[str, Array] | None:
    """The given constants at their buffers' shapes. None where they or the shapes are unknown."""
    given = [(name, buffer.shape) for name, buffer in trace.buffers.items() if name in (constants or {})]
    if constants is None or any(extent.symbols for _, shape in given for extent in shape):
        return None
    return {name: np.broadcast_to(constants[name], [*map(int, shape)]) for name, shape in given}


def settle(trace: Trace, arrays: Mapping[str, Array] | None) -> Trace:
    """Decide each "known" node from the constants.

    select(known(gain[c] < 1), cheap, general)    =>    cheap, if every gain is below 1
    """

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "known":
            return build.rebuild(node, args)
        axes = [axis for axis in trace.axes if axis.name in node.free]
        if arrays is None or not node.free <= {*arrays, *dict(axes)}:
            return build.FALSE
        everywhere = build.make("select", args[0], build.const(1, u8), build.const(0, u8))
        for axis in axes:
            everywhere = build.reduce("min", axis, everywhere)
        return build.const(evaluate(everywhere, arrays), boolean)

    return trace.rewritten(rule)


def decide_tests(trace: Trace) -> Trace:
    """Drop the tests and borders that are decided in the whole window.

    select(7 - w >= 0, src[w], 0) for w in 0..8    =>    src[w]
    """
    names = dict(trace.names)
    return replace(trace.with_roots(build.resolve_all(trace.roots, trace.facts(), names)), names=names)
