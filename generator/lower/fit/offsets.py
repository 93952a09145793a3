"""Computes the place of each lane's element in the vector, in 32 bits, where scalar code would multiply.

    src[stride * @1 + @2] of y, x    =>    src[@1] of u32(y) * u32(stride) + u32(x)

A version for dense tensors asks that every place fits.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import u32
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.trace import Trace


def with_vector_offsets(trace: Trace, vector: str | None, may_limit: bool) -> tuple[Trace, tuple[Poly, ...]]:
    """The flat trace, and what must be >= 0 for it."""
    limits: dict[Poly, None] = {}
    facts = trace.facts()

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op != "load" or not (steps := _steps(node, str(vector))):
            return node
        buffer = trace.buffers[node.attr.buffer]
        farthest = sum(
            (stride * (extent - 1) for stride, extent in zip(buffer.strides, buffer.shape, strict=True)), ZERO
        )
        needed = [each for each in (*buffer.strides, u32.max - farthest) if not facts.holds(each)]
        if needed and not (may_limit and all(each.symbols for each in needed)):
            return node
        limits.update(dict.fromkeys(needed))
        offset = build.const(0, u32)
        for number, step in steps.items():
            offset = build.make(
                "add", offset, build.make("mul", build.cast(args[number], u32), build.index(step, u32))
            )
        first, *others = steps
        address = node.attr.position[0].substitute({f"@{number}": ZERO for number in steps}) + poly(
            f"@{first}"
        )
        indices = {first: offset} | dict.fromkeys(others, build.const(0, u32))
        computed = (indices.get(number, arg) for number, arg in enumerate(args))
        return Node("load", node.dtype, tuple(computed), Access(node.attr.buffer, (address,)))

    return (trace.rewritten(rule), tuple(limits)) if vector else (trace, ())


def _steps(load: Node, vector: str) -> dict[int, Poly]:
    """By number, the stride of each computed index that differs by lane. None if a shift serves."""
    numbers = [number for number, index in enumerate(load.args) if number and vector in index.free]
    if not numbers or load.attr.guards or any(load.args[number].op == "within" for number in numbers):
        return {}
    steps = {}
    for number in numbers:
        step = load.attr.position[0].slope(f"@{number}")
        if (
            step is None
            or load.args[number].dtype.bits > u32.bits
            or any(name[0] == "@" for name in step.symbols)
        ):
            return {}
        steps[number] = step
    is_shift = len(steps) == 1 and all(
        (step.value or 0).bit_count() == 1 or step == 0 for step in steps.values()
    )
    return {} if is_shift else steps
