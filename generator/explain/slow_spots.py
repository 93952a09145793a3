"""Finds what is slow in a routine, the author's lines that it comes from, and a way out."""

from __future__ import annotations

import linecache
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from acl_gen import dsl
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import SourceLine

from ..c.names import Namer
from ..c.printer import Printer
from ..lower.ir.program import Remark, statements, values_of
from ..lower.ir.statements import Nest
from ..lower.layouts import ANY_STRIDES
from ..lower.version import Version, Versions
from ..neon.selection import Neon
from .history import History
from .pressure import Pressure, highest_pressure

# By the operation and the cause of a remark: why, and the fix.
_ACCESSES = {
    ("load", "computed"): (
        "each lane computes its own index",
        "if {buffer} is a small table, fix its extent: up to {table_bytes} bytes are looked up in registers",
    ),
    ("load", "strided"): (
        "the elements of neighbouring lanes lie far apart, or at a distance that is known only at run time",
        "put the axis that moves with {vector} last in {buffer}; if a parameter is the step, make it static",
    ),
    ("load", "irregular"): (
        "its index follows no pattern that is known when the code is generated",
        "if a parameter or an extent divides or wraps the index, make it static",
    ),
    ("load", "border"): (
        "some lanes may lie outside the tensor",
        "pad {buffer}, or make the output smaller, so that no index leaves the tensor",
    ),
    ("store", "strided"): (
        "the elements of neighbouring lanes lie far apart",
        "make the axis {vector} the last of {buffer}",
    ),
    ("store", "conditional"): (
        "each lane has its own condition",
        "declare {buffer} as dsl.InOut, and store dsl.where(condition, new, old) everywhere",
    ),
}
_WIDEST_BITS = 64


class QuotedLine(NamedTuple):
    place: str  # file:line
    text: str


class SlowSpot(NamedTuple):
    problem: str
    lines: list[QuotedLine]
    fix: str = ""


class Selected(NamedTuple):
    """What NEON's selection shows of the nests that matter."""

    remarks: list[Remark]
    pressure: Pressure  # in the loops for dense tensors


def selected(history: History) -> Selected | None:
    """None for OpenCL, whose driver selects the instructions."""
    if history.cpu is None:
        return None
    program = history.program
    neon, pressures = Neon(program.buffers, program.names, history.cpu), [Pressure()]
    for nest in _vector_nests(history):
        placed = Printer(neon, Namer([])).placed(nest.body, program.facts)
        if not _other_layout(nest.name, history):
            pressures.append(highest_pressure(placed))
    return Selected([*neon.remarks], max(pressures, key=lambda pressure: pressure.total))


def slow_spots(history: History, selection: Selected | None, spills: int | None) -> list[SlowSpot]:
    """`spills` is the number that were counted in compiled code, if any was run."""
    spots = _slow_accesses(history)
    if selection:
        spots += [_slow_operation(remark, history) for remark in selection.remarks]
        spots += _spills(history, selection.pressure, spills)
    return [*spots, *_divisions(history)]


def _vector_nests(history: History) -> list[Nest]:
    """The fallback for any strides is known to be slow."""
    return [nest for nest in history.program.nests() if not nest.name.startswith(ANY_STRIDES.name)]


def _quoted(origins: Iterable[SourceLine]) -> list[QuotedLine]:
    places = dict.fromkeys((origin.filename, origin.line) for origin in origins)
    return [
        QuotedLine(f"{_short(name)}:{line}", linecache.getline(name, line).strip()) for name, line in places
    ]


def _short(filename: str) -> str:
    """From the current folder, or else from the package, where the file lies in one."""
    path, here = Path(filename), Path.cwd()
    if path.is_relative_to(here):
        return os.path.relpath(path)
    library = Path(dsl.__file__).parent
    return str(Path("acl_gen/dsl", path.relative_to(library))) if path.is_relative_to(library) else filename


def _origins(history: History, *ops: str) -> list[SourceLine]:
    return [origin for origin in history.trace.origins if origin.op in ops]


def _other_layout(nest: str, history: History) -> Version | None:
    """The version that a nest belongs to, unless that is one for dense tensors."""
    if history.cpu is None:
        return None
    versions = history.last(Versions)
    own = [each for each in versions.all if nest.startswith(each.layout.name)]
    version = max(own, key=lambda each: len(each.layout.name), default=versions.main)
    return version if version.layout.note else None


def _slow_accesses(history: History) -> list[SlowSpot]:
    """What is slow for dense tensors is not said again for each other layout."""
    nests = {nest.name for nest in _vector_nests(history)}
    places: dict[Remark, list[Version | None]] = defaultdict(list)
    for remark in history.program.remarks:
        if remark.nest in nests:
            places[remark._replace(nest="")].append(_other_layout(remark.nest, history))
    return [
        _slow_access(remark, history, [] if None in versions else [*filter(None, versions)])
        for remark, versions in places.items()
    ]


def _slow_access(remark: Remark, history: History, only_in: list[Version]) -> SlowSpot:
    operands, vector = history.operands_in(remark.buffer), history.schedule.vector
    own = [origin for origin in _origins(history, remark.op) if origin.buffer in operands]
    own = own if operands else _origins(history, "table")
    suspects = [origin for origin in own if _may_cause(remark.cause, origin.position, str(vector))]
    buffer, verb = " and ".join(operands) or "a table", "read" if remark.op == "load" else "written"
    why, fix = _ACCESSES.get((remark.op, remark.cause), (f"its lanes are {remark.cause}", ""))
    problem, table_bytes = f"{buffer} is {verb} lane by lane", history.program.target.table_bytes
    if only_in:
        problem += f", only in the layout {' and '.join(dict.fromkeys(each.layout.name for each in only_in))}"
        fix = "pass tensors whose last axis lies side by side"
    elif remark.cause == "computed" and not table_bytes:
        fix = ""
    elif not operands:
        fix = "with 8-bit entries it is looked up in registers"
    lines = _quoted(suspects or own or _origins(history, "store"))
    return SlowSpot(
        f"{problem}: {why}.", lines, fix.format(buffer=buffer, vector=vector, table_bytes=table_bytes)
    )


def _may_cause(cause: str, position: tuple[Poly, ...], vector: str) -> bool:
    """Tells the slow accesses of a buffer from its others."""
    is_computed = any(symbol.startswith("@") for index in position for symbol in index.symbols)
    if is_computed or cause == "computed":
        return is_computed and cause == "computed"
    moving = [index for index in position if vector in index.symbols]
    if cause == "border":
        return any(str(index) != vector for index in moving)
    if cause == "irregular":
        return any(index.slope(vector) is None for index in moving)
    is_straight = moving == [*position[-1:]] and all(index.slope(vector) in (1, -1) for index in moving)
    return bool(moving) and not is_straight


def _slow_operation(remark: Remark, history: History) -> SlowSpot:
    alike = _origins(history, remark.op)
    typed = [origin for origin in alike if str(origin.dtype) == remark.cause]
    fix = ""
    if remark.op in ("div", "mod", "floordiv", "quotient"):
        fix = "divide by a number or a static parameter, or compute in f32"
    elif remark.cause.endswith(str(_WIDEST_BITS)):
        fix = "compute in 32 bits, if the values fit"
    problem = (
        f"The operation {remark.op} on {remark.cause} goes lane by lane: NEON has no instruction for it."
    )
    return SlowSpot(problem, _quoted(typed or alike or _origins(history, "store")), fix)


def _spills(history: History, pressure: Pressure, spills: int | None) -> Iterator[SlowSpot]:
    registers = history.program.target.registers
    if spills:
        problem = f"Vector registers spill: the run counted {spills:,} loads and stores of them on the stack."
    elif spills is None and pressure.total > registers:
        problem = (
            f"Vector registers may spill: an estimated {pressure.total} are alive, and there are {registers}."
        )
    else:
        return
    if any(wish.label and wish.target == history.target for wish in history.trace.wishes):
        fix = "choose smaller steps, or none"
    elif pressure.constants > pressure.accumulators + pressure.temporaries:
        fix = "most of them hold constants, so use fewer, or split the kernel in two"
    else:
        fix = "try smaller steps, or let `acl-gen tune` search for them"
    sums = _origins(history, "reduce") if pressure.accumulators else []
    yield SlowSpot(problem, _quoted(sums or _origins(history, "store")), fix)


def _divisions(history: History) -> Iterator[SlowSpot]:
    values = [value for nest in _vector_nests(history) for value in values_of(statements(nest.body))]
    divisors = [node.args[1].args[0] for node in find(values, "div") if _has_one_divisor(node)]
    if not divisors:
        return
    numbers, vector = {divisor.value for divisor in divisors}, history.schedule.vector
    floats = [origin for origin in _origins(history, "div") if origin.dtype and origin.dtype.is_float]
    remaining = [origin for origin in floats if origin.number is None or origin.number in numbers]
    steady = [origin for origin in remaining if not any(vector in index.symbols for index in origin.position)]
    yield SlowSpot(
        "All lanes are divided by one value. The divider is slow, and the generator may not change a bit.",
        _quoted(steady or remaining or _origins(history, "store")),
        "multiply by the reciprocal, as in x * (1 / d), which rounds differently",
    )


def _has_one_divisor(division: Node) -> bool:
    return division.dtype.is_float and division.args[1].op == "splat"
