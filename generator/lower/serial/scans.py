"""Turns the scans along an axis of the window into steps, whose states the loop over that axis carries.

    dst[t] = scan(level = 0.9 * level + src[k] from 0.0 for k up to t)
      =>  dst[t] = step(level = 0.9 * level + src[t] from 0.0 along t)

One loop carries states. Where a scan along a second axis is stored as it is, it reads its state back from the
output. phases.py has computed any other scan ahead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Node, Scan, find, operation_bits, walk
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.trace import Trace

from .. import addresses
from ..ir.values import CARRIED, Carried
from ..target import Target

_SCAN = operation_bits("scan")


def carry_scans(trace: Trace, target: Target) -> Trace:
    trace = _read_back(trace, target)
    while scans := outermost_scans(trace):
        names = dict(trace.names)
        steps = {scan: _as_step(scan, trace, names) for scan in scans}
        axis = str(scans[0].attr.position)
        serial = trace.serial if axis in trace.serial else (*trace.serial, axis)
        trace = replace(trace, names=names, serial=serial).replaced(steps)
    return trace


def uncarried_scans(trace: Trace, target: Target) -> list[Node]:
    """The scans that the loops of this window cannot carry."""
    trace, direction, found = _read_back(trace, target), None, []
    pending = outermost_scans(trace)
    originals = dict(zip(pending, pending, strict=True))
    while pending:
        scan = pending.pop(0)
        own = scan.attr.position, scan.attr.reverse
        if _is_aligned(scan, trace) and own == (direction := direction or own):
            for inner in _outermost(scan.args):
                pending.append(build.substitute(inner, {scan.attr.axis.name: scan.attr.position}))
                originals[pending[-1]] = inner
        else:
            found.append(originals[scan])
    return found


def outermost_scans(trace: Trace) -> list[Node]:
    return _outermost(trace.roots)


def _outermost(roots: Sequence[Node]) -> list[Node]:
    """Those in no other scan."""
    found: dict[Node, None] = {}

    def is_above(node: Node) -> bool:
        if node.op == "scan":
            found[node] = None
        return node.inside & _SCAN != 0 and node.op != "scan"

    for _ in walk(roots, is_above):
        pass
    return [*found]


def _is_aligned(scan: Node, trace: Trace) -> bool:
    """Whether it is read at a whole axis of the window, and at one place of each other axis."""
    extents, axis = dict(trace.axes), str(scan.attr.position)
    known = {*extents, *trace.sources, *trace.buffers}
    is_own = axis in extents and all(axis not in arg.free for arg in scan.args) and axis not in trace.serial
    fits = is_own and extents[axis] == scan.attr.axis.extent and not trace.stores[0].is_scatter
    return fits and scan.free <= known


def _with_state(scan: Node, states: list[Node], names: dict[Node, str]) -> list[Node]:
    """The steps at the scan's position, with these in the place of its states."""
    given = dict(zip(scan.attr.states, states, strict=True))

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return given.get(node.attr.name, node) if node.op == "state" else build.rebuild(node, args)

    steps = build.rewrite(scan.args[len(states) :], rule, names)
    return build.substitute_all(steps, {scan.attr.axis.name: scan.attr.position}, names)


def _as_step(scan: Node, trace: Trace, names: dict[Node, str]) -> Node:
    along: Scan = scan.attr
    (_, extent), states, component, position, reverse = along
    firsts, axis = [*scan.args[: len(states)]], str(position)
    if extent == 1:
        return _with_state(scan, firsts, names)[component]
    # A stage that is read twice gives two scans with the same states, which must not share variables.
    number = sum(node.op in CARRIED for node in trace.nodes()) + _siblings(scan, trace)
    own = tuple(f"{state}{number}" for state in states)
    carried = carried_along(trace, axis, own, extent - 1 - position if reverse else position)
    before = [carried.state(name, first.dtype) for name, first in zip(own, firsts, strict=True)]
    steps = _with_state(scan, before, names)
    if len(states) == 1 and (split := _associative(steps[0], before[0])):
        return Node("running", scan.dtype, (*firsts, split[1]), carried._replace(kind=split[0]))
    return Node("step", scan.dtype, (*firsts, *steps), carried._replace(component=component))


def running_term(scan: Node, trace: Trace) -> tuple[str, Node] | None:
    """The primitive and the term of a forward scan that its window carries, if they may be grouped freely."""
    if len(scan.attr.states) > 1 or scan.attr.reverse or not _is_aligned(scan, trace):
        return None
    before = carried_along(trace, str(scan.attr.position), scan.attr.states, scan.attr.position)
    state = before.state(scan.attr.states[0], scan.dtype)
    return _associative(_with_state(scan, [state], dict(trace.names))[0], state)


def _siblings(scan: Node, trace: Trace) -> int:
    """The place of a scan among the outermost, where its components count as one."""
    return [*dict.fromkeys(each.args for each in outermost_scans(trace))].index(scan.args)


def carried_along(trace: Trace, axis: str, states: tuple[str, ...], time: Poly) -> Carried:
    return Carried(axis, states, time, tuple(poly(name) for name, _ in trace.axes if name != axis))


def is_associative(kind: str, value: Node) -> bool:
    """Whether terms of this type can be combined in any grouping, with the same bits."""
    return kind in ("min", "max") or (kind in ("add", "mul") and value.dtype.is_integer)


def _associative(step: Node, state: Node) -> tuple[str, Node] | None:
    """The primitive and the term, if that is all that a step combines its state with."""
    own = [at for at, arg in enumerate(step.args) if state.attr.states[0] in arg.free]
    kind = "add" if step.op == "sub" and own == [0] else step.op
    if len(own) != 1 or not is_associative(kind, step):
        return None
    before, term = step.args[own[0]], step.args[1 - own[0]]
    term = build.make("neg", term) if step.op == "sub" else term
    if before is state:
        return kind, term
    inner = _associative(before, state)
    return (kind, build.make(kind, inner[1], term)) if inner and inner[0] == kind else None


def _read_back(trace: Trace, target: Target) -> Trace:
    """With the output's element before in the place of the state, for a stored scan around another one."""
    store = trace.stores[0]
    is_plain = len(trace.stores) == 1 and store.condition is build.TRUE and not store.is_scatter
    if not (target.packs_lanes and is_plain and trace.buffers[store.buffer].role == "output"):
        return trace
    scan, names = _with_rows_inside(store.value, trace), dict(trace.names)
    if scan.op != "scan" or len(scan.attr.states) > 1 or scan.attr.reverse or not _is_aligned(scan, trace):
        return trace
    axis = str(scan.attr.position)
    crossing = any(
        inner.attr.position != poly(scan.attr.axis.name) and _is_window_axis(inner, trace)
        for inner in _outermost(scan.args[1:])
    )
    if not crossing or axis == trace.axes[-1].name:
        return trace
    position = tuple(at.substitute({axis: poly(axis) - 1}) for at in store.position)
    before = build.load(Access(store.buffer, position, (poly(axis) - 1,)), scan.dtype, scan.args[0])
    (value,) = _with_state(scan, [before], names)
    return replace(trace, stores=(store._replace(value=value),), names=names, serial=(axis,))


def _is_window_axis(scan: Node, trace: Trace) -> bool:
    return str(scan.attr.position) in dict(trace.axes)


def _with_rows_inside(scan: Node, trace: Trace) -> Node:
    """Of two sums of integers, one of the other, that along the last axis is best taken first."""
    inner = _summed_term(scan)
    term = inner and _summed_term(inner)
    if inner is None or term is None or scan.attr.position != poly(trace.axes[-1].name):
        return scan
    return _summing(inner, _summing(scan, term))


def _summed_term(scan: Node) -> Node | None:
    """The term, if this is a sum of integers from zero."""
    if scan.op != "scan" or len(scan.attr.states) > 1 or scan.args[0].value != 0:
        return None
    step = scan.args[1]
    terms = [arg for arg in step.args if scan.attr.states[0] not in arg.free]
    is_sum = step.op == "add" and step.dtype.is_integer and any(arg.op == "state" for arg in step.args)
    return terms[0] if is_sum and len(terms) == 1 else None


def _summing(scan: Node, term: Node) -> Node:
    (state,) = (arg for arg in scan.args[1].args if arg.op == "state")
    return Node("scan", scan.dtype, (scan.args[0], build.make("add", state, term)), scan.attr)


def forwards(trace: Trace) -> Trace:
    """A flat trace whose scans run backwards, over an axis that counts from the other end."""
    for node in find(trace.roots, *CARRIED)[:1]:
        if node.attr.time != poly(node.attr.axis):
            return addresses.substitute(trace, {node.attr.axis: node.attr.time}, trace.axes)
    return trace
