"""Records what a kernel's body assigns: stores at an output's own axes, and scatters at any other index."""

from __future__ import annotations

from collections.abc import Sequence

from . import build
from .errors import KernelError
from .graph import Access, Axis, Node, find
from .poly import Poly, poly
from .recorder import note_origin, recorder
from .scatters import accumulation, holds_at
from .trace import Buffer, Store

MAX_FIELDS = 4  # a last axis of up to this many elements is written out, as the fields of a pixel are


def store(buffer: Buffer, position: Sequence[Poly], value: Node, condition: Node) -> None:
    """Each entry of the position is the buffer's own axis, or a number."""
    if buffer.role == "output" and condition is not build.TRUE:
        raise KernelError(
            f"every element of {buffer.name} must be written", "assign a dsl.where(), or declare it dsl.InOut"
        )
    if scans := _scans_along_other_axes(value, position):
        _store_final_state(buffer, position, value, scans)
        return
    note_origin("store", buffer.name, tuple(position))
    _refuse_doubtful_reads([value, condition])
    for each in _by_field(Store(buffer.name, tuple(position), value, condition)):
        _check_store(each)
        recorder().stores.append(each)


def _scans_along_other_axes(value: Node, position: Sequence[Poly]) -> list[Node]:
    """Those of a value, along an axis that the position lacks."""
    loose = value.free & recorder().extents.keys() - {str(index) for index in position}
    return [scan for scan in find([value], "scan") if str(scan.attr.position) in loose]


def _store_final_state(buffer: Buffer, position: Sequence[Poly], value: Node, scans: list[Node]) -> None:
    """The value for the first states, and then a scatter of that for the states after the last step."""
    along, is_reversed = scans[0].attr.position, scans[0].attr.reverse
    if buffer.role != "output":
        raise KernelError(
            f"{buffer.name} is a dsl.InOut, so it cannot take the state after the last step of a scan",
            "read the first state from a dsl.Input, and write the last to a dsl.Output",
        )
    firsts = {
        scan: scan.args[scan.attr.component]
        for scan in scans
        if (scan.attr.position, scan.attr.reverse) == (along, is_reversed)
    }
    (at_first,) = build.rewrite([value], lambda node, args: firsts.get(node) or build.rebuild(node, args))
    if str(along) in at_first.free or _scans_along_other_axes(at_first, position):
        raise KernelError(
            f"{buffer.name} gets the state after the last step, but this value changes along another axis, "
            f"or along {along} outside the scan",
            "make all that it needs a part of the scan's state",
        )
    store(buffer, position, at_first, build.TRUE)
    is_last = build.test(-along if is_reversed else along - scans[0].attr.axis.extent + 1)
    scatter(buffer, build.load(Access(buffer.name, tuple(position)), buffer.dtype.storage), value, is_last)


def scatter(buffer: Buffer, target: Node, value: Node, condition: Node) -> None:
    """`target` is the load of the element, with guards where that may lie outside."""
    scope = recorder()
    if target.op != "load":
        raise KernelError(f"this index lies outside {buffer.name}", "count from 0, up to the extent less 1")
    position, computed = target.attr.position, target.args[1:]
    note_origin("store", buffer.name, position)
    _refuse_doubtful_reads([value, condition, *computed], allowed=target)
    reads = [load for load in find([value, condition, *computed], "load") if load.attr.buffer == buffer.name]
    if any(load is not target for load in reads):
        raise KernelError(
            f"{buffer.name} is written at a computed index, so only that very element of it can be read",
            "declare an input and an output in the place of the dsl.InOut",
        )
    if any(buffer.name in each.free for each in find([value, condition], "reduce", "stage", "scan")):
        raise KernelError(
            f"the element of {buffer.name} is read inside a reduction, a stage or a scan",
            "compute that first, and then combine it with the element",
        )
    scope.updated_reads.add(target)
    if buffer.name in condition.free:  # so that the condition stays the same, whatever runs before it
        value, condition = build.make("select", condition, value, target), build.TRUE
    for guard in target.attr.guards:
        condition = build.make("and", condition, holds_at(guard, computed))
    whole = Store(buffer.name, position, value, condition, computed, over=())
    if buffer.role == "output" and not any(earlier.buffer == buffer.name for earlier in scope.stores):
        _start_from_zero(buffer, whole)
    for each in _by_field(whole):
        used = each.axes.union(*(root.free for root in each.roots))
        _check_origin(used)
        if limited := used & scope.limits.keys():
            raise KernelError(
                f"the extent of {min(limited)} depends on another axis, so a scatter cannot run along it",
                f"take an axis of a fixed extent, and write with {buffer.name}.update(index, value, where)",
            )
        over = (Axis(name, extent) for name, extent in scope.extents.items() if name in used)
        scope.stores.append(each._replace(over=tuple(over)))


def check_reads() -> None:
    """At the end of the body, each read that only a scatter may make has been that of one."""
    scope = recorder()
    for read, error in scope.doubtful_reads.items():
        if read not in scope.updated_reads:
            raise error


def recurring_axis(buffer: Buffer, read: Node) -> str | None:
    """The axis along which a read of a written buffer looks at a neighbour, if it does nothing else."""
    if read.op != "load":
        return None
    moved = []
    for index, axis in zip(read.attr.position, buffer.axes, strict=True):
        inner = next((atom.args[0] for atom in index.applications()), index)  # less any border mode
        gap = (inner - poly(axis)).value
        if gap is None and index.symbols:
            return None
        moved += [axis] if gap else []
    return moved[0] if len(moved) == 1 else None


def scan_advice(axis: str) -> str:
    return (
        f"for a value that depends on the one before it along {axis}, write "
        f"dsl.scan(lambda before: ..., first_value, {axis}), where `before` is that value"
    )


def _start_from_zero(buffer: Buffer, first: Store) -> None:
    name, (kind, _) = buffer.name, accumulation(first) or ("", None)
    adds_halves = first.value.op == "cast" and first.value.args[0].op in ("add", "sub", "fma")
    if name not in first.value.free or not (kind == "add" or adds_halves):
        own = ", ".join(buffer.declared_axes)
        raise KernelError(
            f"{name} must be written at its own axes first, or some elements may get no value",
            f"take them from {name}.axes, and move offsets and strides into the loads; "
            f"to write at computed indices, start with {name}[{own}] = 0, or declare it dsl.InOut",
        )
    store(buffer, [*map(poly, buffer.axes)], build.const(0, buffer.dtype.storage), build.TRUE)


def _refuse_doubtful_reads(roots: Sequence[Node], allowed: Node | None = None) -> None:
    doubtful = recorder().doubtful_reads
    for load in find(roots, "load") if doubtful else ():
        is_output = recorder().buffers[load.attr.buffer].role == "output"
        if load is not allowed and (load in doubtful or is_output):
            # A reduction or a scan may have renamed its axes.
            alike = (error for read, error in doubtful.items() if load.attr.buffer in read.free)
            raise doubtful.get(load) or next(alike)


def _by_field(whole: Store) -> list[Store]:
    """The store, with something in the place of the axes that are declared as numbers.

    Those of other operands go along with this one's, if they have the same place and extent. A last one
    of up to 4 fills no vector, so it is written out, and becomes the fields of an interleaved store.
    """
    scope = recorder()
    numbered = scope.numbered_axes
    own = {numbered[str(index)]: index for index in whole.position if str(index) in numbered}
    along = {name: own[kind] for name, kind in numbered.items() if kind in own}
    choices = [along]
    for (place, extent), last in own.items():
        if place == -1 and 1 <= extent <= MAX_FIELDS:
            fields = [{str(last): field} for field in range(extent)]
            choices = [{name: index.substitute(field) for name, index in along.items()} for field in fields]
    stores = []
    for choice in choices:
        value, condition, *computed = (build.substitute(root, choice, scope.names) for root in whole.roots)
        position = tuple(index.substitute(choice) for index in whole.position)
        stores.append(Store(whole.buffer, position, value, condition, tuple(computed), whole.over))
    return stores


def _check_origin(used: frozenset[str]) -> None:
    scope = recorder()
    if {name for name in used if name[0] != "@"} - {*scope.extents, *scope.sources, *scope.buffers}:
        raise KernelError("the value comes from another kernel", "compute it in this body")


def _check_store(new: Store) -> None:
    scope, name, used = recorder(), new.buffer, new.value.free | new.condition.free
    if loose := sorted(used & scope.extents.keys() - new.axes):
        raise KernelError(
            f"the value depends on axis {loose[0]}, which {name} does not have",
            f"read at the axes of {name}, or reduce over it, as in dsl.sum(value, {loose[0]})",
        )
    _check_origin(used)
    for earlier in (each for each in scope.stores if each.buffer == name):
        if earlier.is_scatter and not earlier.is_apart_from(new):
            raise KernelError(
                f"{name} is written at its own axes after it has been written at a computed index",
                "move this line before that one",
            )
        if earlier.position == new.position:
            raise KernelError(f"this element of {name} is written twice", "choose with dsl.where")
        if earlier.axes != new.axes:
            raise KernelError(
                f"{name} is written twice, along different axes",
                "write it once at its axes, and choose the value with dsl.where",
            )
