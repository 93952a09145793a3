"""What a scatter does where its indices collide, and where they leave the tensor."""

from collections.abc import Sequence

from . import build
from .dtypes import s64
from .graph import Node
from .poly import Poly
from .trace import Store

_ASSOCIATIVE = ("add", "mul", "min", "max")


def accumulation(store: Store) -> tuple[str, Node] | None:
    """The primitive that combines an element with a term, and the term, if the order of updates is free.

    That is so for integers, for minima and maxima, and for sums of floats, as in a reduction.
    """
    value = store.value
    own = [at for at, arg in enumerate(value.args) if store.buffer in arg.free]
    if len(own) != 1 or value.args[own[0]].op != "load" or value.args[own[0]].attr.buffer != store.buffer:
        return None
    others = value.args[: own[0]] + value.args[own[0] + 1 :]
    if value.op == "fma" and own == [2]:
        return "add", build.make("mul", *others)
    if value.op == "sub" and own == [0]:
        return "add", build.make("neg", *others)
    is_free = value.op in _ASSOCIATIVE and not (value.op == "mul" and value.dtype.is_float)
    return (value.op, others[0]) if is_free else None


def holds_at(guard: Poly, computed: Sequence[Node]) -> Node:
    """A guard as a condition. One on a computed index has that index once, added or subtracted."""
    for number, index in enumerate(computed, 1):
        sign, rest = guard.split(f"@{number}")
        if sign != 0:
            bound = rest if sign == -1 else -rest
            is_narrow = bound.value is not None and index.dtype.min <= bound.value <= index.dtype.max
            dtype = index.dtype if is_narrow else s64
            sides = build.cast(index, dtype), build.index(bound, dtype)
            return build.make("le", *(sides if sign == -1 else sides[::-1]))
    return build.test(guard)
