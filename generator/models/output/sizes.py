"""A program's sizes as C: the fields that hold them, and the checks of a run."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl.loops import Loop, listing
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.sizes import Dim, Relation, sized, smallest

from ...c.indices import IndexText
from ...c.names import Namer, comment
from ...lower.phases import runs_if
from ...program.layers import Layer, Program


class SizeField(NamedTuple):
    name: str
    macro: str
    low: int
    high: int
    after: str = ""  # for one that the state keeps: its value after a run


class LoopHeading(NamedTuple):
    control: str  # what stands in the brackets of a `for`
    first_statement: str


class SizeText:
    """Expressions read the sizes from a struct that `size` points to."""

    def __init__(self, program: Program) -> None:
        self.helpers: dict[str, str] = {}  # the inline functions that the expressions call
        namer, macros = Namer(["tensors"]), Namer()
        self._names = {
            dim.symbol: namer.fresh(dim.name)
            for dim in (*program.sizes, *program.counters, *program.inner_dims)
        }
        self._text = IndexText(lambda symbol: f"size->{self._names[symbol]}", self.helpers)

        def field(dim: Dim, after: str = "") -> SizeField:
            name = self._names[dim.symbol]
            return SizeField(name, macros.fresh(name.lower()).upper(), dim.low, dim.high, after)

        self.given = [*map(field, program.sizes)]
        self.kept = [field(dim, self.value(after)) for dim, after in program.counters.items()]
        self.counted = [self._names[dim.symbol] for dim in program.inner_dims]
        self.listing = [
            (mark, mark.loop and self._heading(mark.loop))
            for mark in listing([layer.loops for layer in program.layers])
        ]
        self.relations = [(self._condition(each), comment(str(each))) for each in program.relations]
        self.output_shapes = [[*map(self.value, port.info.shape)] for port in program.outputs]

    @property
    def fields(self) -> list[SizeField]:
        return self.given + self.kept

    def value(self, number: int | Poly | str) -> str:
        return self._text.value(poly(number))

    def has_work(self, layer: Layer) -> str:
        """The condition under which a layer must run; empty if it always must."""
        doubtful = (each for each in runs_if(layer.trace) if smallest(sized(each)) < 0)
        return " && ".join(map(self._text.condition, doubtful))

    def _heading(self, loop: Loop) -> LoopHeading:
        start, count = self.value(loop.start.symbol), loop.count and self.value(loop.count.symbol)
        control = f"{start} = 0; {start} < {self.value(loop.extent)}; {start} += {loop.step}"
        return LoopHeading(control, f"{count} = {self.value(loop.length)};" if count else "")

    def _condition(self, relation: Relation) -> str:
        if relation.is_equality:
            return f"{self._text.value(relation.value)} == 0"
        return self._text.condition(relation.value)
