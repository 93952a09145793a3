"""Tables of numbers that are a part of a kernel's code."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import build
from .dtypes import Array, DType, as_dtype, f32, s32
from .errors import Error, KernelError
from .graph import Node, TableEntry
from .poly import poly
from .recorder import recorder
from .tensor import BorderMode, Tensor
from .trace import MAX_RANK, Buffer
from .value import Operand, Value, held_as

MAX_TABLE_BYTES = 64 * 1024  # the constant memory that every OpenCL device has


class ConstantTable:
    """What dsl.table makes. Index it like a tensor."""

    def __init__(self, array: Array, dtype: DType, border: tuple[BorderMode, Operand | None] | None) -> None:
        self._array, self.dtype, self._border = array, dtype, border

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    def border(self, mode: BorderMode, value: Operand | None = None) -> ConstantTable:
        """This table, with a meaning for indices outside it. The modes are those of a tensor."""
        return ConstantTable(self._array, self.dtype, (mode, value))

    def __getitem__(self, key: Any) -> Value:
        scope, shape = recorder(), tuple(map(poly, self.shape))
        axes = tuple(scope.axis("entry", extent) for extent in shape)
        labels = tuple(f"i{at}" for at in range(len(shape)))
        held = held_as(self.dtype)
        tensor = Tensor(Buffer("table", held, "input", (), (), axes=axes), labels)
        read = (tensor.border(*self._border) if self._border else tensor)[key].node
        if read.op != "load" or read.attr.buffer != "table":
            return Value(read, self.dtype)  # it lies in a constant border
        _, position, guards = read.attr
        if not guards and not any(index.symbols for index in position):
            return Value(build.const(self._array[tuple(map(int, position))], held), self.dtype)
        entry = TableEntry(self._array.tobytes(), shape, position, guards)
        return Value(Node("entry", held, read.args, entry), self.dtype)


def table(values: Any, dtype: Any = None) -> ConstantTable:
    """A numpy array or nested lists, to read at any index, as in dsl.table(GAMMA)[src[h, w]].

    Without a `dtype` the array keeps its own, but 64-bit floats become f32 and 64-bit integers s32.
    """
    try:
        given = np.asarray(values)
        narrow = {"float64": f32, "int64": s32}.get(given.dtype.name, given.dtype)
        chosen = as_dtype(narrow if dtype is None else dtype).storage
        with np.errstate(all="ignore"):
            array = given.astype(chosen.numpy).astype(held_as(chosen).numpy, order="C")
    except (Error, TypeError, ValueError):
        raise KernelError(
            f"{values!r:.60} is no table of numbers", "give a numpy array of integers or floats, or a list"
        ) from None
    if not (1 <= array.ndim <= MAX_RANK and 0 < array.nbytes <= MAX_TABLE_BYTES):
        raise KernelError(
            f"a table has 1 to {MAX_RANK} axes and 1 to {MAX_TABLE_BYTES} bytes, "
            f"but this has the shape {array.shape} and {array.nbytes} bytes",
            'pass a larger array as an operand, as in dsl.Input("n", constant=True)',
        )
    if chosen.is_integer and not np.array_equal(array, given):
        raise KernelError(
            f"the entries of this table do not fit in {chosen}", "name a wider type with dtype="
        )
    return ConstantTable(array, chosen, None)
