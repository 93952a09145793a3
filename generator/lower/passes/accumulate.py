"""Turns reductions into loops over accumulators, each in the outermost block where it can be computed.

    for w in 0..n:                                 var highest' = -inf
      dst[w] = src[w] - max(src[k] for k ...)  =>  for k in 0..n (terms):
                                                     highest' = max(highest', src[k])
                                                   for w in 0..n:
                                                     dst[w] = src[w] - highest'

Reductions over one range that do not need each other share a loop, as the points of a tile do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f16, f32, s32
from acl_gen.dsl.graph import Node, operation_bits
from acl_gen.dsl.poly import Poly, poly

from ..ir.program import LoopProgram, Namespace, counters_of, stem_of, values_of, with_bodies, with_values
from ..ir.statements import Assign, Body, Declare, For, If, Let, Nest, Reread, Statement, Write
from ..ir.values import DOTS, IN_ORDER, Variable, is_number, moved, rewritten, splat, variable, with_args
from ..target import Target

_REDUCTIONS = ("terms", "accumulate", "team")
_REDUCTION_BITS = operation_bits(*_REDUCTIONS)
_HINTS = {"add": "sum", IN_ORDER: "sum", "mul": "product", "min": "lowest", "max": "highest"}


def accumulate(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)
    return program.replace_nests(lambda nest: (_Accumulator(program, nest, names).lowered(),))


@dataclass
class _OpenBlock:
    """A block that is being rebuilt. What is added to an outer one lands before the loop that is open."""

    defines: set[str]
    sealed: bool = False
    body: list[Statement] = field(default_factory=list)
    results: dict[Node, Node] = field(default_factory=dict)  # the variable of each reduction
    bounds: dict[Poly, Poly] = field(default_factory=dict)  # the symbol of each bound of a loop

    def changes(self, names: Set[str]) -> None:
        """From here on these variables or buffers have other values."""
        self.defines |= names
        self.results = {node: result for node, result in self.results.items() if node.free.isdisjoint(names)}


@dataclass(frozen=True)
class _Update:
    """`term` is to be combined onto the variable `total`.

    With `nested`, it may be a reduction of that kind.
    """

    kind: str
    total: Node
    term: Node
    nested: bool = True

    @property
    def is_loop(self) -> bool:
        return self.nested and self.term.op == "terms" and self.term.attr.kind == self.kind

    def pieces(self) -> list[_Update]:
        """An exact sum of other sums goes on in the same accumulator."""
        term = self.term
        is_exact_sum = self.nested and term.op == self.kind == "add" and term.dtype.is_integer
        if is_exact_sum and any(arg.op in ("terms", "rows", "pair_sums", *DOTS) for arg in term.args):
            return [piece for arg in term.args for piece in replace(self, term=arg).pieces()]
        return [self]

    def inner(self, term: Node, name: str) -> _Update:
        """The update in the loop over `name`. A term that this loop does not change is computed before it."""
        return _Update(self.kind, self.total, term, nested=name in term.free)


def _has_reduction(node: Node) -> bool:
    return node.inside & _REDUCTION_BITS != 0


def _kind(reduction: Node) -> str:
    return str(reduction.attr if reduction.op == "team" else reduction.attr.kind)


def _parts(reduction: Node) -> tuple[Node, ...]:
    return (
        reduction.args[1:]
        if reduction.op == "accumulate"
        else (reduction,)
        if reduction.op == "terms"
        else ()
    )


def _outermost_reductions(roots: Iterable[Node], bound: frozenset[str] = frozenset()) -> list[Node]:
    """Those that depend on no symbol that is `bound`, nor on the axis of a reduction around them."""
    found: dict[Node, None] = {}
    pending, seen = [(root, bound) for root in roots][::-1], set()
    while pending:
        node, inside = entry = pending.pop()
        if entry in seen or not _has_reduction(node):
            continue
        seen.add(entry)
        if node.op in _REDUCTIONS and inside.isdisjoint(node.free):
            found[node] = None
        else:
            inside |= {node.attr.name} if node.op == "terms" else set()
            pending += [(arg, inside) for arg in reversed(node.args)]
    return [*found]


def _prerequisites(reduction: Node) -> list[Node]:
    """The reductions in one that are computed before its loop."""
    found = [] if reduction.op == "terms" else _outermost_reductions(reduction.args[:1])
    for part in _parts(reduction):
        for piece in _Update(_kind(reduction), part, part).pieces():
            bound = frozenset(piece.term.attr.binds if piece.is_loop else ())
            found += _outermost_reductions(piece.term.args if piece.is_loop else [piece.term], bound)
    return found


class _Accumulator:
    def __init__(self, program: LoopProgram, nest: Nest, names: Namespace) -> None:
        self._program, self._nest, self._names = program, nest, names
        self._open: list[_OpenBlock] = []

    def lowered(self) -> Nest:
        return replace(self._nest, body=self._block(self._nest.body, _OpenBlock(set(), sealed=True)))

    def _block(self, body: Body, scope: _OpenBlock) -> Body:
        self._open.append(scope)
        for is_write, run in groupby(body, lambda statement: isinstance(statement, Write)):
            statements = tuple(run)
            if not is_write:
                for statement in statements:
                    self._add(statement, scope)
            elif self._nest.schedule.one_by_one:
                for write in statements:
                    self._add_computed((write,))
            else:
                self._add_computed(statements)
        return tuple(self._open.pop().body)

    def _add(self, statement: Statement, scope: _OpenBlock) -> None:
        if isinstance(statement, For):
            assigned = {each.name for each in statement.body if isinstance(each, Assign)}
            inside = _OpenBlock({statement.name, *assigned})
            statement = replace(statement, body=self._block(statement.body, inside))
        elif isinstance(statement, Declare | Assign):
            self._add_computed((statement,))
            scope.changes({statement.name})
            return
        elif isinstance(statement, If):
            self._compute(_outermost_reductions(values_of([statement])))
            (statement,) = with_values((statement,), self._with_results(values_of([statement])))
            assert isinstance(statement, If)
            counters, sealed = counters_of(tuple(scope.body)), statement.sealed
            statement = with_bodies(
                statement, lambda body: self._block(body, _OpenBlock({*counters}, sealed))
            )
        elif isinstance(statement, Let):
            scope.defines.add(statement.name)
        elif isinstance(statement, Reread):
            scope.changes(statement.buffers)
        scope.body.append(statement)

    def _add_computed(self, statements: Body) -> None:
        """Add statements, after the loops of the reductions that they take."""
        roots = values_of(statements)
        self._compute(_outermost_reductions(roots))
        self._open[-1].body += with_values(statements, self._with_results(roots))

    def _result(self, reduction: Node) -> Node | None:
        for scope in reversed(self._open):
            if reduction in scope.results:
                return scope.results[reduction]
            if not scope.defines.isdisjoint(reduction.free):
                break
        return None

    def _with_results(self, roots: Sequence[Node]) -> dict[Node, Node]:
        known: dict[Node, Node] = {}

        def is_open(node: Node) -> bool:
            if node.op in _REDUCTIONS and (result := self._result(node)):
                known[node] = result
            return node not in known and _has_reduction(node)

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            return with_args(node, tuple(known.get(arg, arg) for arg in args))

        return rewritten(roots, is_open, rule, self._program.names) | known

    def _home(self, symbols: frozenset[str]) -> int:
        depth = len(self._open) - 1
        while not self._open[depth].sealed and self._open[depth].defines.isdisjoint(symbols):
            depth -= 1
        return depth

    @contextmanager
    def _at(self, depth: int) -> Iterator[_OpenBlock]:
        inner, self._open = self._open[depth + 1 :], self._open[: depth + 1]
        yield self._open[-1]
        self._open += inner

    def _compute(self, reductions: list[Node]) -> None:
        """In rounds, each of those that need only the earlier rounds."""
        rounds: dict[Node, int] = {}

        def round_of(reduction: Node) -> int:
            if reduction not in rounds:
                needed = [each for each in _prerequisites(reduction) if not self._result(each)]
                rounds[reduction] = 1 + max(map(round_of, needed), default=0)
            return rounds[reduction]

        for reduction in reductions:
            if not self._result(reduction):
                round_of(reduction)
        groups: dict[tuple[int, int], list[Node]] = {}
        for reduction, number in rounds.items():
            groups.setdefault((number, self._home(reduction.free)), []).append(reduction)
        for (_, depth), group in sorted(groups.items(), key=lambda item: item[0]):
            with self._at(depth) as scope:
                self._together(group, scope)

    def _together(self, reductions: list[Node], scope: _OpenBlock) -> None:
        starts = [self._start(reduction) for reduction in reductions]
        repeats, sequences, totals = Counter(starts), [], {}
        for reduction, start in zip(reductions, starts, strict=True):
            kind, names = _kind(reduction), self._program.names
            hint = next(
                (names[node] for node in (reduction, *_parts(reduction)) if node in names), _HINTS[kind]
            )
            name = self._names.fresh(_HINTS[kind])
            if (repeats[start] > 1 and self._is_packed(start)) or self._starts_each_block(start):
                # To load each starting value anew leaves the vector pipes free, where to copy it would not.
                start = Node("reload", start.dtype, (start,), Variable(name), start.lanes)
            scope.body.append(Declare(name, start, hint))
            scope.defines.add(name)
            totals[reduction] = variable(name, reduction)
            sequences.append([_Update(kind, totals[reduction], part) for part in _parts(reduction)])
        self._update(sequences)
        scope.results |= totals

    def _start(self, reduction: Node) -> Node:
        if reduction.op == "terms":
            return splat(build.identity(reduction.attr.kind, reduction.dtype), reduction.lanes)
        start = self._with_results(reduction.args[:1]).get(reduction.args[0], reduction.args[0])
        return start if reduction.op == "accumulate" else with_args(reduction, (start,))

    def _starts_each_block(self, value: Node) -> bool:
        """Whether it is a number from which a sum starts anew in each term of another."""
        is_vector = is_number(value) and value.lanes > 1 and value.dtype == s32
        return self._program.target.reloads and self._nest.schedule.terms_one_by_one and is_vector

    def _is_packed(self, value: Node) -> bool:
        """Whether a value is whole registers of a packed array, and so aligned."""
        target, size = self._program.target, value.dtype.size
        is_blocked = value.op == "load" and value.attr.buffer in self._program.blocked
        fills = all(
            lanes * size % target.vector_bytes == 0 for lanes in (value.lanes, self._nest.schedule.lanes)
        )
        return target.reloads and is_blocked and fills

    def _update(self, sequences: list[list[_Update]]) -> None:
        """Each sequence is that of one accumulator. Their first updates come first, then their second."""
        pieces = [[piece for update in sequence for piece in update.pieces()] for sequence in sequences]
        for updates in zip_longest(*pieces):
            loops: dict[tuple[str, Poly, Poly], list[_Update]] = {}
            steps = []
            for update in filter(None, updates):
                if update.is_loop:
                    loops.setdefault(update.term.attr[1:], []).append(update)
                else:
                    steps.append(_step(update, self._program.target))
            assignments = tuple(filter(None, steps))
            for group in zip(assignments) if self._nest.schedule.terms_one_by_one else [assignments]:
                self._add_computed(group)
            for (name, start, end), sharing in loops.items():
                self._loop(name, start, end, sharing)

    def _loop(self, name: str, start: Poly, end: Poly, updates: list[_Update]) -> None:
        terms = [update.term.args[0] for update in updates]
        if any(name in scope.defines for scope in self._open):
            renamed = self._names.fresh(name)
            new = moved(terms, {name: poly(renamed)}, self._program.names)
            name, terms = renamed, [new.get(term, term) for term in terms]
        count = end - start
        is_a_rest = count.symbols and self._nest.facts.holds(self._program.target.vector_bytes - 1 - count)
        if count.symbols:
            start, end = (
                self._named(f"{stem_of(name)}_first", start),
                self._named(f"{stem_of(name)}_stop", end),
            )
        self._open.append(_OpenBlock({name, *(update.total.attr.name for update in updates)}))
        self._update([[update.inner(term, name)] for update, term in zip(updates, terms, strict=True)])
        body = tuple(self._open.pop().body)
        self._open[-1].body.append(For(name, start, end, body, kind="serial" if is_a_rest else "terms"))

    def _named(self, wanted: str, bound: Poly) -> Poly:
        with self._at(self._home(bound.symbols)) as scope:
            if bound not in scope.bounds:
                scope.bounds[bound] = self._names.let(scope.body, wanted, bound)
                scope.defines |= scope.bounds[bound].symbols - bound.symbols
            return scope.bounds[bound]


def _step(update: _Update, target: Target) -> Assign | None:
    kind, total, term = update.kind, update.total, update.term
    if is_number(term) and (term.args or (term,))[0] is build.identity(kind, term.dtype):
        return None
    may_fuse = kind == IN_ORDER or (kind == "add" and target.fuses_by_lane)
    kind = "add" if kind == IN_ORDER else kind
    if may_fuse and term.dtype in (f16, f32):
        product = term.args[0] if term.op == "splat" else term
        if product.op == "mul":
            factors = (splat(factor, total.lanes) for factor in product.args)
            return Assign(total.attr.name, Node("fma", term.dtype, (*factors, total), None, total.lanes))
    return Assign(total.attr.name, Node(kind, total.dtype, (total, term), None, total.lanes))
