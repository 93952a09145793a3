"""Unrolls the loops of reductions: short ones whole, and others by as many terms as one load can serve.

for k in 0..n (terms):                          counter k = 0
  sum' = fma(splat(x[k]), w[4 * k : 4], sum')   for k in ..n - 3 step 4:
                                           =>     sum' = fma(splat(x[k]), w[4 * k : 4], sum')
                                                  ... and so for k + 1, k + 2 and k + 3
                                                for k in ..n:
                                                  sum' = fma(splat(x[k]), w[4 * k : 4], sum')
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl.graph import Names, Node, find
from acl_gen.dsl.poly import ZERO, Poly, poly

from ..addresses import loads
from ..ir.program import LoopProgram, Namespace, joined, statements, stem_of, values_of, with_bodies
from ..ir.statements import Assign, Body, Declare, For, Let, Nest, Statement
from ..ir.values import moved
from .share_loads import shared_factors

_UNKNOWN_TERMS = 1000  # taken for a loop whose length is not known


def unroll_terms(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)
    return program.replace_nests(
        lambda nest: (replace(nest, body=_Unroller(program, nest, names).block(nest.body)),)
    )


class _Unroller:
    def __init__(self, program: LoopProgram, nest: Nest, names: Namespace) -> None:
        self._program, self._budget, self._names = program, nest.schedule.unroll_budget, names
        self._fewest_terms, self._most_terms = (
            nest.schedule.fewest_terms_at_once,
            nest.schedule.most_terms_at_once,
        )

    def block(self, body: Body) -> Body:
        return joined(
            self._loop(each)
            if isinstance(each, For) and each.kind == "terms"
            else (with_bodies(each, self.block),)
            for each in body
        )

    def _loop(self, loop: For) -> Body:
        start, end, group = loop.start, loop.end, self._group(loop)
        group = min(group, self._most_terms or group)
        assert start is not None
        count = (end - start).value
        if count is not None and not any(isinstance(statement, For) for statement in loop.body):
            group = max(group, self._fewest_terms)
        if count is not None and (count < 2 * group or count * self._cost(loop.body) <= self._budget):
            return self._copies(loop, start, count)
        if group == 1:
            return (replace(loop, body=self.block(loop.body), kind="serial"),)
        if count is None:
            name = self._names.fresh(loop.name)
            grouped = For(name, None, end - group + 1, self._copies(loop, poly(name), group), poly(group))
            return (
                Let(name, start, mutable=True),
                grouped,
                For(name, None, end, self._copies(loop, poly(name), 1)),
            )
        # Counting whole groups shows which addresses are aligned.
        name, rest = self._names.fresh(f"{stem_of(loop.name)}_group"), count % group
        grouped = For(name, ZERO, poly(count // group), self._copies(loop, start + poly(name) * group, group))
        return (grouped, *self._copies(loop, end - rest, rest))

    def _cost(self, body: Body) -> int:
        """How many registers one term updates."""
        cost = 0
        for statement in body:
            if isinstance(statement, Assign):
                value = statement.value
                cost += math.ceil(value.lanes * value.dtype.size / self._program.target.vector_bytes)
            elif isinstance(statement, For) and statement.start is not None:
                count = (statement.end - statement.start).value
                cost += (_UNKNOWN_TERMS if count is None else count) * self._cost(statement.body)
        return max(cost, 1)

    def _group(self, loop: For) -> int:
        """How many terms' worth of a factor that all lanes share, or of each lane's own, one vector holds."""
        if any(isinstance(statement, For) for statement in loop.body):
            return 1
        roots, target = values_of(loop.body), self._program.target
        for factor in shared_factors(roots):
            reads = [load for load in loads([factor]) if loop.name in load.free]
            if reads and all(self._advances_by(load, loop.name, factor.dtype.size) for load in reads):
                return target.vector_bytes // factor.dtype.size
        for gather in find(roots, "gather") if target.packs_lanes else ():
            if gather.attr.address.slope(loop.name) == 1 and len(gather.args) < 2:
                return target.vector_bytes // gather.dtype.size
        return 1

    def _advances_by(self, load: Node, name: str, factor_bytes: int) -> bool:
        """Whether the load of the next term lies right after this one's, or after its factor's bytes."""
        position, guards = load.attr.position, load.attr.guards
        if (
            len(position) > 1
            or any(name in each.symbols for each in guards)
            or any(name in a.free for a in load.args)
        ):
            return False
        slope = position[0].slope(name)
        element = self._program.buffers[load.attr.buffer].dtype.size
        return slope is not None and slope * element in (load.dtype.size, factor_bytes)

    def _copies(self, loop: For, first: Poly, count: int) -> Body:
        local = [each.name for each in statements(loop.body) if isinstance(each, Let | Declare)]
        copies = []
        for offset in range(count):
            values = {name: poly(self._names.fresh(name)) for name in local}
            copies.append(
                self.block(_moved_body(loop.body, values | {loop.name: first + offset}, self._program.names))
            )
        return joined(copies)


def _moved_body(body: Body, values: Mapping[str, Poly], names: Names) -> Body:
    """The body of a reduction's loop, with other values or names for some symbols and variables."""
    new = moved(values_of(body), values, names)
    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, For):
            assert statement.start is not None
            start, end = statement.start.substitute(values), statement.end.substitute(values)
            result.append(
                replace(statement, start=start, end=end, body=_moved_body(statement.body, values, names))
            )
        elif isinstance(statement, Let):
            bound = statement.value.substitute(values)
            if bound.symbols:
                result.append(Let(str(values[statement.name]), bound))
            else:
                values = {**values, statement.name: bound}
        else:
            assert isinstance(statement, Declare | Assign)
            name, value = (
                str(values.get(statement.name, statement.name)),
                new.get(statement.value, statement.value),
            )
            result.append(
                Assign(name, value) if isinstance(statement, Assign) else Declare(name, value, statement.hint)
            )
    return tuple(result)
