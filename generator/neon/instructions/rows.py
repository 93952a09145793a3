"""The form of the tables of instructions."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl.dtypes import PLAIN, DType

_TYPE_NAMES = {dtype.name for dtype in PLAIN}


class Family(NamedTuple):
    """A row of a table: intrinsics that differ only in their types, and that the same CPUs have."""

    names: str
    feature: str | None = None  # beyond Armv8.0


class Intrinsic(NamedTuple):
    name: str
    feature: str | None


class Instruction:
    """One operation, with an intrinsic for each type that has it.

    A name ends in its operands' type. That of a conversion ends in the result's type and then the operand's.
    """

    def __init__(self, meaning: str, *rows: Family) -> None:
        self.meaning = meaning
        self.intrinsics = {
            _types_in(name): Intrinsic(name, row.feature) for row in rows for name in row.names.split()
        }

    def takes(self, dtype: DType) -> bool:
        return (dtype.name,) in self.intrinsics

    def of(self, operand: DType, result: DType | None = None) -> Intrinsic:
        """Only a conversion needs to be told its result."""
        found = self.intrinsics.get((operand.name,))
        if found is None and result is not None:
            found = self.intrinsics.get((result.name, operand.name))
        if found is None:
            raise LookupError(f"NEON has no intrinsic for '{self.meaning}' on {operand}")
        return found


class ByHalves:
    """An operation between two widths, which takes an instruction for each half of the narrow register."""

    def __init__(self, meaning: str, low: Family, high: Family) -> None:
        self.low = Instruction(f"{meaning}, for the low half", low)
        self.high = Instruction(f"{meaning}, for the high half", high)


def _types_in(name: str) -> tuple[str, ...]:
    return tuple(word for word in name.split("_") if word in _TYPE_NAMES)
