"""A kernel's view of its operands: elements to read and write, extents, and quantization."""

from __future__ import annotations

import copy
from typing import Any, Literal, get_args

from . import build, writing
from .dtypes import DType, boolean, f32, s32, s64
from .errors import KernelError
from .formats import TensorView
from .graph import Access, Node
from .poly import Poly, apply, poly
from .recorder import note_origin, recorder
from .spans import span
from .trace import Buffer, Source
from .value import Operand, Value, as_node, from_index, index_of

BorderMode = Literal["constant", "edge", "reflect", "symmetric", "wrap", "checked"]


class Tensor:
    """An operand inside a kernel's body. Index it to read an element, and assign to write one."""

    def __init__(self, buffer: Buffer, labels: tuple[str, ...], scales_axis: int | None = None) -> None:
        self._buffer, self._labels, self._scales_axis = buffer, labels, scales_axis
        self._border: BorderMode | None = None
        self._fill: Operand | None = None

    @property
    def name(self) -> str:
        return self._buffer.name

    @property
    def dtype(self) -> DType:
        """The declared type. The elements of a quantized tensor are read as `dtype.storage`."""
        return self._buffer.dtype

    @property
    def axes(self) -> tuple[Value, ...]:
        """The declared axes, without those that "..." stands for."""
        return tuple(from_index(poly(name)) for name in self._buffer.axes[self._buffer.batch_rank :])

    @property
    def shape(self) -> tuple[Value, ...]:
        """The extents of `axes`."""
        return tuple(from_index(extent) for extent in self._extents()[self._buffer.batch_rank :])

    @property
    def valid(self) -> tuple[tuple[Value, Value], ...]:
        """The (start, end) of the valid region along each of `axes`."""
        if self._buffer.role == "output":
            raise KernelError(f"{self.name} is an output, so it has no valid region yet", "use its .shape")
        scope, region = recorder(), []
        for at in range(self._buffer.batch_rank, len(self._buffer.axes)):
            axis, path = self._buffer.axes[at], (at - len(self._buffer.axes),)
            start = poly(scope.symbol(f"{axis}_valid_start", Source("valid_start", self.name, path)))
            end = poly(scope.symbol(f"{axis}_valid_end", Source("valid_end", self.name, path)))
            for condition in (end - start, scope.extents[axis] - end):
                scope.require(build.test(condition), f"the valid region of {self.name} must lie inside it")
            region.append((from_index(start), from_index(end)))
        return tuple(region)

    @property
    def scale(self) -> Value:
        """The f32 scale of a quantized tensor."""
        self._need_quantized()
        return Value(recorder().scalar(f"{self.name}_scale", Source("scale", self.name), f32))

    @property
    def scales(self) -> Tensor:
        """The f32 scale of each entry of the axis that the operand names in `scales_along`."""
        self._need_quantized()
        if self._scales_axis is None:
            raise KernelError(f"{self.name} has one scale", "use .scale, or declare it with scales_along=")
        scope, axis = recorder(), self._buffer.axes[self._scales_axis]
        known = (buffer for buffer in scope.buffers.values() if buffer.scales_of == self.name)
        if (buffer := next(known, None)) is None:
            name = scope.unique(f"{self.name}_scales")
            stride = poly(scope.symbol(f"{name}_stride", Source("stride", name, (-1,))))
            buffer = scope.buffers[name] = Buffer(
                name, f32, "input", (), (stride,), axes=(axis,), constant=True, scales_of=self.name
            )
        return Tensor(buffer, (axis,))

    @property
    def zero_point(self) -> Value:
        """The s32 zero point of a quantized tensor."""
        self._need_quantized()
        if self.dtype.scheme == "symmetric":
            return Value(build.const(0, s32))
        source = Source("zero_point", self.name)
        return Value(recorder().scalar(f"{self.name}_zero_point", source, self.dtype.storage)).astype(s32)

    def _need_quantized(self) -> None:
        if not self.dtype.is_quantized:
            raise KernelError(f"{self.name} is {self.dtype}, not quantized", "test .dtype.is_quantized first")

    def _extents(self) -> list[Poly]:
        return [recorder().extents[name] for name in self._buffer.axes]

    def resize(self, **extents: Operand) -> None:
        """Define the extents of an output's own axes, by name, so that calls can infer its shape."""
        scope = recorder()
        for label, extent in extents.items():
            axis = dict(zip(self._labels, self._buffer.axes, strict=True)).get(label, "")
            old, new = str(scope.extents.get(axis)), index_of(extent)
            source = scope.sources.get(old)
            if source is None or source.kind != "extent" or scope.buffers[source.owner].role != "output":
                raise KernelError(
                    f"the extent of {label} cannot be set", "resize, once, an axis that only outputs have"
                )
            if new is None or new.symbols & {old, *scope.extents}:
                raise KernelError(f"{label} needs an extent", "compute it from extents and int parameters")
            del scope.sources[old]
            for each, known in scope.extents.items():
                if str(known) == old:
                    scope.extents[each] = new
            scope.require(build.test(new), f"the extent of {label}, {new}, must not be negative")

    def border(self, mode: BorderMode, value: Operand | None = None) -> Tensor:
        """This tensor, with a meaning for indices outside it. The modes are those of `numpy.pad`.

        "constant" gives `value`, by default real zero. "checked" refuses the calls that would read outside.
        """
        if mode not in get_args(BorderMode):
            raise KernelError(
                f"unknown border mode {mode!r}", f"use one of {', '.join(get_args(BorderMode))}"
            )
        if value is not None and mode != "constant":
            raise KernelError(f"the border mode {mode} takes no value", 'remove it, or use "constant"')
        bordered = copy.copy(self)
        bordered._border, bordered._fill = mode, value
        return bordered

    def view(self, element: Any) -> TensorView:
        """This tensor of integers with its bits read as another type, or as dsl.u4, dsl.s4 or dsl.bf16.

        As in numpy, the last axis gets longer or shorter. Of several in one element, the first lies lowest.
        """
        return TensorView(self, element)

    def _entries(self, key: Any) -> list[Any]:
        entries = list(key) if isinstance(key, tuple) else [key]
        batch = [from_index(poly(name)) for name in self._buffer.axes[: self._buffer.batch_rank]]
        if entries and entries[0] is Ellipsis:
            entries[:1] = (
                batch if len(entries) > 1 or len(batch) == len(self._labels) else [*batch, *self.axes]
            )
        if len(entries) != len(self._labels) or not all(
            index_of(entry) is not None or (isinstance(entry, Value) and entry.dtype.is_integer)
            for entry in entries
        ):
            named = (["..."] if batch else []) + list(self._labels[len(batch) :])
            has_float = any(isinstance(entry, Value) and entry.dtype.is_float for entry in entries)
            raise KernelError(
                f"{self.name} takes one integer index for each of its axes",
                "convert with .astype(dsl.s32)"
                if has_float
                else f"write {self.name}[{', '.join(named) or '...'}]",
            )
        return entries

    def __getitem__(self, key: Any) -> Value:
        if self._buffer.role == "input":
            return self._element(key)
        self._entries(key)
        try:
            if self._buffer.role == "inout":
                return self._element(key)
            problem = f"{self.name} is an output, so it cannot be read"
            fix = "keep the value in a variable, use dsl.sum to accumulate, or declare it dsl.InOut"
            error = KernelError(problem, fix)
        except KernelError as outside:
            error = outside
        element = self._target(key)
        if axis := writing.recurring_axis(self._buffer, self._stored(element)):
            error = KernelError(error.problem, writing.scan_advice(axis))
        recorder().doubtful_reads.setdefault(self._stored(element), error)
        return element

    def _stored(self, element: Value) -> Node:
        """Its load, without the widening of an f16."""
        return build.cast(element.node, self.dtype.storage)

    def _target(self, key: Any) -> Value:
        """The element that a scatter updates. Without a border mode, its guards say where there is none."""
        return (self if self._border else self.border("constant", 0))._element(key)

    def _element(self, key: Any) -> Value:
        scope, position, guards = recorder(), [], []
        computed: list[Node] = []
        for entry, label, extent in zip(self._entries(key), self._labels, self._extents(), strict=True):
            facts, index = scope.facts(), index_of(entry)
            if index is None:
                computed.append(
                    build.make("cast_sat", entry.node, dtype=s64) if entry.dtype.bits == 64 else entry.node
                )
                index = poly(f"@{len(computed)}")
                facts = facts.bounding(str(index), *span(computed[-1]))
            index = facts.simplify(index)
            doubts = [bound for bound in (index, extent - 1 - index) if not facts.holds(bound)]
            if doubts and self._border == "constant":
                guards += doubts
            elif doubts:
                index = self._brought_inside(index, label, extent)
            position.append(index)
        note_origin("load", self.name, tuple(position))
        fill = self._fill_value() if guards else None
        access = Access(self.name, tuple(position), tuple(guards))
        return Value(build.load(access, self.dtype.storage, fill, *computed), self.dtype.storage)

    def _fill_value(self) -> Node:
        fill = self._fill
        if fill is None:
            fill = self.zero_point.astype(self.dtype) if self.dtype.is_quantized else 0
        return build.cast(as_node(fill, self.dtype), self.dtype.storage)

    def _check_inside(self, index: Poly, label: str, extent: Poly) -> None:
        facts = recorder().facts()
        if not (facts.holds(index := facts.simplify(index)) and facts.holds(extent - 1 - index)):
            self._brought_inside(index, label, extent)

    def _brought_inside(self, index: Poly, label: str, extent: Poly) -> Poly:
        scope = recorder()
        if scope.defer(index, lambda placed: self._check_inside(placed, label, extent)):
            return index if self._border in (None, "checked") else apply(str(self._border), index, extent)
        idle = build.FALSE
        walked = [scope.extents[a] for a in sorted(scope.window_axes | index.symbols & scope.extents.keys())]
        for length in dict.fromkeys(walked):
            idle = build.make("or", idle, build.test(-length))
        if self._border not in (None, "checked"):
            condition = build.TRUE if extent in walked else build.make("or", build.test(extent - 1), idle)
            scope.require(condition, f"axis {label} of {self.name} is empty, so it has no border values")
            return apply(str(self._border), index, extent)
        if self._border is None and (index.value or 0) < 0:
            raise KernelError(
                f"the index {index} lies before the start of axis {label} of {self.name}",
                f"count from the end with the extent, as in {self.name}.shape[-1] - {-index.offset}",
            )
        is_computed = any(name.startswith("@") for name in index.symbols)
        if self._border is None or is_computed or (extremes := scope.extremes(index)) is None:
            raise KernelError(
                f"{'a computed index' if is_computed else f'the index {index}'} can leave axis {label} "
                f"of {self.name}, which runs from 0 to {extent - 1}",
                f'say what lies outside, as in {self.name}.border("edge")[...] or .border("constant", 0), '
                "or state what keeps it inside with resize() or dsl.require()",
            )
        inside = build.make("and", build.test(extremes[0]), build.test(extent - 1 - extremes[1]))
        scope.require(build.make("or", inside, idle), f"the index {index} leaves axis {label} of {self.name}")
        return index

    def __setitem__(self, key: Any, value: Operand) -> None:
        self._store(key, value, build.TRUE)

    def update(self, key: Any, value: Operand, where: Value) -> None:
        """Write an element only where the condition holds: of a dsl.InOut, or at a computed index."""
        self._store(key, value, as_node(where, boolean))

    def _store(self, key: Any, value: Operand, condition: Node) -> None:
        if recorder().open_stages or recorder().open_states:
            raise KernelError(
                f"{self.name} is written inside a stage or the step of a scan",
                "return the value, and assign it in the kernel's body",
            )
        if self._buffer.role == "input":
            raise KernelError(f"{self.name} is an input, so it cannot be written", "declare it dsl.Output")
        position, kinds = [], recorder().numbered_axes
        for entry, axis, extent in zip(self._entries(key), self._buffer.axes, self._extents(), strict=True):
            index = index_of(entry)
            numbered = index is not None and extent.value and index.value in range(extent.value)
            if index is not None and (numbered or index == poly(axis)):
                position.append(index)
            elif axis in kinds and kinds.get(str(index)) == kinds[axis]:  # another operand's same number
                position.append(poly(axis))
        recorder().note_names()
        node = build.cast(as_node(value, self.dtype), self.dtype.storage)
        if len(position) == len(self._labels):
            writing.store(self._buffer, position, node, condition)
        else:
            writing.scatter(self._buffer, self._stored(self._target(key)), node, condition)
