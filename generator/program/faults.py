"""What a run leaves behind when an index that came with the inputs is out of range."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl import ArgumentError, s32
from acl_gen.dsl.dtypes import Array


class IndexCheck(NamedTuple):
    """It leaves one s32: an index that is out of range, or else 0."""

    description: str  # of the node
    extents: tuple[int, ...]
    from_end: bool  # whether a negative index counts from the end

    def refuse(self, index: int) -> ArgumentError:
        ranges = ", ".join(f"{-n if self.from_end else 0} to {n - 1}" for n in self.extents)
        beyond = " or beyond" if index in (s32.min, s32.max) else ""  # wider indices saturate
        return ArgumentError(
            f"an index is out of range: {self.description} got {index}{beyond}, but takes {ranges}; "
            "check the inputs that its indices come from"
        )


def refuse_faults(checks: tuple[IndexCheck, ...], faults: Array) -> None:
    """`faults` are the bytes that the checks left. The first is the cause, and others may follow from it."""
    for check, index in zip(checks, faults.view(s32.numpy).tolist(), strict=True):
        if index:
            raise check.refuse(index)
