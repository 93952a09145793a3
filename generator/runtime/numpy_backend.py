"""The backend that evaluates the traced graph in numpy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.call import Call

from .backend import Backend
from .configured import Executable, Loading
from .tensor import Operand
from .window import Box, window_of


class NumpyBackend(Backend):
    name = "numpy"

    @property
    def description(self) -> str:
        return f"numpy {np.__version__}"

    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]:
        return [_Evaluated(launch.call) for launch, _ in launches]


class _Evaluated(Executable):
    def __init__(self, call: Call) -> None:
        self._call = call
        self.window = window_of(call, dict(call.trace.axes).keys() - call.trace.whole_axes())

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        buffers = self._call.trace.buffers
        arrays = {
            name: (operand.with_padding() if buffers[name].with_padding else operand).array
            for name, operand in operands.items()
        }
        try:
            for box in boxes:
                self._call.evaluate(arrays, box)
        except MemoryError:
            raise ArgumentError("there is not enough memory to compute this in numpy; use neon") from None
