"""Turns statements into lines of C. placement.py finds the place of each value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import s64
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ONE, Poly, poly

from ..lower.ir.program import counters_of, statements, stem_of
from ..lower.ir.statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    Evaluate,
    For,
    If,
    Keep,
    LaneStore,
    Let,
    Nest,
    Note,
    Reread,
    Skip,
    Statement,
    WorkItem,
)
from .code import Line
from .dialect import Dialect
from .names import Namer
from .ordering import order_for_registers
from .placed import Branches, Placed, PlacedBlock, Printed, PrintedLoop, Stored, printed
from .placement import Placement

# Gives the call that takes the place of a nest, from the facts there and the printer to spell its arguments.
Outliner = Callable[[Nest, Facts, "Printer"], list[str]]


class Printer:
    """`spell` gives the C for a symbol, a scalar or a buffer that the statements do not define themselves."""

    def __init__(
        self,
        dialect: Dialect,
        namer: Namer,
        spell: Callable[[str], str] | None = None,
        outline: Outliner | None = None,
    ) -> None:
        self._dialect, self._namer, self._outline = dialect, namer, outline
        self._spell_given = spell or namer.__getitem__
        self._placement = Placement(dialect, self.spell)
        self._own_names: set[str] = set()
        self.used: set[str] = set()  # the given symbols, scalars and buffers that the text reads

    def lines(self, body: Body, facts: Facts | None = None) -> list[Printed]:
        return self.printed(self.placed(body, facts or Facts()))

    def placed(self, body: Body, facts: Facts) -> PlacedBlock:
        return self._block(body, facts, sealed=True)

    def printed(self, block: PlacedBlock) -> list[Printed]:
        return printed(block, Namer(self._namer.taken | self._own_names))

    def known_symbols(self) -> list[str]:
        """Those that the open blocks have defined so far."""
        return [symbol for block in self._placement.open for symbol in block.spellings]

    def returning(self, value: Node) -> list[Printed]:
        """The body of a function that gives a value."""
        with self._placement.inside(PlacedBlock(set(), Facts(), sealed=True)) as block:
            self._add(Line("return {0};", (self._dialect.parts(value)[0],)))
        return self.printed(block)

    def expression(self, selected: Node) -> str:
        with self._placement.inside(PlacedBlock(set(), Facts(), sealed=True)):
            return self._placement.need(selected).text()

    def spell(self, symbol: str) -> str:
        if symbol.startswith("@"):
            return f"({self._dialect.index_type}){{{int(symbol[1:]) - 1}}}"
        for block in reversed(self._placement.open):
            if symbol in block.spellings:
                block.unused.pop(symbol, lambda: None)()
                return block.spellings[symbol]
        self.used.add(symbol)
        return self._spell_given(symbol)

    @property
    def _here(self) -> PlacedBlock:
        return self._placement.open[-1]

    def _new_name(self, symbol: str) -> str:
        """A name that hides no other."""
        visible = {name for block in self._placement.open for name in block.spellings.values()}
        name = Namer(self._namer.taken | visible).fresh(stem_of(symbol))
        self._own_names.add(name)
        return name

    def _block(
        self,
        body: Body,
        facts: Facts,
        defines: Iterable[str] = (),
        sealed: bool = False,
        spellings: Mapping[str, str] = {},
    ) -> PlacedBlock:
        block = PlacedBlock({*defines, *_defined_in(body)}, facts, sealed, counters_of(body), dict(spellings))
        with self._placement.inside(block):
            for statement in body:
                self._statement(statement)
        if self._dialect.vector_registers:
            order_for_registers(block, self._dialect.registers_of, self._dialect.vector_registers)
        return block

    def _statement(self, statement: Statement) -> None:
        dialect, here = self._dialect, self._here
        match statement:
            case Nest() if self._outline:
                here.items.append(self._outline(statement, here.facts, self))
            case Nest(note=note, body=body):
                here.items.append(self._block((Note(note), *body) if note else body, here.facts, sealed=True))
            case For():
                self._loop(statement)
            case If(branches, sealed):
                # What is known of a size may decide a test, and then no later branch can run.
                decided = next((at for at, (test, _) in enumerate(branches) if test is build.TRUE), None)
                branches = branches if decided is None else branches[: decided + 1]
                tests = [None if test is build.TRUE else self._need(test) for test, _ in branches]
                blocks = [self._block(body, here.facts, here.counters, sealed) for _, body in branches]
                here.items.append(Branches(list(zip(tests, blocks, strict=True))))
            case Let():
                self._let(statement)
            case Skip(condition, name, position):
                jump = PlacedBlock(set(), here.facts)
                jump.items.append([f"{self.spell(name)} = {self._index(position - 1)};", "continue;"])
                here.items.append(Branches([(self._need(condition), jump)]))
            case Declare(name, value, hint):
                self._placement.declare(name, *dialect.as_variable(value), hint)
            case Assign(name, value):
                self._placement.assign(name, dialect.as_variable(value)[0])
            case Evaluate(stores):
                for store in stores:
                    taken = [value for line in dialect.store(store) for value in line.values]
                    conditions = [] if store.condition is build.TRUE else [dialect.scalar(store.condition)]
                    self._placement.compute_now([*conditions, *taken])
            case LaneStore():
                for line in dialect.store(statement):
                    here.items.append(Stored(line.text, [*map(self._placement.need, line.values)]))
            case Allocate(name):
                here.spellings[name] = self._new_name(name)
                here.items.append([dialect.array(statement, here.spellings[name])])
            case Barrier(buffers):
                here.items.append([dialect.barrier(statement)])
                self._placement.forget(buffers)
            case Reread(buffers):
                self._placement.forget(buffers)
            case WorkItem():
                self._work_item(statement)
            case Note(text):
                here.items.append((f"/* {text} */", []))

    def _need(self, value: Node) -> Placed:
        return self._placement.need(self._dialect.scalar(value))

    def _add(self, line: Line) -> None:
        self._here.items.append((line.text, [self._placement.need(value) for value in line.values]))

    def _index(self, value: Poly) -> str:
        return self._dialect.index_text(self.spell).value(value, self._placement.home(value.symbols).facts)

    def _loop(self, loop: For) -> None:
        name, facts, first = loop.name, self._here.facts, ""
        if loop.start is None:
            counter = self.spell(name)
        else:
            counter, facts = self._new_name(name), facts.bounding(name, loop.start)
            first = f"{self._dialect.index_type} {counter} = {self._index(loop.start)}"
        goes_on = loop.end - 1 - poly(name) * loop.scale
        text = self._dialect.index_text(lambda symbol: counter if symbol == name else self.spell(symbol))
        advance = f"++{counter}" if loop.step == ONE else f"{counter} += {self._index(loop.step)}"
        test = text.condition(goes_on, facts)
        body = self._block(loop.body, facts.assuming(goes_on), [name], spellings={name: counter})
        self._here.items.append(PrintedLoop(first, test, advance, body))

    def _let(self, let: Let) -> None:
        """Its line is written only if something reads the symbol."""
        here, line = self._here, list[str]()
        here.spellings[let.name] = self._new_name(let.name)
        here.items.append(line)
        if not let.mutable:
            here.lets.add(let.name)
        here.unused[let.name] = partial(self._write_let, let, line, here, here.facts)
        # The sign is what spares a floored division. To know more would make every proof slow.
        here.facts = here.facts.bounding(let.name, 0 if here.facts.holds(let.value) else let.value)

    def _write_let(self, let: Let, line: list[str], block: PlacedBlock, facts: Facts) -> None:
        value = self._dialect.index_text(self.spell).value(let.value, facts)
        qualifier = "" if let.mutable else "const "
        line.append(f"{qualifier}{self._dialect.index_type} {block.spellings[let.name]} = {value};")

    def _work_item(self, item: WorkItem) -> None:
        name = self._here.spellings[item.name] = self._new_name(item.name)
        query = self._dialect.scalar(Node("query", s64, (), f"get_{item.query}(0)"))
        self._add(Line(f"const {self._dialect.index_type} {name} = {{0}};", (query,)))
        if item.count is not None:
            self._here.items.append([f"if ({name} >= {self._index(item.count)}) return;"])


def _defined_in(body: Body) -> set[str]:
    """What depends on these cannot be hoisted out of the block."""
    names = set()
    for statement in statements(body):
        if isinstance(statement, Assign):
            names.add(statement.name)
        elif isinstance(statement, Barrier | Reread):
            names |= statement.buffers
    for statement in body:
        if isinstance(statement, Let | Declare | Allocate | WorkItem):
            names.add(statement.name)
        elif isinstance(statement, Keep):
            names |= statement.buffers
    return names
