"""What a user says of a model's named axes."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from acl_gen.dsl import ArgumentError


def checked_dims(dims: Any) -> dict[str, int]:
    if not isinstance(dims, Mapping | None):
        raise ArgumentError(f'dims maps names to sizes, as in {{"batch_size": 1}}, got {dims!r:.80}')
    for name, size in (dims or {}).items():
        if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 0:
            raise ArgumentError(f"the size of {name!r:.80} must be a whole number from 0, got {size!r:.80}")
    return {str(name): int(size) for name, size in (dims or {}).items()}
