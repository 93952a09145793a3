"""Turns what a Python caller passes into tensors and descriptions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ArgumentError, DType, TensorInfo
from acl_gen.dsl.dtypes import Array

from .tensor import BaseTensor, Tensor, is_addressable

Given = BaseTensor | TensorInfo | None

_UNTYPED = (bool, int, float, list, tuple)


def readings(inputs: Sequence[Any], dtypes: Sequence[DType]) -> Iterator[list[Given]]:
    """The ways to read the inputs, best first.

    Python numbers and lists have no type of their own. They take that of another input, or else f32, s32 or
    one of `dtypes`, whichever holds their values.
    """
    typed = [None if type(value) in _UNTYPED else _input(value) for value in inputs]
    untyped = {at: _numbers(value) for at, value in enumerate(inputs) if type(value) in _UNTYPED}
    if not untyped:
        yield typed
        return
    whole = all(array.dtype.kind != "f" for array in untyped.values())
    candidates = [info.dtype for info in map(described, typed) if info]
    candidates += ([dsl.s32] if whole else []) + [dsl.f32, *dtypes, dsl.s64, dsl.f64]
    for dtype in dict.fromkeys(candidates):
        if not dtype.is_quantized and all(_holds(dtype, array) for array in untyped.values()):
            with np.errstate(over="ignore"):
                arrays = {at: array.astype(dtype.numpy) for at, array in untyped.items()}
            yield [Tensor(arrays[at]) if at in arrays else given for at, given in enumerate(typed)]


def outputs(out: Any, arguments: Mapping[str, Any]) -> list[Given]:
    """`out` is one output or a sequence of them. A plain array takes the call's `quantization`."""
    given = out if isinstance(out, list | tuple) else ([out] if out is not None else [])
    for value in given:
        if not isinstance(value, Given | np.ndarray):
            raise ArgumentError(f"out must be a numpy array or a Tensor, got {type(value).__name__}")
    quantization = arguments.get("quantization")
    return [Tensor(value, quantization) if isinstance(value, np.ndarray) else value for value in given]


def described(given: Given) -> TensorInfo | None:
    if isinstance(given, Tensor) and given.is_empty:
        return None
    return given.info if isinstance(given, BaseTensor) else given


def _input(value: Any) -> Given:
    if isinstance(value, Given):
        return value
    array = _numbers(value)
    if not is_addressable(array):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
        array.flags.writeable = False  # an update in place would be lost with the copy
    return Tensor(array)


def _numbers(value: Any) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        raise ArgumentError(f"the rows of a tensor must have one length, got {value!r:.80}") from None
    if array.dtype.kind not in "biuf":
        raise ArgumentError(f"a tensor holds integers or real numbers, got {value!r:.80}")
    return array


def _holds(dtype: DType, array: Array) -> bool:
    if dtype.is_float or not array.size:
        return True
    return array.dtype.kind != "f" and dtype.min <= int(array.min()) and int(array.max()) <= dtype.max
