"""Moves all that depends on constants alone out of a kernel, into arrays laid out as the loops read them.

src[w] * sqrt(gain[w])    =>    src[w] * packed_gain[w], which holds the roots
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array, boolean, u8
from acl_gen.dsl.graph import Access, Axis, Node, operation_bits, walk
from acl_gen.dsl.poly import ONE, Poly, ceil_div, least, poly
from acl_gen.dsl.sizes import is_size_symbol
from acl_gen.dsl.trace import Buffer, Store, Trace

from ..addresses import address_of, dense_strides_of, loads, made_up, recombine
from ..canonical.known import constant_arrays
from ..ir.values import CARRIED
from ..packed import Packed
from ..recursion import Recursion
from ..target import Target
from .tables import within
from .weights import STORED

_CARRIED = operation_bits(*CARRIED, "before")
_MOST_GROWTH = 4  # of a constant inside a sum, where packing spares work in every term


class Packer:
    """Values that vary along the vector axis are stored as [block][other axes][lane], in whole blocks."""

    def __init__(
        self,
        trace: Trace,
        vector: str | None,
        lanes: int,
        target: Target,
        constants: Mapping[str, Array] | None,
        arrays: dict[object, Packed],
    ) -> None:
        """`arrays` has those of the kernel's other versions, to share, and takes the new ones."""
        self._source, self._vector, self._lanes, self._target = trace, vector, lanes, target
        self._arrays = constant_arrays(trace, constants)
        self._constant = frozenset(name for name, buffer in trace.buffers.items() if buffer.constant)
        self._varying = trace.buffers.keys() - self._constant
        self._window = {axis.name for axis in trace.axes}
        self._names = dict(trace.names)
        self._recursion, self._packed = Recursion(), arrays
        self._blocked: set[str] = set()

    def run(self) -> tuple[Trace, tuple[Packed, ...], frozenset[str]]:
        """The kernel that is left, the arrays that it reads, and the names of those that are in blocks."""
        trace = self._source.with_roots([self._visit(root, self._source.axes) for root in self._source.roots])
        used = {load.attr.buffer for load in loads(trace.roots)}
        packed = tuple(array for array in self._packed.values() if array.name in used)
        buffers = {name: buffer for name, buffer in trace.buffers.items() if not buffer.constant}
        buffers |= {array.name: _buffer_of(array) for array in packed}
        return replace(trace, buffers=buffers, names=self._names), packed, frozenset(self._blocked & used)

    def _visit(self, node: Node, axes: tuple[Axis, ...], negated: bool = False) -> Node:
        result = self._recursion.call(self._replace, node, axes, negated, key=(node, negated))
        if node in self._names:
            self._names.setdefault(result, self._names[node])
        return result

    def _replace(self, node: Node, axes: tuple[Axis, ...], negated: bool) -> Node:
        if node.op == "stored":
            return self._visit(node.args[0], axes)
        widens = node.op == "cast" and node.dtype.is_integer and node.args[0].dtype.bits < node.dtype.bits
        if not widens and node.op != "within" and self._is_packable(node, axes):
            if negated:
                return build.make("neg", self._pack(build.make("neg", node), axes, "shifts"))
            return self._pack(node, axes, self._names.get(node))
        if node.op == "table":
            key, entry = node.args
            table = self._array(entry, [node.attr], self._names.get(node, "entries") + "_table")
            key = within(self._visit(key, axes), 0, u8.max, node.dtype, self._target)
            return build.load(Access(table.name, (poly("@1"),)), node.dtype, None, key)
        inner = (*axes, node.attr.axis) if node.op == "reduce" else axes
        shifts = node.op in ("shr", "shr_round") and self._target.shifts_left_only
        args = tuple([self._visit(arg, inner, shifts and at == 1) for at, arg in enumerate(node.args)])
        if node.op == "load" and node.attr.buffer in self._constant:
            return self._from_copy(node, args)
        return build.rebuild(node, args)

    def _is_packable(self, node: Node, axes: tuple[Axis, ...]) -> bool:
        """Whether `node` is constant, and its array would be little larger than the constants it reads."""
        if node.free.isdisjoint(self._constant) or node.free & self._varying or node.dtype == boolean:
            return False
        names = {axis.name for axis in axes}
        if node.inside & STORED:
            return False
        if node.inside & _CARRIED or not node.free <= {*names, *self._source.sources, *self._constant}:
            return False  # it depends on a state, or on where the window starts
        extents = {symbol for axis in axes if axis.name in node.free for symbol in axis.extent.symbols}
        if any(map(is_size_symbol, node.free | extents)):
            return False  # one array has to serve every size
        node, _ = self._by_phase(node)
        reads = [load for load in loads([node]) if load.attr.buffer in self._constant]
        for load in reads:
            mixed = (part.symbols & names for part in load.attr.position + load.attr.guards)
            if len(load.args) > 1 or any(len(used) > 1 and used & self._window for used in mixed):
                return False
        if any(node.free & self._window <= load.free for load in reads):
            return True
        is_summed = not node.free.isdisjoint(names - self._window)
        return is_summed and _grows_little(node, reads, axes)

    def _by_phase(self, node: Node) -> tuple[Node, dict[Axis, Poly]]:
        """Make an axis of each remainder of a window axis, since it takes few values."""
        phases: dict[str, Axis] = {}
        for load in loads([node]):
            for atom in (atom for part in load.attr.position for atom in part.applications()):
                used = atom.args[0].symbols - self._source.sources.keys()
                if atom.op == "mod" and used and used <= self._window - {self._vector}:
                    phases.setdefault(atom, made_up(f"phase{len(phases)}", atom.args[1]))

        def move(value: Poly) -> Poly:
            return value.map_atoms(lambda atom: poly(phases[atom].name) if atom in phases else None)

        if not phases:
            return node, {}
        (moved,) = build.rewrite([node], lambda inner, args: build.rebuild(inner, args, move))
        if any(poly(atom).symbols & self._window & moved.free for atom in phases):
            return node, {}  # the axis stays, so its remainders would only repeat the array
        return moved, {axis: poly(atom) for atom, axis in phases.items()}

    def _pack(self, node: Node, axes: tuple[Axis, ...], name: str | None) -> Node:
        name = name or next(load.attr.buffer for load in loads([node])[::-1] if load.free & self._constant)
        node, phases = self._by_phase(node)
        layout = phases | {axis: poly(axis.name) for axis in axes if axis.name in node.free}
        vector = next((axis for axis in layout if axis.name == self._vector), None)
        if vector:
            position = layout.pop(vector)
            block = made_up(f"{vector.name}_block", ceil_div(vector.extent, self._lanes))
            lane = made_up(f"{vector.name}_lane", poly(self._lanes))
            # Lanes past the end repeat the last value, so that equal values stay equal.
            inside = poly(block.name) * self._lanes + poly(lane.name)
            inside = inside if vector.extent % self._lanes == 0 else least(inside, vector.extent - 1)
            node = build.substitute(node, {vector.name: inside})
            blocks = {block: position // self._lanes}
            layout = layout | blocks if self._target.packs_rows else blocks | layout
            layout[lane] = position % self._lanes
        array = self._array(node, list(layout), f"packed_{name}")
        if array.data is not None and array.is_one_value:
            return build.const(array.data[0], node.dtype)
        self._blocked |= {array.name} if vector else set()
        address = address_of(layout.values(), _strides(list(layout)))
        return build.load(Access(array.name, (recombine(address),)), node.dtype)

    def _from_copy(self, load: Node, args: tuple[Node, ...]) -> Node:
        """Read a constant from a dense copy, where no better layout follows from the access."""
        buffer = self._source.buffers[load.attr.buffer]
        axes = [made_up(f"{buffer.name}_axis{at}", extent) for at, extent in enumerate(buffer.shape)]
        element = build.load(Access(buffer.name, tuple(poly(axis.name) for axis in axes)), load.dtype)
        array = self._array(element, axes, f"packed_{buffer.name}")
        address = address_of(load.attr.position, _strides(axes))
        return build.load(Access(array.name, (address,), load.attr.guards), load.dtype, *args)

    def _array(self, value: Node, axes: list[Axis], name: str) -> Packed:
        (value,) = build.rewrite([value], _without_table)
        key = (value, *axes)
        if key not in self._packed:
            taken = {*self._source.buffers, *self._source.sources, *(a.name for a in self._packed.values())}
            name = next(
                n for n in (name, *(f"{name}{at}" for at in range(2, len(taken) + 3))) if n not in taken
            )
            shape = tuple(axis.extent for axis in axes)
            buffers = {
                n: replace(b, constant=False) for n, b in self._source.buffers.items() if n in value.free
            }
            trace = Trace(
                name,
                buffers | {name: Buffer(name, value.dtype, "output", shape, _strides(axes))},
                tuple(axes),
                (Store(name, tuple(poly(axis.name) for axis in axes), value),),
                self._source.sources,
                self._source.requirements,
                self._source.names,
            )
            array = Packed(name, value.dtype, math.prod(shape, start=ONE), trace)
            known = self._arrays is not None and buffers.keys() <= self._arrays.keys()
            self._packed[key] = replace(array, data=array.compute(self._arrays or {})) if known else array
        return self._packed[key]


def _buffer_of(array: Packed) -> Buffer:
    """Words whose bytes are those of a symmetric constant, or zeros, are symmetric too."""
    value, sources = array.trace.stores[0].value, array.trace.buffers
    parts = walk([value], lambda node: node.dtype != boolean)
    is_symmetric = all(
        sources[node.attr.buffer].is_symmetric
        if node.op == "load"
        else node.op in ("join", "select") or node.value == 0
        for node in parts
    )
    return Buffer(
        array.name, array.dtype, "input", (array.size,), (ONE,), constant=True, is_symmetric=is_symmetric
    )


def _grows_little(node: Node, reads: list[Node], axes: tuple[Axis, ...]) -> bool:
    """Whether `node` mixes a few slices of a constant into not many more, along short axes that they lack."""
    lacking = Counter(
        tuple(axis.extent.value for axis in axes if axis.name in node.free - load.free) for load in reads
    )
    return any(
        all(extents) and math.prod(filter(None, extents)) <= _MOST_GROWTH * slices
        for extents, slices in lacking.items()
    )


def _without_table(node: Node, args: tuple[Node, ...]) -> Node:
    """A rule that computes a table's entry where it is looked up."""
    if node.op != "table":
        return args[0] if node.op == "within" else build.rebuild(node, args)

    def at_key(inner: Node, parts: tuple[Node, ...]) -> Node:
        is_key = inner.op == "index" and node.attr.name in inner.free
        return build.cast(args[0], inner.dtype) if is_key else build.rebuild(inner, parts)

    return build.rewrite(args[1:], at_key)[0]


def _strides(axes: list[Axis]) -> tuple[Poly, ...]:
    return dense_strides_of([axis.extent for axis in axes])
