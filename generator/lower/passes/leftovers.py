"""Cuts each row into steps of whole vectors, and ends it as the leftover policy says.

for w in 0..n (vector):          counter w' = 0
  dst[w] = src[w]          =>    for w' in ..n - 3 step 4:
                                   vectors w' : 4:
                                     dst[w] = src[w]
                                 if n - w' - 1 >= 0:
                                   let rest' = n - w'
                                   vectors w' : rest' of 4:
                                     dst[w] = src[w]
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.poly import Poly, ceil_div, least, poly

from ..addresses import loads
from ..ir.program import LoopProgram, Namespace, joined, statements, values_of, with_writes
from ..ir.statements import Body, Branch, For, If, Let, Nest, Range, Statement, Stretch, Write
from ..ir.values import all_of


def leftovers(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)

    def cut(statement: Statement, nest: Nest) -> Body:
        if isinstance(statement, For) and statement.kind == "vector":
            return _RowCutter(statement, nest, program, names).steps()
        return (statement,)

    return program.map_blocks(lambda body, nest: joined(cut(statement, nest) for statement in body))


class _RowCutter:
    def __init__(self, loop: For, nest: Nest, program: LoopProgram, names: Namespace) -> None:
        self._writes = [each for each in statements(loop.body) if isinstance(each, Write)]
        assert loop.start is not None
        self._body, self._axis, self._span = loop.body, loop.axis, Range(loop.start, loop.end)
        schedule = nest.schedule
        self._program, self._names, self._schedule = program, names, schedule
        self._lanes, self._step = schedule.lanes, schedule.lanes * schedule.unroll
        self._aligned = schedule.aligned and self._lanes > 1
        self._policy = schedule.leftover
        # Counting in these units shows what each start is a multiple of, so that addresses simplify.
        self._unit = self._lanes if self._aligned else schedule.period
        if self._unit > 1 and self._policy == "overlap":
            self._policy = schedule.narrow_rows

    def steps(self) -> Body:
        (start, end), before = self._span, list[Statement]()
        if self._step == 1:
            return (self._one_at_a_time(self._span),)
        if not self._aligned and start % self._unit != 0:
            first = ceil_div(start, self._unit) * self._unit
            start = first if first.symbols else least(first, end)
            before.append(self._one_at_a_time(Range(self._span.start, least(first, end))))
        span = Range(start, end)
        length = span.length.value
        return (
            *before,
            *(self._of_any_length(span) if length is None else self._of_known_length(span, length)),
        )

    def _vectors(
        self, *pieces: tuple[Poly, int], count: Poly | None = None, mostly_whole: bool = False
    ) -> Body:
        """Computes at once the pieces that have these starts and lengths."""
        stretches = []
        for start, length in pieces:
            lanes = self._lanes if self._aligned else length
            stretches += [
                Stretch(start + at, min(length - at, lanes), count) for at in range(0, length, lanes)
            ]
        return with_writes(
            self._body, lambda write: replace(write, stretches=tuple(stretches), mostly_whole=mostly_whole)
        )

    def _counter(self) -> str:
        return self._names.fresh(self._axis if self._unit == 1 else f"{self._axis}_block")

    def _one_at_a_time(self, span: Range) -> For:
        name = self._names.fresh(self._axis)
        return For(name, span.start, span.end, self._vectors((poly(name), 1)), axis=self._axis)

    def _of_known_length(self, span: Range, length: int) -> Body:
        lanes, step, unit = self._lanes, self._step, self._unit
        if self._policy == "padded":
            length += -length % lanes
        ragged = length % lanes
        # The last whole vector waits for the one that is shifted over it.
        held_back = lanes + ragged if self._policy == "overlap" and ragged and length > lanes else 0
        looped = (length - held_back) // step * step
        is_shared = self._program.parts is not None and self._program.parts.axis == self._axis
        is_short = looped <= step or (not self._aligned and length <= 2 * step)
        steps: list[Statement] = []
        if looped and (is_shared or not is_short):
            name = self._counter()
            body = self._vectors((poly(name) * unit, step))
            first, stop = span.start // unit, (span.start + looped) // unit
            steps.append(For(name, first, stop, body, poly(step // unit), axis=self._axis))
        elif looped and self._aligned and length > step:
            first_step = self._vectors((span.start, step))
            # A block of its own keeps the symbols of its inner loops apart from those of the rest.
            steps += first_step if len(first_step) == 1 else [If((Branch(build.TRUE, first_step),))]
        else:
            looped = 0
        return (*steps, *self._rest(span.start + looped, length - looped, ragged))

    def _rest(self, start: Poly, length: int, ragged: int) -> Body:
        whole = [(start, length - ragged)] if length > ragged else []
        if ragged and self._policy == "overlap" and whole:
            # One write, which reads all before it stores, so that it is safe in place.
            register = self._program.target.vector_bytes // self._writes[0].stores[0].values[0].dtype.size
            last = min(self._lanes, -(-ragged // register) * register)
            return self._vectors(*whole, (start + length - last, last))
        policy = self._schedule.narrow_rows if self._policy == "overlap" else self._policy
        if ragged and policy == "scalar":
            singles = self._one_at_a_time(Range(start + length - ragged, start + length))
            return (*self._vectors(*whole), singles) if whole else (singles,)
        return self._vectors((start, length)) if length else ()

    def _of_any_length(self, span: Range) -> Body:
        lanes, unit, end = self._lanes, self._unit, span.end
        if self._aligned and self._step == lanes and self._policy == "partial" and self._only_stores_vary():
            return (self._in_whole_blocks(span),)
        body: list[Statement] = []
        stop = end + lanes - 1 if self._policy == "padded" else end
        if self._policy == "overlap" and self._program.in_place:
            # The last whole vector waits for the shifted one, so that both are read before either is written.
            stop = self._names.let(body, f"{self._axis}_stop", end - least(span.length % lanes, 1) * lanes)
        counter = self._counter()
        position = poly(counter) * unit
        body.append(Let(counter, span.start // unit, mutable=True))

        def loop(step: int, limit: Poly, *inner: Statement) -> For:
            return For(counter, None, limit, inner, poly(step // unit), unit, axis=self._axis)

        if self._step > lanes:
            body.append(loop(self._step, stop - self._step + 1, *self._vectors((position, self._step))))
        if self._policy == "overlap" and not self._program.in_place and lanes > 1:
            # One loop serves the whole vectors and the shifted one.
            last = Let(self._names.fresh(f"{self._axis}_last"), least(position, end - lanes))
            shifting = loop(lanes, end, last, *self._vectors((poly(last.name), lanes)))
            branches = Branch(build.test(span.length - lanes), (shifting,)), self._narrow_row(position)
            return (*body, If(branches))
        body.append(loop(lanes, stop - lanes + 1, *self._vectors((position, lanes))))
        if lanes == 1 or self._policy == "padded":
            return tuple(body)
        if self._policy == "scalar":
            return (*body, self._one_at_a_time(Range(position, end)))
        if self._policy == "partial":
            return (*body, If((self._partial(position),)))
        last = Let(self._names.fresh(f"{self._axis}_last"), end - lanes)
        both = self._vectors((position, lanes), (poly(last.name), lanes))
        shifted = Branch(all_of([end - 1 - position, span.length - lanes]), (last, *both))
        return (*body, If((shifted, self._narrow_row(position))))

    def _narrow_row(self, position: Poly) -> Branch:
        if self._schedule.narrow_rows == "scalar":
            return Branch(build.TRUE, (self._one_at_a_time(Range(position, self._span.end)),))
        return self._partial(position)

    def _partial(self, position: Poly) -> Branch:
        rest = Let(self._names.fresh("rest"), self._span.end - position)
        write = self._vectors((position, self._lanes), count=poly(rest.name))
        return Branch(build.test(rest.value - 1), (rest, *write))

    def _only_stores_vary(self) -> bool:
        reads = [read for read in loads(values_of(self._writes)) if self._axis in read.free]
        return all(read.attr.buffer in self._program.blocked for read in reads)

    def _in_whole_blocks(self, span: Range) -> For:
        """Packed constants come in whole blocks, so one body serves the last block too."""
        lanes, name = self._lanes, self._counter()
        rest = Let(self._names.fresh("rest"), least(span.end - poly(name) * lanes, lanes))
        write = self._vectors((poly(name) * lanes, lanes), count=poly(rest.name), mostly_whole=True)
        return For(name, span.start // lanes, span.end, (rest, *write), scale=lanes, axis=self._axis)
