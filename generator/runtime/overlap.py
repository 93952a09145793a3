"""The rule on outputs that share memory with other operands. It compares addresses, never objects."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, Plan
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.view import Storage

from .tensor import Operand, array_at, byte_span, is_distinct

# Whether two strided arrays meet is NP-hard in general; past this much search they are taken to.
_MAX_WORK: Any = 100_000
_in_place_pairs = functools.lru_cache(maxsize=1024)(Trace.in_place_pairs)


def check_overlap(
    plan: Plan, operands: Sequence[Mapping[str, Operand]], names: Mapping[Storage, str]
) -> None:
    """`operands` are those of each launch, and `names` are those of the caller's tensors."""
    written: list[tuple[Storage, Operand]] = []
    for (call, views), given in zip(plan.launches, operands, strict=True):
        buffers = call.trace.buffers
        seen = {name: o.with_padding() if buffers[name].with_padding else o for name, o in given.items()}
        for name, operand in seen.items():
            storage = views[name].storage
            for earlier, target in written:
                if earlier != storage and _meet(target, operand):
                    raise ArgumentError(
                        f"{_overlapping(earlier, storage, names)}, which this operator uses after it "
                        "starts to write; give the output its own memory"
                    )
        for name, target in seen.items():
            storage = views[name].storage
            if buffers[name].role == "input":
                continue
            if not is_distinct(target.info):
                raise ArgumentError(
                    f"the elements of {names[storage]} may overlap one another: its strides are "
                    f"{target.info.strides}; give the output its own memory"
                )
            for other, operand in seen.items():
                if other == name or not _meet(target, operand):
                    continue
                # The pairs are those of the code for any shape, which the C library checks and documents.
                may_overwrite = (other, name) in _in_place_pairs(call.variant.trace())
                if may_overwrite and _coincide(target, operand):
                    continue
                if views[other].storage == storage:
                    raise ArgumentError(
                        f"it launches {call.variant.kernel.name} with {name} and {other} in the same memory, "
                        "where that kernel cannot run in place; pass one of them through plan.temporary()"
                    )
                pair = _overlapping(storage, views[other].storage, names)
                if not may_overwrite:
                    raise ArgumentError(f"{pair}, and cannot be written over it; give it its own memory")
                raise ArgumentError(f"{pair} in part; in place, they must be the very same elements")
            written.append((storage, target))


def _overlapping(written: Storage, other: Storage, names: Mapping[Storage, str]) -> str:
    """An operator's output is called dst, and so may one of its inputs be."""
    if names[written] == names[other]:
        return f"the {written.kind} overlaps the {other.kind} that is called {names[other]}"
    return f"{names[written]} overlaps {names[other]}"


def _meet(first: Operand, second: Operand) -> bool:
    if first.tensor.location[0] != second.tensor.location[0] or not (first.info.size and second.info.size):
        return False
    (low, high), (other_low, other_high) = (byte_span(each.info, padding=False) for each in (first, second))
    gap = second.address - first.address
    if high <= gap + other_low or gap + other_high <= low:
        return False
    # Never read, so any base address serves; a device's offsets may be 0, which numpy refuses.
    base = 1 << 48
    try:
        return bool(
            np.shares_memory(array_at(base, first.info), array_at(base + gap, second.info), _MAX_WORK)
        )
    except np.exceptions.TooHardError:
        return True


def _coincide(first: Operand, second: Operand) -> bool:
    def axes(operand: Operand) -> list[tuple[int, int, int]]:
        info = operand.info
        return [(at, info.shape[at], info.strides[at]) for at in range(-info.rank, 0) if info.shape[at] > 1]

    return first.address == second.address and axes(first) == axes(second)
