"""Splits a kernel that no single window can compute into phases, which run one after another.

rows[h] = sum(src[h, w], w)          for h: rows[h] = sum(src[h, w], w)
cols[w] = sum(src[h, w], h)    =>    then for w: cols[w] = sum(src[h, w], h)
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from acl_gen.dsl.trace import Buffer, Trace

from .target import Target


@dataclass(frozen=True, eq=False)
class Phases:
    """Each trace has a window of its own, the kernel's `sources`, and only the buffers that it uses.

    `scratch` are dense buffers that the phases pass to each other. Their shapes are in the kernel's symbols.
    In a phase's own trace, such a buffer is an ordinary output, inout or input.
    """

    traces: tuple[Trace, ...]
    scratch: tuple[Buffer, ...] = ()


def split_phases(trace: Trace, target: Target) -> Phases:
    """A kernel that needs no phases is its own only one."""
    parts = trace.by_window()
    return Phases(parts if len(parts) == 1 else tuple(map(with_own_operands, parts)))


def with_own_operands(phase: Trace) -> Trace:
    """Without the buffers that the phase does not use, nor the steps for axes that it does not have."""
    used = {store.buffer for store in phase.stores}
    used |= {node.attr.buffer for node in phase.nodes() if node.op == "load"}
    axes = {axis.name for axis in phase.axes} | {n.attr.axis.name for n in phase.nodes() if n.op == "reduce"}
    return replace(
        phase,
        buffers={name: buffer for name, buffer in phase.buffers.items() if name in used},
        steps={key: {a: n for a, n in steps.items() if a in axes} for key, steps in phase.steps.items()},
        wishes=tuple(wish for wish in phase.wishes if not wish.axis or wish.axis in axes),
        origins=tuple(origin for origin in phase.origins if not origin.buffer or origin.buffer in used),
    )
