"""Reductions that a whole work group shares. Each member takes every so manyth term.

The operation "team" combines the members' values of args[0] with the primitive `attr`.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Axis, Node, walk
from acl_gen.dsl.poly import ZERO, Poly, ceil_div, poly
from acl_gen.dsl.trace import Trace

from ..lower.ir.program import stem_of
from . import costs
from .structure import DeviceStructure


def within_run(axis: str) -> str:
    return f"{stem_of(axis)}_in_run'"


def is_held(extent: Poly, size: int) -> bool:
    """Whether a team of this size keeps a whole row in registers."""
    return extent.value is not None and extent.value <= costs.MOST_HELD * size


def run_for(extent: Poly, run: int) -> int:
    return run if extent % run == 0 else 1


class TeamMember:
    """Rewrites a trace as one member computes it. The name of a shared axis then counts its own steps.

    With `in_runs`, a member takes neighbouring terms, which it can load as vectors, and `size` divides them.
    Without, it takes a `run` of so many in each step, along each axis that `run` divides.
    """

    def __init__(self, trace: Trace, number: Poly, size: int, in_runs: bool = False, run: int = 1) -> None:
        self._run = run
        self._trace, self._number, self._size, self._in_runs = trace, number, size, in_runs
        self._names = dict(trace.names)
        structure = DeviceStructure(trace)
        self._looped = {*structure.reduced, *structure.served_axes}

    def share(self, summed: Set[str], stored: Axis | None) -> Trace:
        """Without a `stored` axis to share out, the first member stores."""

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            return self._shared(build.rebuild(node, args), summed)

        trace = self._trace.with_roots(build.rewrite(self._trace.roots, rule, self._names))
        stores = []
        for store in trace.stores:
            if stored:
                store = store._replace(
                    position=(store.position[0].substitute({stored.name: self._position(stored)}),),
                    value=self._own(store.value, stored),
                    condition=self._own(store.condition, stored),
                )
            wanted = build.test(self._inside(stored) if stored else -self._number)
            stores.append(store._replace(condition=build.make("and", store.condition, wanted)))
        return replace(trace, stores=tuple(stores), names=self._names)

    def _position(self, axis: Axis) -> Poly:
        if self._in_runs:
            return self._number * (axis.extent // self._size) + poly(axis.name)
        run = run_for(axis.extent, self._run)
        return self._run_number(axis) * run + (poly(within_run(axis.name)) if run > 1 else ZERO)

    def _run_number(self, axis: Axis) -> Poly:
        return poly(axis.name) * self._size + self._number

    def _inside(self, axis: Axis) -> Poly:
        """All members take as many steps along a held row, so some must test the last."""
        runs = axis.extent // run_for(axis.extent, self._run)
        ragged = is_held(axis.extent, self._size) and runs % self._size != 0
        return runs - 1 - self._run_number(axis) if ragged else ZERO

    def _own(self, root: Node, axis: Axis) -> Node:
        """`root` at the member's position, reading nothing past the end."""
        done: dict[Node, Node] = {}
        for node in walk([root], lambda node: axis.name in node.free):
            args = tuple(done.get(arg, arg) for arg in node.args)
            moved = build.rebuild(
                node, args, lambda value: value.substitute({axis.name: self._position(axis)})
            )
            if moved.op == "load":
                access = moved.attr._replace(guards=(*moved.attr.guards, self._inside(axis)))
                moved = build.load(access, moved.dtype, *moved.args or [build.const(0, moved.dtype)])
            if node in self._names:
                self._names.setdefault(moved, self._names[node])
            done[node] = moved
        return done.get(root, root)

    def _shared(self, node: Node, summed: Set[str]) -> Node:
        # Members must pass barriers in step, so what is computed inside a loop is not shared.
        if node.op != "reduce" or node.free & self._looped:
            return node
        kind, axes, term = node.attr.kind, [], node
        while term.op == "reduce" and term.attr.kind == kind:
            axes.append(term.attr.axis)
            term = term.args[0]
        fitting = [axis for axis in axes if not self._in_runs or axis.extent % self._size == 0]
        wanted = [axis for axis in reversed(fitting) if axis.name in summed]
        axis = max(wanted, key=lambda axis: axis.extent.value or costs.UNKNOWN_ROW, default=None)
        if axis is None:
            return node
        inside = build.test(self._inside(axis))
        term = build.make("select", inside, self._own(term, axis), build.identity(kind, node.dtype))
        is_even = self._in_runs or is_held(axis.extent, self._size)
        run = run_for(axis.extent, self._run)
        runs = axis.extent // run if is_even else axis.extent // run - self._number
        axes[axes.index(axis)] = Axis(axis.name, ceil_div(runs, self._size))
        axes += [Axis(within_run(axis.name), poly(run))] if run > 1 else []
        total = reduce(lambda body, each: build.reduce(kind, each, body), reversed(axes), term)
        return Node("team", node.dtype, (total,), kind) if self._size > 1 else total
