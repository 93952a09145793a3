"""What the schedule chose and why, as sentences under a few headings."""

from __future__ import annotations

from collections import defaultdict

from ..lower.ir.program import stem_of
from ..lower.layouts import Layout
from ..lower.schedule.choices import Schedule
from ..lower.structure import AccessClass
from ..lower.version import Versions
from ..opencl.choices import GridSchedule
from .history import History

_POLICIES = {
    "scalar": "the last elements of a row go one at a time",
    "partial": "a row ends with a vector of which only some lanes are read and written",
    "overlap": "a row ends with a whole vector, shifted back into it",
    "padded": "a row ends with a whole vector, which runs into the padding",
}
_CLASSES: dict[AccessClass, str] = {
    "invariant": "one element serves all lanes",
    "contiguous": "the lanes lie side by side",
    "neighbours": "the lanes lie side by side, and neighbouring outputs read the same elements",
    "reversed": "the lanes lie side by side, backwards",
    "interleaved": "the lanes are one field of a few that take turns",
    "repeated": "the lanes repeat in a fixed pattern",
    "table": "each lane looks up an entry of a small table",
    "transposed": "the elements lie side by side along another axis",
    "dot form": "the elements lie side by side along a reduced axis",
    "strided": "the lanes lie apart",
    "computed": "each lane computes its own index",
}


def choices_of(history: History) -> dict[str, list[str]]:
    schedule = history.schedule
    found = {
        "Vector": [_vectors(schedule)],
        "Step": _step(schedule),
        "Tile": _tile(schedule),
        "Leftover": _leftover(schedule),
        "Work items": [_work_items(schedule)] if isinstance(schedule, GridSchedule) else [],
        "Why": [*schedule.reasons],
        "Layouts": _layouts(history),
        "Packed": _packed(history),
        "Accesses": _accesses(history),
    }
    return {heading: sentences for heading, sentences in found.items() if sentences}


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def _vectors(schedule: Schedule) -> str:
    if schedule.vector is None:
        return "No axis of the output runs along the lanes."
    return f"A vector holds {counted(schedule.lanes, 'element')} along {schedule.vector}."


def _step(schedule: Schedule) -> list[str]:
    if schedule.vector is None:
        return []
    elements = counted(schedule.lanes * schedule.unroll, "element")
    return [f"One step computes {counted(schedule.unroll, 'vector')}, which is {elements}."]


def _tile(schedule: Schedule) -> list[str]:
    sides = " by ".join(f"{step} positions of {axis}" for axis, step in schedule.tile.items())
    return [f"Each step does that at {sides}."] if sides else []


def _leftover(schedule: Schedule) -> list[str]:
    if schedule.vector is None:
        return []
    policy = schedule.leftover
    if policy == "overlap" and (schedule.aligned or schedule.period > 1):
        policy = schedule.narrow_rows
    return [f'"{policy}": {_POLICIES[policy]}.']


def _work_items(schedule: GridSchedule) -> str:
    group = f"A group has {counted(schedule.group_size, 'work item')}"
    if schedule.teams:
        return f"{group}, and each {schedule.group_size // schedule.teams} of them share their reductions."
    return f"{group}, and each item computes one {'step' if schedule.vector else 'output or row'}."


def _layouts(history: History) -> list[str]:
    if not history.trace.sources:
        return ["The code is for these very shapes and strides."]
    if not history.cpu:
        if history.schedule.vector is None:
            return ["One path serves all strides."]
        return ["Tensors whose last axis lies side by side take vectors; others go one element at a time."]
    versions = history.last(Versions).all
    return [_layout(each.layout, each.schedule, history.schedule) for each in versions]


def _layout(layout: Layout, own: Schedule, main: Schedule) -> str:
    if not layout.name:
        return "One set of loops serves all strides."
    values = ", ".join(f"{name} = {value}" for name, value in layout.values.items())
    text = f"{layout.name}: {layout.note or f'Calls with {values}.'}"
    if own.vector and own.reasons != main.reasons:
        return " ".join([text, *(reason for reason in own.reasons if reason not in main.reasons)])
    return text


def _packed(history: History) -> list[str]:
    sentences = []
    for array in history.routine.packed:
        operands = " and ".join(history.operands_in(array.name))
        what = f"What depends on {operands} alone" if operands else "A table"
        size = "" if array.size.value is None else f", {counted(array.size.value * array.dtype.size, 'byte')}"
        order = (
            "in blocks of whole vectors" if array.name in history.program.blocked else "in the order of use"
        )
        sentences.append(f"{what} is stored once as {stem_of(array.name)} ({array.dtype}{size}), {order}.")
    return [*dict.fromkeys(sentences)]


def _accesses(history: History) -> list[str]:
    structure, vector = history.structure, history.schedule.vector
    if vector is None:
        return []
    counts: dict[tuple[str, str, AccessClass], int] = defaultdict(int)
    for each in structure.reads + structure.stores:
        counts["read" if each.load else "write", each.buffer, structure.class_of(each, vector)] += 1
    return [
        f"{buffer}, {counted(count, verb)}, {kind}: {_CLASSES[kind]}."
        for (verb, buffer, kind), count in counts.items()
    ]
