"""A kernel with one call of it, and the C loop to compare it with."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.generator.bench.calls import Invocation

_PRELUDE = """\
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }
static inline int clamp(int x, int low, int high) { return min(max(x, low), high); }
"""


class Access(StrEnum):
    """How a kernel walks an operand. Each is covered in 8, 16 and 32 bits."""

    CONTIGUOUS = "contiguous"
    REVERSED = "reversed"
    NEIGHBOURS = "neighbours"
    INTERLEAVED = "interleaved"
    REPEATED = "repeated"
    PERIODIC = "periodic"
    SMALL_TABLE = "small table"
    TRANSPOSED = "transposed"
    DOT_FORM = "dot form"


class Work(StrEnum):
    """What else a kernel may stand for."""

    ROW_REDUCTION = "row reduction"
    COLUMN_REDUCTION = "column reduction"
    WHOLE_REDUCTION = "whole reduction"
    ARGMAX = "argmax"
    DIFFERENCES = "absolute differences"
    GATHER = "gather"
    SHORT_AXES = "short axes"
    NESTED_SUM = "nested sum"
    PRODUCT = "product"
    SCAN = "scan"
    SCATTER = "scatter"
    TWO_STAGES = "two stages"


class Within(NamedTuple):
    """An input whose random values must lie from `low` up to, but not including, `high`."""

    shape: tuple[int, ...]
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Case:
    """`kind` describes the operand `about`. The loop's integers may be `steps_off` from numpy's."""

    kernel: dsl.Kernel
    kind: Access | Work
    about: str
    inputs: Mapping[str, tuple[int, ...] | Within]
    arguments: Mapping[str, int | float]
    loop_body: str
    steps_off: int

    @property
    def name(self) -> str:
        return self.kernel.name

    @property
    def bits(self) -> int:
        return self.dtype(self.about).bits

    def dtype(self, operand: str) -> dsl.DType:
        return self.kernel.operands[operand].dtypes[0]

    @cached_property
    def invocation(self) -> Invocation:
        infos, data, rng = [], {}, np.random.default_rng(0)
        for position, (name, given) in enumerate(self.inputs.items()):
            dtype = self.dtype(name)
            if isinstance(given, Within):
                data[position] = rng.uniform(given.low, given.high, given.shape).astype(dtype.numpy)
            infos.append(dsl.TensorInfo(given.shape if isinstance(given, Within) else given, dtype))
        return Invocation(self.kernel, dsl.Example(infos, self.arguments, data))

    @cached_property
    def scalars(self) -> dict[str, int | float]:
        """What the loop takes after its pointers: the extent of each named axis, then the parameters."""
        (launch,) = self.invocation.launches
        extents = {}
        for name, operand in self.kernel.operands.items():
            for axis, extent in zip(operand.labels, launch.views[name].shape, strict=True):
                if not axis.isdigit():
                    extents[axis] = extent
        return extents | dict(self.arguments)

    @property
    def loop_signature(self) -> str:
        parameters = []
        for name in self.kernel.operands:
            dtype = self.dtype(name)
            element = "float" if dtype.is_float else f"{np.dtype(dtype.numpy).name}_t"
            qualifier = "const " if name in self.inputs else ""
            parameters.append(f"{qualifier}{element} *restrict {name}")
        parameters += [f"{type(value).__name__} {name}" for name, value in self.scalars.items()]
        return f"void {self.name}_loop({', '.join(parameters)})"

    @property
    def loop_function(self) -> str:
        body = textwrap.indent(textwrap.dedent(self.loop_body).strip(), "  ")
        return f"{self.loop_signature} {{\n{body}\n}}\n"


def loops_source(cases: list[Case]) -> str:
    return "\n".join([_PRELUDE, *(case.loop_function for case in cases)])


def everyday(
    kind: Access | Work,
    inputs: Mapping[str, tuple[int, ...] | Within],
    loop: str,
    *,
    about: str | None = None,
    steps_off: int = 0,
    **arguments: Any,
) -> Callable[[dsl.Kernel], Case]:
    """Makes a case of a kernel. `about` is by default the first input.

    `loop` is the body of a C function. That takes a `restrict` pointer for each operand, an `int` for the
    extent of each named axis, and the kernel's parameters, all under the kernel's own names.
    """
    return lambda kernel: Case(kernel, kind, about or next(iter(inputs)), inputs, arguments, loop, steps_off)
