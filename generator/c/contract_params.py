"""The struct that carries a kernel's run-time parameters."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import ArgumentError, DType, build, s64
from acl_gen.dsl.operands import leaves
from acl_gen.dsl.trace import Source
from acl_gen.dsl.variant import Variant

from .names import Namer
from .scalar import ScalarC


class Field(NamedTuple):
    """A number, or an array of them in C order. `dtype` is None for an index."""

    name: str
    dtype: DType | None
    shape: tuple[int, ...]
    symbols: tuple[str, ...]  # of the trace
    default: str | None  # as an initializer

    @property
    def declaration(self) -> str:
        ctype = ScalarC().ctype(self.dtype) if self.dtype else "ptrdiff_t"
        return f"{ctype} {self.name}{''.join(f'[{extent}]' for extent in self.shape)}"


class Params:
    """A tuple is an array, or where its parts differ in length, one field for each number."""

    def __init__(self, variant: Variant) -> None:
        sources, names = variant.trace().sources, Namer()
        self.fields: list[Field] = []
        self.places: dict[str, str] = {}  # by symbol: how C spells it within the struct
        for owner, parameter in variant.kernel.parameters.items():
            own = {s.path: n for n, s in sources.items() if s.kind == "parameter" and s.owner == owner}
            if not own:
                continue
            shape = tuple(max(along) + 1 for along in zip(*own, strict=False))
            is_array = list(own) == list(itertools.product(*map(range, shape)))
            defaults = _defaults(parameter.default, {symbol: sources[symbol] for symbol in own.values()})
            for symbols in [tuple(own.values())] if is_array else [(symbol,) for symbol in own.values()]:
                name, dtype = names.fresh(owner if is_array else symbols[0]), sources[symbols[0]].dtype
                extents = shape if is_array else ()
                default = (
                    _braced(np.reshape([defaults[s] for s in symbols], extents).tolist())
                    if defaults
                    else None
                )
                self.fields.append(Field(name, dtype, extents, symbols, default))
                for symbol in symbols:
                    self.places[symbol] = name + "".join(
                        f"[{at}]" for at in sources[symbol].path[: len(extents)]
                    )

    @property
    def have_defaults(self) -> bool:
        return bool(self.fields) and all(field.default for field in self.fields)

    def encode(self, values: Mapping[str, Any], index: DType = s64) -> bytes:
        """The struct's bytes, on a machine where an `index` is a ptrdiff_t."""
        data = b""
        for field in self.fields:
            numbers = [values[symbol] for symbol in field.symbols]
            if not field.dtype and not all(index.min <= number <= index.max for number in numbers):
                raise ArgumentError(f"{field.name} is too large for a machine of {index.bits} bits")
            array = np.array(numbers, (field.dtype or index).numpy)
            data += bytes(-len(data) % array.itemsize) + array.tobytes()
        return data + bytes(-len(data) % 8)


def _defaults(default: Any, sources: Mapping[str, Source]) -> dict[str, str]:
    """Each symbol's default as C, or nothing unless the default has the form and the type of this variant."""
    given = {} if default is inspect.Parameter.empty else dict(leaves(default))
    found = {}
    for symbol, source in sources.items():
        value, dtype = given.get(source.path), source.dtype or s64
        if not isinstance(value, int | float) or len(given) != len(sources):
            return {}
        if dtype.is_integer and not (dtype.min <= value <= dtype.max and value == int(value)):
            return {}
        number = build.const(value, dtype)
        if math.isfinite(number.value):
            found[symbol] = ScalarC().expression(number, str) if source.dtype else str(value)
        else:  # <math.h> would name these, but a freestanding build lacks it
            found[symbol] = f"({np.sign(np.nan_to_num(number.value))}f / 0.0f)"
    return found


def _braced(value: Any) -> str:
    return value if isinstance(value, str) else "{" + ", ".join(map(_braced, value)) + "}"
