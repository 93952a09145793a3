"""Expressions that differ only in where they read, as one expression of those places."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Names, Node, find, operation_bits
from acl_gen.dsl.poly import BORDER_OPS, Apply, Poly, apply, poly
from acl_gen.dsl.trace import Buffer

_MAX_DEPTH = 48  # of an expression that is compared
_LOAD = operation_bits("load")


def _parts(root: Node) -> list[Node]:
    """The nodes that have a load below them or are one. The fill of a load is no part of its shape."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found and node.inside & _LOAD:
            for arg in node.args[1:] if node.op == "load" else node.args:
                visit(arg)
            found[node] = None

    visit(root)
    return [*found]


@lru_cache(maxsize=4096)
def shape_of(root: Node) -> Hashable | None:
    """Equal for expressions that are alike. None for one that is not compared."""
    if root.depth > _MAX_DEPTH or not root.inside & _LOAD or find([root], "table", "accumulate"):
        return None
    places = {node: at for at, node in enumerate(_parts(root))}
    shapes = []
    for node in places:
        attr, args = (node.attr.buffer, node.args[1:]) if node.op == "load" else (node.attr, node.args)
        shapes.append((node.op, node.dtype, attr, tuple(places.get(arg, arg) for arg in args)))
    return tuple(shapes)


class _Border(NamedTuple):
    """What one load does outside its tensor: for each axis a mode, "constant" or nothing."""

    modes: tuple[str, ...]
    fill: Node | None


@dataclass(frozen=True)
class Template:
    """`places` has for each expression the indices of all its loads, before any border mode."""

    first: Node
    borders: Mapping[Node, _Border]  # by the loads of the first
    buffers: Mapping[str, Buffer]
    places: Sequence[Sequence[Poly]]

    @classmethod
    def of(cls, alike: Sequence[Node], buffers: Mapping[str, Buffer]) -> Template | None:
        """An index that is proved inside has lost its border, so the template has the borders of them all."""
        reads = [[part for part in _parts(each) if part.op == "load"] for each in alike]
        borders = {}
        for versions in zip(*reads, strict=True):
            if (border := _common_border(versions, buffers[versions[0].attr.buffer].shape)) is None:
                return None
            borders[versions[0]] = border
        places = [
            [index for load in own for _, index in _indices(load, buffers[load.attr.buffer].shape)]
            for own in reads
        ]
        return cls(alike[0], borders, buffers, places)

    def at(self, place: Sequence[Poly], names: Names) -> Node:
        """The expression that reads at this place. Its values get the names that those of the first have."""
        indices, done = iter(place), dict[Node, Node]()
        for node in _parts(self.first):
            args = tuple(done.get(arg, arg) for arg in node.args)
            if node.op != "load":
                done[node] = build.rebuild(node, args)
                continue
            (modes, fill), position, guards = self.borders[node], [], list[Poly]()
            for mode, extent in zip(modes, self.buffers[node.attr.buffer].shape, strict=True):
                index = next(indices)
                position.append(apply(mode, index, extent) if mode in BORDER_OPS else index)
                guards += [index, extent - 1 - index] if mode == "constant" else []
            access = Access(node.attr.buffer, tuple(position), tuple(guards))
            done[node] = build.load(access, node.dtype, fill, *args[1:])
        for node, new in done.items():
            if node in names:
                names.setdefault(new, names[node])
        return done[self.first]


def _indices(load: Node, shape: Sequence[Poly]) -> list[tuple[str, Poly]]:
    """For each axis, its border mode if it has one, and the index before that."""
    found = []
    for index, extent in zip(load.attr.position, shape, strict=True):
        atom = next(index.atoms(), "")
        if (
            isinstance(atom, Apply)
            and atom.op in BORDER_OPS
            and index == poly(atom)
            and atom.args[1] == extent
        ):
            found.append((atom.op, atom.args[0]))
        else:
            is_guarded = index in load.attr.guards or extent - 1 - index in load.attr.guards
            found.append(("constant" if is_guarded else "", index))
    return found


def _common_border(loads: Sequence[Node], shape: Sequence[Poly]) -> _Border | None:
    modes: list[set[str]] = [set() for _ in shape]
    for load in loads:
        own = _indices(load, shape)
        usual = {
            side
            for (_, index), extent in zip(own, shape, strict=True)
            for side in (index, extent - 1 - index)
        }
        if not usual.issuperset(load.attr.guards):
            return None
        for known, (mode, _) in zip(modes, own, strict=True):
            known |= {mode} - {""}
    fills = {load.args[0] for load in loads if load.attr.guards}
    if len(fills) > 1 or any(len(known) > 1 for known in modes):
        return None
    return _Border(tuple(min(known, default="") for known in modes), next(iter(fills), None))
