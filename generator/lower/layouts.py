"""The layouts that get loops of their own in a kernel for any strides."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.writing import MAX_FIELDS

from .addresses import loads
from .ir.values import all_of
from .schedule import costs
from .structure import Structure


class Layout(NamedTuple):
    """The calls in which some symbols have these `values`, and each of the `limits` is >= 0."""

    name: str
    values: Mapping[str, int] = {}
    limits: tuple[Poly, ...] = ()
    note: str = ""
    whole_axes: tuple[str, ...] = ()  # which the window has to span

    @property
    def conditions(self) -> list[Poly]:
        equal = [
            side for name, value in self.values.items() for side in (poly(name) - value, value - poly(name))
        ]
        return [*equal, *self.limits]

    @property
    def condition(self) -> Node:
        return all_of(self.conditions)


ANY_STRIDES = Layout("strided", note="Any other strides: one element at a time.")


def dense_strides(trace: Trace) -> dict[str, int]:
    """The last stride is 1, and where the last axis is a few fields, the one before it is their count."""
    dense: dict[str, int] = {}
    for buffer in trace.buffers.values():
        if buffer.constant or not buffer.strides:
            continue
        fields = buffer.shape[-1].value
        wanted = [1, fields] if fields and fields <= MAX_FIELDS and len(buffer.strides) > 1 else [1]
        pairs = zip(reversed(buffer.strides), wanted, strict=False)
        dense |= {str(stride): value for stride, value in pairs if _is_stride(stride, trace)}
    # A scatter is fastest where the window has all of its output.
    return dense | {name: 0 for name, source in trace.sources.items() if source.kind in ("before", "after")}


def _is_stride(value: Poly, trace: Trace) -> bool:
    return str(value) in trace.sources and trace.sources[str(value)].kind == "stride"


def strides_that_matter(trace: Trace, dense: Mapping[str, int]) -> dict[str, int]:
    addresses = [load.attr.position[0] for load in loads(trace.roots)]
    if trace.axes:
        addresses += [store.position[0] for store in trace.stores]
    elif not find(trace.roots, "reduce"):
        return {}
    used = {name for each in addresses for name in each.symbols}
    used |= {name for store in trace.stores for name in store.condition.free}
    return {name: value for name, value in dense.items() if name in used}


def without_batch_strides(trace: Trace, dense: Mapping[str, int]) -> dict[str, int]:
    """The strides of "..." depend on how the window is cut, and are 0 for a single row.

    So they must not choose between versions that add floats in different orders, nor make one row slow.
    """
    batch = {
        str(stride) for buffer in trace.buffers.values() for stride in buffer.strides[: buffer.batch_rank]
    }
    return {name: value for name, value in dense.items() if name not in batch}


def short_axes(structure: Structure) -> tuple[str, ...]:
    """The short fixed axes of a kernel for any shape, whose loops are best written out.

    A window that cuts one takes other code, so the kernel must have no sum whose order would show that.
    """
    has_long_axis = None in structure.extents.values()
    if not has_long_axis or structure.is_ordered or any(node.dtype.is_float for node in structure.reductions):
        return ()
    return tuple(axis for axis, extent in structure.extents.items() if extent and extent <= costs.SHORT_AXIS)


def dense_layouts(trace: Trace, dense: Mapping[str, int], vector: str | None) -> list[Layout]:
    """Those that one schedule serves. The trace has its strides as symbols."""
    structure = Structure(trace)
    layouts = [Layout("dense", dense, whole_axes=short_axes(structure) if dense else ())]
    slopes = {
        read.buffer: read.address.slope(str(vector)) for read in structure.reads if read.depends_on(vector)
    }
    steps = sorted({name for slope in slopes.values() if slope for name in slope.symbols} - dense.keys())
    if steps and all(name in trace.sources and trace.sources[name].kind == "parameter" for name in steps):
        layouts.insert(0, Layout("unit_step", {**dense, **dict.fromkeys(steps, 1)}))
    is_elementwise = not any(node.op in ("reduce", "test") for node in trace.nodes())
    strides = {name: str(slope) for name, slope in slopes.items() if str(slope) in dense}
    if is_elementwise and len(strides) == 2 and all(trace.buffers[name].batch_rank == 2 for name in slopes):
        for name, stride in strides.items():
            note = f"One element of {name} serves a whole row."
            layouts.append(Layout(f"broadcast_{name}", {**dense, stride: 0}, note=note))
    return layouts


def transposed_layouts(trace: Trace, dense: Mapping[str, int]) -> list[Layout]:
    """For a product of two run-time matrices, those in which either or both lie the other way round."""
    matrices = matrices_of(Structure(trace))
    layouts = []
    for turned in (names for count in (1, 2) for names in itertools.combinations(matrices, count)):
        values = dict(dense)
        for name in turned:
            *_, across, along = trace.buffers[name].strides
            del values[str(along)]
            values[str(across)] = 1
        note = f"{' and '.join(turned)} transposed."
        layouts.append(Layout("_".join(("transposed", *turned)), values, note=note))
    return layouts


def matrices_of(structure: Structure) -> list[str]:
    """The two buffers of a kernel that is one plain product of matrices with any strides; else none."""
    trace = structure.trace
    if len(structure.contractions) != 1 or len(structure.contractions[0].reduced) != 1:
        return []
    (product,) = structure.contractions
    sides = [
        [
            read
            for read in structure.reads
            if read.load in loads([side]) and read.depends_on(product.reduced[0].name)
        ]
        for side in product.term.args
    ]
    if not product.rows or not product.columns or [*map(len, sides)] != [1, 1]:
        return []
    names = []
    for (read,), own in zip(sides, (product.rows[-1], product.columns[-1]), strict=True):
        buffer = trace.buffers[read.buffer]
        slopes = {read.address.slope(axis) for axis in (own, product.reduced[0].name)}
        is_any_size = all(extent.symbols for extent in buffer.shape[-2:] + buffer.strides[-2:])
        if slopes != set(buffer.strides[-2:]) or not is_any_size or (read.load and read.load.args):
            return []
        names.append(read.buffer)
    return names if names[0] != names[1] else []
