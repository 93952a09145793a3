"""The passes that both targets share, from a trace to the graph that the loops compute."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Axis
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.value import MAX_DEPTH

from . import addresses
from .division import by_reciprocals
from .machine import Machine
from .packed import Packed
from .packing import Packer, constant_arrays, settle
from .products import dot_products, join_loads, narrow_products, product_terms, whole_words
from .schedule import Schedule, choose_vector_axis, default_schedule, natural_lanes

Scheduler = Callable[[Trace, str | None, Machine], Schedule]

# The passes recurse over expressions, with a few frames for each level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 12 * MAX_DEPTH))


@dataclass(frozen=True, eq=False)
class Work:
    """A trace with flat addresses and without constants, and how to cover its window."""

    trace: Trace
    machine: Machine
    schedule: Schedule
    packed: tuple[Packed, ...]
    blocked: frozenset[str]  # the packed arrays that are laid out in blocks of the schedule's lanes
    aligned: bool  # vectors must start at multiples of their lanes
    in_place: bool  # an output may be an input too, so nothing may be computed twice
    dense: Mapping[str, int]  # values of the stride symbols that put the last axis side by side

    def resolved(self, trace: Trace, facts: Facts) -> Trace:
        """`trace` in a region of the window where the facts hold."""
        join = partial(join_loads, vector=self.schedule.vector, ragged=self.machine.target == "neon")
        return _resolved(trace.rewritten(join), facts).rewritten(whole_words).rewritten(join)


def prepare(
    trace: Trace,
    machine: Machine,
    constants: Mapping[str, Array] | None = None,
    scheduler: Scheduler = default_schedule,
) -> Work:
    if any(axis.extent == 0 for axis in trace.axes):
        # Nothing runs, and the passes may take it that every element which a kernel reads exists.
        trace = trace.with_roots([build.const(0, root.dtype) for root in trace.roots])
    in_place = any(buffer.role == "inout" for buffer in trace.buffers.values()) or any(
        len(trace.buffers[source].shape) == len(trace.buffers[target].shape)
        for source, target in trace.in_place_pairs()
    )
    dense = _dense_strides(trace)
    if trace.leftover.get(machine.target) == "padded" and not _padding_suffices(trace):
        trace = replace(trace, leftover={**trace.leftover, machine.target: "partial"})
    trace = addresses.flatten(_resolved(settle(trace, constant_arrays(trace, constants)), trace.facts()))
    if not trace.sources:
        trace = addresses.collapse(trace, machine.target)
    vector = choose_vector_axis(addresses.specialize(trace, dense))
    if machine.dot_bytes:
        trace = dot_products(trace, vector, machine, dense)
    trace = narrow_products(trace if machine.divides_integers else by_reciprocals(trace))
    if vector:
        trace = replace(trace, axes=tuple(sorted(trace.axes, key=lambda axis: axis.name == vector)))
    if vector and (period := _narrow_period(trace, vector, machine)):
        trace, packed, blocked = Packer(trace, None, 1, machine, constants).run()
        trace = addresses.merge(trace, len(trace.axes) - 2)
        schedule = scheduler(trace, vector, machine)
        schedule = replace(schedule, lanes=period, unroll=max(1, schedule.lanes * schedule.unroll // period))
        return Work(trace, machine, schedule, packed, blocked, True, in_place, dense)
    schedule = scheduler(addresses.specialize(trace, dense), vector, machine)
    trace, packed, blocked = Packer(trace, schedule.vector, schedule.lanes, machine, constants).run()
    return Work(trace, machine, schedule, packed, blocked, bool(blocked), in_place, dense)


def _resolved(trace: Trace, facts: Facts) -> Trace:
    names = dict(trace.names)
    return replace(trace.with_roots([build.resolve(root, facts, names) for root in trace.roots]), names=names)


def _padding_suffices(trace: Trace) -> bool:
    """Whether steps past the end of a row reach only the padding after each tensor's last axis.

    Bound code has its own lanes and merged rows, for which no caller was asked for padding.
    """
    if not trace.sources or not trace.axes or any(buffer.with_padding for buffer in trace.buffers.values()):
        return False
    last, nodes = trace.axes[-1].name, list(trace.nodes())
    reads = [node for node in nodes if node.op == "load" and last in node.free]
    moving = [store.position for store in trace.stores] + [read.attr.position for read in reads]
    # A constant that is read with anything else may be copied as it is, with no padding.
    plain = (
        not read.args
        and (
            not addresses.is_constant(trace, read) or all(str(at) in at.symbols for at in read.attr.position)
        )
        for read in reads
    )
    return (
        all(at[-1:] == (poly(last),) and not any(last in p.symbols for p in at[:-1]) for at in moving)
        and all(plain)
        and not any(node.op == "test" and last in node.free for node in nodes)
    )


def _dense_strides(trace: Trace) -> dict[str, int]:
    """The last stride is 1, and where the last axis is a few fields, the one before it is their count."""
    dense: dict[str, int] = {}
    for buffer in trace.buffers.values():
        if buffer.constant or not buffer.strides:
            continue
        fields = buffer.shape[-1].value
        wanted = [1, fields] if fields and fields <= 4 and len(buffer.strides) > 1 else [1]
        pairs = zip(reversed(buffer.strides), wanted, strict=False)
        dense |= {str(stride): value for stride, value in pairs if stride.symbols}
    return dense


def _narrow_period(trace: Trace, vector: str, machine: Machine) -> int | None:
    """For rows too narrow to fill vectors: the lanes after which a flat loop's broadcast operands repeat."""
    axis: Axis = trace.axes[-1]
    lanes, width = natural_lanes(trace, vector, machine), axis.extent.value
    if trace.sources or len(trace.axes) < 2 or not width or width % lanes == 0 or machine.target != "neon":
        return None
    if math.lcm(width, lanes) > 7 * lanes or trace.steps.get(machine.target) or product_terms(trace):
        return None
    row = trace.axes[-2].name
    data = [load for load in addresses.loads(trace.roots) if row in load.free]
    if any(addresses.is_constant(trace, load) or load.args for load in data):
        return None
    for address in [load.attr.position[0] for load in data] + [store.position[0] for store in trace.stores]:
        if (address.slope(vector), address.slope(row)) != (1, width):
            return None
    return math.lcm(width, lanes)
