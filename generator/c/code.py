"""Nodes that are pieces of C. A back end selects them for the nodes of a lowered program."""

from __future__ import annotations

from typing import Literal, NamedTuple

from acl_gen.dsl.dtypes import s64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly


class Code(NamedTuple):
    """`template` has {0}, {1}... for the arguments."""

    template: str
    ctype: str
    # Infix code is bracketed as an operand. Free code costs no instruction, so it never gets a variable.
    form: Literal["call", "infix", "prefix", "free"] = "call"
    hint: str = "value"  # the variable's name, if the author gave none
    feature: str | None = None  # that a CPU must have to run it


class Address(NamedTuple):
    """The attr of a "pointer" or an "element" node. The symbol "@1" stands for args[0], and so on."""

    buffer: str
    offset: Poly

    @property
    def symbols(self) -> frozenset[str]:
        return self.offset.symbols | {self.buffer}


class VariablePart(NamedTuple):
    """The attr of a "variable" node that stands for one of the C values that hold a variable."""

    name: str
    part: int

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset((self.name,))


class Line(NamedTuple):
    """A statement of C, with {0}, {1}... for the values."""

    text: str
    values: tuple[Node, ...] = ()


def code(
    template: str,
    ctype: str,
    *args: Node,
    form: Literal["call", "infix", "prefix", "free"] = "call",
    hint: str = "value",
    feature: str | None = None,
) -> Node:
    return Node("code", s64, args, Code(template, ctype, form, hint, feature))


def call(
    function: str,
    ctype: str,
    *args: Node | int | str,
    hint: str = "value",
    free: bool = False,
    feature: str | None = None,
) -> Node:
    """function(args), where numbers and strings are written as they are."""
    nodes = [arg for arg in args if isinstance(arg, Node)]
    places = iter(range(len(nodes)))
    listed = ", ".join(f"{{{next(places)}}}" if isinstance(arg, Node) else str(arg) for arg in args)
    return code(
        f"{function}({listed})", ctype, *nodes, form="free" if free else "call", hint=hint, feature=feature
    )


def pointer(buffer: str, offset: Poly, *computed: Node) -> Node:
    return Node("pointer", s64, computed, Address(buffer, offset))


def element(buffer: str, offset: Poly, *computed: Node) -> Node:
    return Node("element", s64, computed, Address(buffer, offset))


def number(value: Poly, *computed: Node) -> Node:
    """A polynomial, in the target's index type."""
    return Node("index", s64, computed, value)


def holds(condition: Poly, *computed: Node) -> Node:
    """condition >= 0."""
    return Node("test", s64, computed, condition)
