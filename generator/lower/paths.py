"""The layouts that get loops of their own in a kernel for any strides."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly, poly

from .addresses import is_constant, loads
from .lanes import EXACT_IN_F32
from .schedule import SCALAR
from .work import Work


class Path(NamedTuple):
    """Taken where the symbols have these values and each limit is >= 0."""

    work: Work
    values: dict[str, int]
    limits: tuple[Poly, ...] = ()
    note: str = ""

    @property
    def condition(self) -> Node | None:
        equal = [
            side for name, value in self.values.items() for side in (poly(name) - value, value - poly(name))
        ]
        tests = [build.test(condition) for condition in (*equal, *self.limits)]
        return reduce(partial(build.make, "and"), tests) if tests else None


def choose_paths(work: Work) -> list[Path]:
    """The first path whose condition holds runs. The last takes any call."""
    trace, vector = work.trace, work.schedule.vector
    used = _strides_that_matter(work)
    dense = {name: value for name, value in work.dense.items() if name in used}
    if not dense:
        return [Path(work, {})]
    counts_in_floats = any(n.op == "index" and n.dtype.is_float and vector in n.free for n in trace.nodes())
    limits = (EXACT_IN_F32 - dict(trace.axes)[vector],) if vector and counts_in_floats else ()
    paths = [Path(work, dense, limits)]
    reads = [load for load in loads(trace.roots) if vector in load.free and not is_constant(trace, load)]
    slopes = {load.attr.buffer: load.attr.position[0].slope(str(vector)) for load in reads}
    steps = sorted({name for slope in slopes.values() if slope for name in slope.symbols} - dense.keys())
    if steps and all(name in trace.sources and trace.sources[name].kind == "parameter" for name in steps):
        paths.insert(0, Path(work, dense | dict.fromkeys(steps, 1), limits))
    elementwise = not any(node.op in ("reduce", "test") for node in trace.nodes())
    strides = {name: str(slope) for name, slope in slopes.items() if str(slope) in dense}
    if elementwise and len(strides) == 2 and all(trace.buffers[name].batch_rank == 2 for name in slopes):
        for name, stride in strides.items():
            paths.append(
                Path(work, dense | {stride: 0}, limits, f"One element of {name} serves a whole row.")
            )
    return [
        *paths,
        Path(replace(work, schedule=SCALAR), {}, note="Any other strides: one element at a time."),
    ]


def _strides_that_matter(work: Work) -> set[str]:
    trace = work.trace
    reads = [load.attr.position[0] for load in loads(trace.roots)]
    if work.schedule.vector:
        return {name for address in reads + [s.position[0] for s in trace.stores] for name in address.symbols}
    # Only the reduced axes count, or the order of a sum would change with the window's layout.
    summed = [node.attr.axis.name for node in trace.nodes() if node.op == "reduce"]
    used = {name for address in reads for axis in summed for name in address.split(axis)[0].symbols}
    return used if work.schedule.vectorizes_reductions else set()
