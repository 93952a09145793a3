"""The fields of an operator, as its definition has them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class FormalAttribute(NamedTuple):
    type: int  # one of AttributeProto's
    default: Any = None
    required: bool = False


class Formal(NamedTuple):
    """An input or an output."""

    name: str
    required: bool = True
    variadic: bool = False
    types: frozenset[str] = frozenset()  # empty where the converter checks them
    type_name: str = ""  # those of one name have the same type


class NodeSchema(NamedTuple):
    attributes: Mapping[str, FormalAttribute]
    inputs: Sequence[Formal]
    outputs: Sequence[Formal]

    def input(self, position: int) -> Formal | None:
        return _formal_at(self.inputs, position)

    def output(self, position: int) -> Formal | None:
        return _formal_at(self.outputs, position)


def _formal_at(formals: Sequence[Formal], position: int) -> Formal | None:
    if position < len(formals):
        return formals[position]
    return formals[-1] if formals and formals[-1].variadic else None
