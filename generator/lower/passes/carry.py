"""Keeps the states of scans in variables, which the loops over their axis carry from step to step.

    for t in 0..n:                                           var level' = 0.0
      dst[t] = step(level = 0.9 * level + src[t] ...)  =>    for t in 0..n:
                                                               level' = 0.9 * level' + src[t]
                                                               dst[t] = level'

Where the axis runs along the lanes, a vector is combined with itself, shifted by one lane, then by two, and
so on. That takes a step whose grouping is free, which the operation "running" stands for.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Node, find, operation_bits
from acl_gen.dsl.spans import span

from ..ir.program import LoopProgram, Namespace, stem_of, values_of, with_bodies, with_values
from ..ir.program import statements as every_statement
from ..ir.statements import KEPT_STATES, Assign, Body, Declare, For, Nest, Statement, Write
from ..ir.values import (
    CARRIED,
    converted,
    lane_of,
    lanewise,
    narrowest_for,
    rewritten,
    shuffle,
    splat,
    variable,
    with_args,
)

_CARRIED = operation_bits(*CARRIED, "before")


def carry(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)

    def carried_nest(nest: Nest) -> Body:
        if not nest.schedule.serial:
            return (nest,)
        return (replace(nest, body=_Carrier(program, nest, names).block(nest.body)),)

    return program.replace_nests(carried_nest)


def _live_states(scans: Sequence[Node]) -> tuple[set[str], set[str]]:
    """The states that a result depends on, and those of them that a later step reads."""
    needed = {node.attr.states[node.attr.component] for node in scans}
    steps = [pair for node in scans for pair in zip(node.attr.states[::-1], node.args[::-1], strict=False)]
    while True:
        read = {name for state, step in steps if state in needed for name in step.free}
        if needed >= (found := read & {state for state, _ in steps}):
            return needed, found
        needed |= found


def _without_unused(statements: Sequence[Statement], after: Body) -> Body:
    """A state that only the last turn stores is of no use in the others, unless a step reads it."""
    for statement in reversed(statements):
        if not isinstance(statement, Declare) or any(
            statement.name in each.free for each in values_of(after)
        ):
            after = (statement, *after)
    return after


class _Carrier:
    """The scanned axis has the innermost loops, so its states start in the block that holds those."""

    def __init__(self, program: LoopProgram, nest: Nest, names: Namespace) -> None:
        self._program, self._nest, self._names = program, nest, names
        self._axis = nest.schedule.serial[-1]
        self._is_in_row = self._axis == nest.schedule.vector
        self._variables: dict[Hashable, Node] = {}
        self._needed, self._read = _live_states(find(values_of(every_statement(nest.body)), *CARRIED))

    def block(self, body: Body) -> Body:
        outer, self._variables = self._variables, {}
        result: list[Statement] = []
        for is_write, run in groupby(body, lambda statement: isinstance(statement, Write)):
            for statements in [tuple(run)] if is_write else [(each,) for each in run]:
                first = statements[0]
                if isinstance(first, For) and first.axis == self._axis:
                    result += self._declarations(first.body)
                    result.append(replace(first, body=self._stepped(first.body)))
                elif is_write:
                    result += [*self._declarations(statements), *self._stepped(statements)]
                else:
                    result.append(with_bodies(first, self.block))
        self._variables = outer
        return tuple(result)

    def _key(self, node: Node, state: str) -> Hashable:
        return state, node.attr.place, 1 if self._is_in_row else node.lanes

    def _declarations(self, body: Body) -> list[Statement]:
        """A state that no step reads needs no variable."""
        declarations: list[Statement] = []
        for node in find(values_of(body), *CARRIED):
            for state, first in zip(node.attr.states, node.args, strict=False):
                key = self._key(node, state)
                if key not in self._variables and (node.op == "running" or state in self._read):
                    first = lane_of(first, 0) if self._is_in_row else first
                    name = self._names.fresh(state)
                    self._variables[key] = variable(name, first)
                    declarations.append(Declare(name, first, self._hint(node, state)))
        return declarations

    def _hint(self, node: Node, state: str) -> str:
        own = node.attr._replace(component=node.attr.states.index(state))
        steps = node.args[len(own.states) :]
        candidates = (Node(node.op, node.dtype, node.args, own, node.lanes), steps[own.component])
        return next(
            (self._program.names[each] for each in candidates if each in self._program.names), stem_of(state)
        )

    def _stepped(self, body: Body) -> Body:
        """The statements of one turn of the loop, after those that advance the states."""
        writes = [each for each in body if isinstance(each, Write)]
        advancing: list[Statement] = []
        done: dict[Node, Node] = {}
        afters: dict[Hashable, list[Node]] = {}
        for node in sorted(find(values_of(writes), *CARRIED), key=lambda node: node.attr.time.offset):
            key = node.args, node.attr._replace(component=0)
            if key not in afters:
                steps = self._with_variables([*node.args[len(node.attr.states) :]], done)
                afters[key] = self._advance(node, steps, advancing)
            done[node] = afters[key][node.attr.component]
        plain = [
            replace(write, stores=tuple(store for store in write.stores if store.buffer != KEPT_STATES))
            for write in writes
        ]
        roots = values_of(plain)
        new = dict(zip(roots, self._with_variables(roots, done), strict=True))
        others = (each for each in body if not isinstance(each, Write))
        stored = with_values(tuple(write for write in plain if write.stores), new)
        return (*others, *_without_unused(advancing, stored))

    def _with_variables(self, roots: list[Node], done: dict[Node, Node]) -> list[Node]:
        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op == "before":
                # Without a variable it is part of a step that nothing needs.
                return self._variables.get(self._key(node, node.attr.states[0]), node)
            return with_args(node, tuple(done.get(arg, arg) for arg in args))

        def is_open(node: Node) -> bool:
            return node.inside & _CARRIED != 0 and node not in done

        new = rewritten(roots, is_open, rule, self._program.names) | done
        return [new.get(root, root) for root in roots]

    def _advance(self, node: Node, steps: list[Node], statements: list[Statement]) -> list[Node]:
        """Gives the value of each state after the step, in a variable that no later step changes."""
        states = [self._variables.get(self._key(node, state)) for state in node.attr.states]
        if node.op == "running":
            (total,), (term,) = states, steps
            assert total
            if term.lanes > total.lanes:
                return [self._along_lanes(node, total, term, statements)]
            steps = [lanewise(node.attr.kind, total, term)]
        afters = [
            self._held(step, f"next_{self._hint(node, state)}", statements) if state in self._needed else step
            for step, state in zip(steps, node.attr.states, strict=True)
        ]
        statements += [
            Assign(state.attr.name, after) for state, after in zip(states, afters, strict=True) if state
        ]
        return afters

    def _held(self, value: Node, hint: str, statements: list[Statement]) -> Node:
        name = self._names.fresh("next")
        statements.append(Declare(name, value, hint))
        return variable(name, value)

    def _along_lanes(self, node: Node, total: Node, term: Node, statements: list[Statement]) -> Node:
        kind, low, high = node.attr.kind, *(span(term) if term.dtype.is_integer else (0, 0))
        narrow = (
            narrowest_for(min(low, 0) * term.lanes, high * term.lanes, term.dtype)
            if kind == "add"
            else term.dtype
        )
        prefix = _prefix(kind, term, narrow, self._program.target.vector_bytes // narrow.size)
        after = self._held(lanewise(kind, converted(prefix, term.dtype), total), "running", statements)
        # From the prefix, and not from the result, so that no step waits for the vectors of the one before.
        last = build.cast(lane_of(prefix, prefix.lanes - 1), term.dtype)
        statements.append(Assign(total.attr.name, build.make(kind, total, last)))
        return after


def _prefix(kind: str, terms: Node, dtype: DType, register: int) -> Node:
    """Each lane combined with all before it: first with those of one register's length, then by registers."""
    if (
        terms.op == "cast"
        and terms.args[0].dtype.is_integer
        and terms.args[0].dtype.bits < dtype.bits
        and kind == "add"
    ):
        terms = terms.args[0]  # a shift of narrow lanes moves more of them at once
    lanes, shift = terms.lanes, 1
    while shift < min(register, lanes):
        nothing = splat(build.identity(kind, terms.dtype), lanes)
        earlier = shuffle([nothing, terms], range(lanes - shift, 2 * lanes - shift))
        terms, shift = lanewise(kind, converted(terms, dtype), converted(earlier, dtype)), 2 * shift
    pieces: list[Node] = []
    for start in range(0, lanes, register):
        piece = shuffle([terms], range(start, min(start + register, lanes)))
        pieces.append(lanewise(kind, piece, shuffle(pieces[-1:], range(piece.lanes))) if pieces else piece)
    return shuffle(pieces, range(lanes))
