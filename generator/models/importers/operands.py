"""The operands of one node of a model file."""

from __future__ import annotations

from typing import Any

from ..errors import ModelError, need
from ..graph import Graph, GraphTensor
from . import movement


class Operands:
    def __init__(self, graph: Graph, operands: list[GraphTensor | None]) -> None:
        self.graph, self.operands = graph, operands

    def __getitem__(self, position: int) -> GraphTensor:
        if (tensor := self.optional(position)) is None:
            raise ModelError(f"its operand {position} is missing")
        return tensor

    def optional(self, position: int) -> GraphTensor | None:
        return self.operands[position] if position < len(self.operands) else None

    @property
    def inputs(self) -> list[GraphTensor]:
        return [self[position] for position in range(len(self.operands))]

    def integers(self, position: int, what: str, count: int | None = None) -> list[int]:
        numbers = movement.numbers(self[position], what)
        need(self[position].dtype.storage.is_integer, f"its {what} must be integers")
        return [*movement.counted(numbers, len(numbers) if count is None else count, what)]

    def number(self, position: int, what: str) -> Any:
        """As a numpy scalar of the operand's type."""
        data = movement.known(self[position], what)
        need(data.size == 1, f"its {what} must be one number")
        return data.ravel()[0]
