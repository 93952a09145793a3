"""Values and statements that have their place in a block, and the lines of C that they become."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node

from .code import Code
from .indices import bracketed
from .names import Namer


@dataclass(eq=False)
class Placed:
    """A piece of C. It gets a variable if it is `kept`, used more than once, or too long."""

    code: Code
    args: list[Placed] = field(default_factory=list)
    uses: int = 0
    kept: bool = False
    mutable: bool = False
    name: str | None = None
    length: int = 0
    is_address: bool = False

    @property
    def is_named(self) -> bool:
        return self.code.form != "free" and (self.kept or self.uses > 1)

    def keep(self) -> None:
        """Give it a variable, or if it is free, give one to each value that it is made of."""
        self.kept = True
        for arg in self.args if self.code.form == "free" else ():
            arg.keep()

    def text(self) -> str:
        return self.name or self.definition()

    def definition(self) -> str:
        template = self.code.template
        chain = next((op for op in (" && ", " || ") if op in template), None)

        def operand(arg: Placed) -> str:
            text = arg.text()
            in_chain = chain and arg.code.hint == "test"
            chooses = arg is self.args[0] and template.startswith("{0} ? ") and " ? " not in text
            return text if self.code.form in ("call", "free") or in_chain or chooses else bracketed(text)

        return template.format(*map(operand, self.args))


@dataclass(eq=False)
class Stored:
    """A statement that writes memory. `template` has {0}, {1}... for the arguments."""

    template: str
    args: list[Placed]


@dataclass(eq=False)
class PlacedBlock:
    """Values that depend on what a block `defines` stay in it. Nothing is hoisted out of a `sealed` one."""

    defines: set[str]
    facts: Facts
    sealed: bool = False
    counters: set[str] = field(default_factory=set)
    spellings: dict[str, str] = field(default_factory=dict)  # the C name of each symbol that it defines
    lets: set[str] = field(default_factory=set)  # the symbols that it computes, and that are no counters
    items: list[Any] = field(default_factory=list)
    values: dict[Node, Placed] = field(default_factory=dict)
    unused: dict[str, Callable[[], None]] = field(default_factory=dict)  # Lets that nothing has read yet


@dataclass
class PrintedLoop:
    start: str
    condition: str
    step: str
    body: Any
    kind: str = "loop"


@dataclass
class Branches:
    branches: list[tuple[Any, Any]]
    kind: str = "branches"


Printed = str | PrintedLoop | Branches


def printed(scope: PlacedBlock, namer: Namer) -> list[Printed]:
    """The lines, loops and branches that templates/project/function.c.j2 renders."""
    hints = Counter(item.code.hint for item in scope.items if isinstance(item, Placed) and item.is_named)
    lines: list[Printed] = []
    numbers: dict[str, Iterator[int]] = {}
    for item in scope.items:
        match item:
            case Placed():
                if item.is_named:
                    lines.append(_declared(item, namer, hints[item.code.hint] > 1, numbers))
            case PlacedBlock():
                lines += printed(item, namer)
            case tuple((template, values)) | Stored(template, values):
                if template.startswith("/*") and lines:
                    lines.append("")
                lines.append(template.format(*(value.text() for value in values)))
            case PrintedLoop(start, condition, step, body):
                lines.append(PrintedLoop(start, condition, step, printed(body, Namer(namer.taken))))
            case Branches(branches):
                bodies = [
                    (test and test.text(), printed(body, Namer(namer.taken))) for test, body in branches
                ]
                lines.append(Branches(bodies))
            case _:
                lines += item
    return lines


def _declared(value: Placed, namer: Namer, shares_hint: bool, numbers: dict[str, Iterator[int]]) -> str:
    """Gives the value its name, with a number if others in the block want the same."""
    name, ctype, definition = value.code.hint, value.code.ctype, value.definition()
    if shares_hint or name in namer.taken:
        stem = f"{name}_" if name[-1].isdigit() else name
        candidates = (f"{stem}{number}" for number in numbers.setdefault(stem, itertools.count()))
        name = next(each for each in candidates if each not in namer.taken)
    value.name = namer.fresh(name)
    declared = ctype if ctype.endswith("*") else f"{ctype} " if value.mutable else f"const {ctype} "
    return f"{declared}{value.name} = {definition};"
