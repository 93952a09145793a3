"""Tensors: memory with its description."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from acl_gen import dsl
from acl_gen.dsl import ArgumentError, DType, Quantization, TensorInfo
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.info import Described

ALIGNMENT = 64


class BaseTensor(Described, ABC):
    """A tensor in the host's memory or in a device's."""

    @property
    @abstractmethod
    def info(self) -> TensorInfo: ...

    @property
    @abstractmethod
    def location(self) -> tuple[Hashable, int]:
        """The address space (None for the host's), and the byte address in it of the first element."""

    @property
    def writable(self) -> bool:
        return True

    @abstractmethod
    def numpy(self) -> Array:
        """The elements on the host, without the padding."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)


class Tensor(BaseTensor):
    """A numpy array, not copied, with what numpy cannot say: quantization, padding and a valid region.

    `description` is a Quantization, or a TensorInfo, whose strides give way to the array's. With padding, the
    array either includes it or is a view of the inside. `Tensor()` is empty, for `configure` to fill in.
    """

    def __init__(self, array: Any = None, description: TensorInfo | Quantization | None = None) -> None:
        self._contents: tuple[Array, TensorInfo] | None = None
        if array is not None:
            self._contents = _described(np.asarray(array), description)
        elif description is not None:
            raise ArgumentError("a described Tensor needs an array; use Tensor.allocate(info)")

    @classmethod
    def allocate(cls, info: TensorInfo) -> Tensor:
        """Zeroed memory laid out as `info` says, padding included."""
        low, high = byte_span(info)
        try:
            memory = aligned_bytes(high - low)
        except MemoryError:
            raise ArgumentError(
                f"there is not enough memory for a {info.dtype} {info.shape} tensor"
            ) from None
        tensor = cls()
        tensor._contents = array_at(memory.ctypes.data - low, info, writable=True, base=memory), info
        return tensor

    def __repr__(self) -> str:
        return "Tensor()" if self.is_empty else f"Tensor({self.array!r}, {self.quantization or self.dtype!r})"

    @property
    def is_empty(self) -> bool:
        """Whether it has no description yet."""
        return self._contents is None

    def auto_init_if_empty(self, info: TensorInfo) -> bool:
        """Allocate an empty tensor as `info` says. Returns whether it was empty."""
        was_empty = self.is_empty
        self._contents = self._contents or Tensor.allocate(info)._contents
        return was_empty

    def _filled(self) -> tuple[Array, TensorInfo]:
        if self._contents is None:
            raise ArgumentError("this Tensor is empty; pass it to configure() as out=, or give it an array")
        return self._contents

    @property
    def array(self) -> Array:
        return self._filled()[0]

    @property
    def info(self) -> TensorInfo:
        return self._filled()[1]

    @property
    def padded_array(self) -> Array:
        """The elements with the padding around them."""
        return Operand(self, *self.info.with_padding()).array

    @property
    def location(self) -> tuple[Hashable, int]:
        return None, self.array.ctypes.data

    @property
    def writable(self) -> bool:
        return bool(self.array.flags.writeable)

    def numpy(self) -> Array:
        return self.array


class Operand(NamedTuple):
    """A strided part of a tensor, as one launch sees it. `offset` counts elements from the tensor's first."""

    tensor: BaseTensor
    info: TensorInfo
    offset: int = 0

    @property
    def address(self) -> int:
        return self.tensor.location[1] + self.offset * self.info.dtype.size

    @property
    def array(self) -> Array:
        """A view of the elements of a host tensor."""
        return array_at(self.address, self.info, self.tensor.writable, base=self.tensor)

    def with_padding(self) -> Operand:
        whole, offset = self.info.with_padding()
        return Operand(self.tensor, whole, self.offset + offset)


class _ArrayInterface:
    def __init__(self, interface: dict[str, Any], base: object) -> None:
        self.__array_interface__, self.base = interface, base


def array_at(address: int, info: TensorInfo, writable: bool = False, base: object = None) -> Array:
    """An array over the memory at `address`, which keeps `base` alive."""
    interface = {
        "version": 3,
        "data": (address, not writable),
        "typestr": info.dtype.numpy.str,
        "shape": info.shape,
        "strides": tuple(stride * info.dtype.size for stride in info.strides),
    }
    return np.asarray(_ArrayInterface(interface, base))


def aligned_bytes(count: int) -> Array:
    memory = np.zeros(count + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:count]


def byte_span(info: TensorInfo, padding: bool = True) -> tuple[int, int]:
    """The bytes [low, high) that hold a tensor, counted from its first element.

    An empty tensor with padding may have that element's place outside them.
    """
    low = high = 0
    for extent, stride, sides in zip(info.shape, info.strides, info.padding, strict=True):
        before, after = sides if padding else (0, 0)
        if before + extent + after == 0:
            return 0, 0
        ends = -before * stride, (extent + after - 1) * stride
        low, high = low + min(ends), high + max(ends)
    return low * info.dtype.size, (high + 1) * info.dtype.size


def is_addressable(array: Array) -> bool:
    """Whether C can reach the elements through a typed pointer."""
    whole_steps = all(
        n < 2 or s % array.itemsize == 0 for n, s in zip(array.shape, array.strides, strict=True)
    )
    return array.size == 0 or bool(array.dtype.isnative and array.flags.aligned and whole_steps)


def _described(array: Array, description: TensorInfo | Quantization | None) -> tuple[Array, TensorInfo]:
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
    if not isinstance(description, TensorInfo | Quantization | None):
        raise ArgumentError(
            f"a Tensor is described by a Quantization or a TensorInfo, got {description!r:.80}"
        )
    if not isinstance(description, TensorInfo):
        dtype = _quantized_type(array, description) if description else dsl.dtypes.as_dtype(array.dtype)
        return array, TensorInfo(array.shape, dtype, description, strides=_strides(array))
    info = description
    if array.dtype != info.dtype.numpy:
        raise ArgumentError(f"a {info.dtype} tensor needs a {info.dtype.numpy} array, got {array.dtype}")
    whole = tuple(extent + sum(sides) for extent, sides in zip(info.shape, info.padding, strict=True))
    if array.shape not in (whole, info.shape):
        raise ArgumentError(f"the array has shape {array.shape}, but its description has {info.shape}")
    strides = _strides(array) if array.size else info.strides
    if strides != info.strides:
        layout: dict[str, Any] = {"strides": strides, "padding": info.padding, "valid": info.valid}
        info = TensorInfo(info.shape, info.dtype, info.quantization, **layout)
    if info.shape == whole:
        return array, info
    if array.shape == whole:
        # Not a slice, because numpy forgets where an empty one starts.
        first = array.ctypes.data - info.with_padding()[1] * array.itemsize
        return array_at(first, info, array.flags.writeable, base=array), info
    (low, high), (first, last) = byte_span(info), byte_bounds(_allocation(array))
    if (
        array.ctypes.data + low < first
        or array.ctypes.data + high > last
        or not is_distinct(info.with_padding()[0])
    ):
        raise ArgumentError(
            f"the array has no room for the padding {info.padding}; use Tensor.allocate(info)"
        )
    return array, info


def _strides(array: Array) -> tuple[int, ...]:
    if not is_addressable(array):
        raise ArgumentError("the array is misaligned or not in this machine's byte order; use a plain copy")
    return tuple(stride // array.itemsize for stride in array.strides)


def _allocation(array: Array) -> Array:
    """The largest array that `array` is known to be a view of."""
    owner: Any = array
    while (owner := getattr(owner, "base", None)) is not None:
        array = owner if isinstance(owner, np.ndarray) else array
    return array


def is_distinct(info: TensorInfo) -> bool:
    """Whether each axis steps over all those with smaller strides, so that no two elements are one."""
    reach = 1
    for stride, extent in sorted(zip(map(abs, info.strides), info.shape, strict=True)):
        if extent > 1 and stride < reach and info.size:
            return False
        reach += stride * (extent - 1)
    return True


def _quantized_type(array: Array, quantization: Quantization) -> DType:
    signed = dsl.qsymm8 if len(quantization.scales) > 1 else dsl.qasymm8_signed
    types = {"uint8": dsl.qasymm8, "int8": signed, "int16": dsl.qsymm16}
    if array.dtype.name not in types:
        raise ArgumentError(f"a quantized tensor holds uint8, int8 or int16, not {array.dtype}")
    return types[array.dtype.name]


_Padding = tuple[tuple[int, int, int], ...]


def get_padding_info(*tensors: BaseTensor | None) -> dict[BaseTensor, _Padding]:
    """A snapshot of the tensors' padding, for `has_padding_changed`. An empty Tensor has none."""
    return {tensor: _padding(tensor) for tensor in tensors if tensor is not None}


def has_padding_changed(snapshot: Mapping[BaseTensor, _Padding]) -> bool:
    """Whether any tensor's padding differs from what `get_padding_info` saw."""
    return any(_padding(tensor) != padding for tensor, padding in snapshot.items())


def _padding(tensor: BaseTensor) -> _Padding:
    if not isinstance(tensor, BaseTensor):
        raise ArgumentError(f"only a Tensor has padding, got {type(tensor).__name__}")
    padding = () if isinstance(tensor, Tensor) and tensor.is_empty else tensor.info.padding
    return tuple((axis, *sides) for axis, sides in enumerate(padding) if any(sides))
