"""What a user says of a model's named axes."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from acl_gen.dsl import ArgumentError, sizes

DimSetting = int | tuple[int, int]  # a size, or the lowest and the highest


def checked_dims(dims: Any) -> dict[str, int]:
    """Each as a number, or as a Size."""
    if not isinstance(dims, Mapping | None):
        raise ArgumentError(f'dims maps names to sizes, as in {{"batch_size": 1}}, got {dims!r:.80}')
    return {str(name): _size(str(name), given) for name, given in (dims or {}).items()}


def _size(name: str, given: Any) -> int:
    low, high = given if isinstance(given, tuple | list) and len(given) == 2 else (given, given)
    if not all(
        isinstance(end, Integral) and not isinstance(end, bool) and int(end) >= 0 for end in (low, high)
    ):
        raise ArgumentError(
            f"the size of {name!r:.80} must be a whole number from 0, or a pair of those, got {given!r:.80}"
        )
    if low > high:
        raise ArgumentError(
            f"the range of {name!r:.80} runs from {low} down to {high}; put the lower end first"
        )
    return sizes.ranged(name, int(low), int(high))
