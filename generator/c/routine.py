"""One kernel as the text of a function, with what a caller must know to call it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Node

from ..lower.packed import Packed


@dataclass(frozen=True)
class Argument:
    """What `key` names depends on the kind:

    buffer  a buffer of the trace; pass the address of its first element
    packed  an entry of Routine.packed; pass its address, aligned to 16
    offset  in OpenCL, where those two are a cl_mem: the same key; pass the first element's place, in elements
    symbol  an index symbol of the trace (an extent, a stride or an int parameter)
    scalar  nothing; pass the value of `node`, which is made of the trace's scalars and symbols
    start, end  a window axis of the trace; pass the bounds to compute
    """

    kind: Literal["buffer", "packed", "offset", "symbol", "scalar", "start", "end"]
    key: str
    name: str  # a valid C identifier
    ctype: str  # as in "const float *" or "ptrdiff_t "; the name follows it directly
    dtype: DType | None = None
    node: Node | None = None


def phase_names(name: str, count: int) -> list[str]:
    """Of the routines of a kernel with so many phases."""
    return [name] if count == 1 else [f"{name}_phase{number}" for number in range(1, count + 1)]


@dataclass(frozen=True, eq=False)
class Routine:
    """A function that checks nothing: the call must be valid and its window not empty.

    A trace with unbound symbols gives a routine over any window whose starts are multiples of `steps`.
    A bound trace gives one over the whole window, and takes no start or end, unless it was asked to be
    splittable: then it takes the start and end of "part", which runs from 0 to `parts`.
    """

    name: str
    text: str
    arguments: tuple[Argument, ...]
    struct: str  # the type of a struct that holds the arguments, if the function takes a pointer to one
    helpers: Mapping[str, str]  # static inline functions by name, callees first; equal names, equal text
    packed: tuple[Packed, ...]
    steps: Mapping[str, int]  # by window axis; 1 where absent
    padding: Mapping[str, int]  # by buffer: what the last axis must be padded up to a multiple of
    features: frozenset[str] = frozenset()  # of the CPU, beyond Armv8.0
    parts: int = 1


class Lowered(Protocol):
    """What the routines of all targets have."""

    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def arguments(self) -> tuple[Argument, ...]: ...
    @property
    def packed(self) -> tuple[Packed, ...]: ...
    @property
    def helpers(self) -> Mapping[str, str]: ...

    @property
    def steps(self) -> Mapping[str, int]: ...

    @property
    def padding(self) -> Mapping[str, int]: ...
