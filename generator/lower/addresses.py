"""Flat addresses, and the merging of axes that are contiguous in them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Access, Axis, Names, Node, find
from acl_gen.dsl.poly import ONE, ZERO, Apply, Poly, poly
from acl_gen.dsl.trace import Buffer, Trace

_ANY_STEP = 1 << 48


def made_up(name: str, extent: Poly) -> Axis:
    """A new axis. The prime keeps it apart from the author's names, and does not reach C."""
    return Axis(name.replace("'", "") + "'", extent)


def address_of(position: Iterable[Poly], strides: Iterable[Poly]) -> Poly:
    return sum((at * stride for at, stride in zip(position, strides, strict=True)), ZERO)


def dense_strides_of(shape: Sequence[Poly]) -> tuple[Poly, ...]:
    return tuple(math.prod(shape[at + 1 :], start=ONE) for at in range(len(shape)))


def dense_buffer(name: str, dtype: DType, shape: Sequence[Poly]) -> Buffer:
    """Scratch memory in C order."""
    return Buffer(name, dtype, "scratch", tuple(shape), dense_strides_of(shape))


def flatten(trace: Trace) -> Trace:
    """Give each access one position, its address. Constants keep their axes until they are packed."""

    def address(buffer: str, position: tuple[Poly, ...]) -> tuple[Poly, ...]:
        return (recombine(address_of(position, trace.buffers[buffer].strides)),)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "load":
            return build.rebuild(node, args)
        buffer, position = trace.buffers[node.attr.buffer], node.attr.position
        if buffer.constant:  # a broadcast axis must not multiply the size of what is packed
            position = tuple(
                ZERO if step == 0 else at for at, step in zip(position, buffer.strides, strict=True)
            )
        else:
            position = address(buffer.name, position)
        return Node("load", node.dtype, args, node.attr._replace(position=position))

    stores = tuple(store._replace(position=address(store.buffer, store.position)) for store in trace.stores)
    return replace(trace, stores=stores).rewritten(rule)


def recombine(value: Poly) -> Poly:
    """Turn d * (a // d) + a % d back into a."""
    for atom in sorted({a for a in value.atoms() if isinstance(a, Apply) and a.op == "mod"}, key=len)[::-1]:
        (dividend, divisor), (factor, rest) = atom.args, value.split(atom)
        joined = rest + factor * (dividend - divisor * (dividend // divisor))
        if _applications(joined) + 1 < _applications(value):
            return recombine(joined)
    return value


def _applications(value: Poly) -> int:
    return sum(1 for _ in value.applications())


def linearize(condition: Poly) -> Poly:
    """The same condition, with a lone quotient multiplied out."""
    for atom in condition.atoms():
        if isinstance(atom, Apply) and atom.op == "div":
            (dividend, divisor), (factor, rest) = atom.args, condition.split(atom)
            if factor in (1, -1) and dividend.symbols.isdisjoint(rest.symbols):
                return linearize(factor * dividend + divisor * rest + (divisor - 1) * int(factor == -1))
    return condition


def moved(roots: Iterable[Node], values: dict[str, Poly], names: Names) -> list[Node]:
    """The expressions with symbols replaced, and addresses and conditions tidied."""

    def tidy(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "test":
            return build.test(linearize(node.attr))
        if node.op == "load":
            _, position, guards = node.attr
            access = node.attr._replace(
                position=tuple(map(recombine, position)), guards=tuple(map(linearize, guards))
            )
            return build.load(access, node.dtype, *_without_idle_indices(access, args))
        return build.rebuild(node, args, recombine)

    return build.rewrite(build.substitute_all(roots, values, names), tidy, names)


def _without_idle_indices(access: Access, args: tuple[Node, ...]) -> tuple[Node, ...]:
    """A load's arguments, less the computed indices that a stride of 0 or an extent of 1 has cancelled."""
    used = {name for part in access.position + access.guards for name in part.symbols if name[0] == "@"}
    computed = [arg if f"@{at}" in used else build.const(0, arg.dtype) for at, arg in enumerate(args) if at]
    return (*args[:1], *computed) if used else args[:1]


def substitute(trace: Trace, values: dict[str, Poly], axes: Iterable[Axis]) -> Trace:
    """The trace over other axes."""
    names = dict(trace.names)
    stores = tuple(
        store._replace(position=(recombine(store.position[0].substitute(values)),)) for store in trace.stores
    )
    roots = moved(trace.roots, values, names)
    return replace(replace(trace, stores=stores).with_roots(roots), axes=tuple(axes), names=names)


def specialize(trace: Trace, values: Mapping[str, int]) -> Trace:
    """A flattened trace with some of its symbols bound."""
    if not values:
        return trace
    numbers = {name: poly(value) for name, value in values.items()}

    def move(value: Poly) -> Poly:
        return value.substitute(numbers)

    trace = replace(trace, buffers={name: buffer.moved(move) for name, buffer in trace.buffers.items()})
    return substitute(trace, numbers, [Axis(name, move(extent)) for name, extent in trace.axes])


def merge(trace: Trace, at: int) -> Trace:
    """Join axis `at` with the next, whatever that does to the addresses."""
    outer, inner = trace.axes[at : at + 2]
    values = {outer.name: poly(inner.name) // inner.extent, inner.name: poly(inner.name) % inner.extent}
    joined = Axis(inner.name, outer.extent * inner.extent)
    merged = substitute(trace, values, (*trace.axes[:at], joined, *trace.axes[at + 2 :]))
    steps = {key: {a: n for a, n in each.items() if a != outer.name} for key, each in trace.steps.items()}
    return replace(merged, steps=steps, serial=tuple(axis for axis in trace.serial if axis != outer.name))


def collapse(trace: Trace, target: str) -> Trace:
    """Drop the axes of one element from a bound trace, and join those that are contiguous everywhere."""
    units = {name: ZERO for name, extent in trace.axes if extent == 1}
    trace = substitute(trace, units, [axis for axis in trace.axes if axis.name not in units])
    trace = replace(trace, serial=tuple(axis for axis in trace.serial if axis not in units))
    for at in reversed(range(len(trace.axes) - 1)):
        pair = {axis.name for axis in trace.axes[at : at + 2]}
        constants = [load for load in loads(trace.roots) if is_constant(trace, load)]
        would_repeat_constants = any(len(pair & load.free) == 1 for load in constants)
        is_mixed = not pair.isdisjoint(trace.serial) and not (
            pair <= {*trace.serial} and trace.stores[0].is_scatter
        )
        if trace.axes[at].name in trace.steps.get(target, {}) or would_repeat_constants or is_mixed:
            continue
        merged = merge(trace, at)
        if irregularity(merged) <= irregularity(trace):
            trace = merged
    return trace


def is_constant(trace: Trace, load: Node) -> bool:
    return trace.buffers[load.attr.buffer].constant


def irregularity(trace: Trace) -> int:
    """How many divisions and other non-linear terms are computed at run time."""
    polys = polynomials(trace.roots, lambda load: not is_constant(trace, load))
    return sum(map(_applications, [*polys, *(store.position[0] for store in trace.stores)]))


def polynomials(roots: Iterable[Node], wanted: Callable[[Node], bool] = lambda load: True) -> Iterator[Poly]:
    for node in find(roots, "load", "index", "test"):
        if node.op == "load" and wanted(node):
            yield from node.attr.position + node.attr.guards
        elif node.op in ("index", "test"):
            yield node.attr


def moving_buffers(trace: Trace, axis: str) -> set[str]:
    """Those whose address changes along an axis."""
    read = {load.attr.buffer for load in loads(trace.roots) if axis in load.free}
    return read | {store.buffer for store in trace.stores}


def solid_steps(trace: Trace) -> dict[str, int]:
    """By buffer, the longest step between lanes that is sure to pass over the buffer's own elements alone.

    Only axes with known strides count, since a step along any other is no number.
    """
    steps = {}
    for name, buffer in trace.buffers.items():
        known = [
            (abs(stride.offset), extent)
            for stride, extent in zip(buffer.strides, buffer.shape, strict=True)
            if stride.value and extent != 1
        ]
        run: int | None = 1  # how many elements lie side by side; None for any number
        steps[name] = _ANY_STEP
        for stride, extent in sorted(known, key=lambda pair: pair[0]):
            if stride != run:
                # With half a run at most, three lanes cannot all lie in different runs.
                steps[name] = (run or 0) // 2
                break
            run = None if extent.value is None else stride * extent.value
    return steps


def loads(roots: Iterable[Node]) -> list[Node]:
    return find(roots, "load")
