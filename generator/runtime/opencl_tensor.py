"""Tensors in the memory of an OpenCL device."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Hashable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, TensorInfo, u8
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from .opencl_device import Connection, cl
from .tensor import BaseTensor, Tensor, array_at, byte_span


class DeviceTensor(BaseTensor):
    """Made by the backend's `allocate` and `to_device`. Its first element is `offset` bytes into `buffer`."""

    def __init__(self, connection: Connection, info: TensorInfo, buffer: Any, offset: int) -> None:
        self.connection, self._info, self.buffer, self.offset = connection, info, buffer, offset

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} tensor on {self.connection.name}>"

    @property
    def info(self) -> TensorInfo:
        return self._info

    @property
    def location(self) -> tuple[Hashable, int]:
        return self.buffer, self.offset

    def numpy(self) -> Array:
        return self.to_host().array

    def to_host(self) -> Tensor:
        """A copy with the same layout, once the work that was queued is done."""
        host = Tensor.allocate(self.info)
        low, high = byte_span(self.info)
        if high > low:
            with self.connection.reporting():
                target = _bytes_at(host.location[1] + low, high - low)
                cl.enqueue_copy(self.connection.queue, target, self.buffer, src_offset=self.offset + low)
        return host


def _bytes_at(address: int, count: int) -> Array:
    return array_at(address, TensorInfo((count,), u8), writable=True)


def allocate(connection: Connection, info: TensorInfo) -> DeviceTensor:
    low, high = byte_span(info)
    with connection.reporting():
        buffer = connection.buffer(high - low)
        cl.enqueue_fill_buffer(connection.queue, buffer, np.uint8(0), 0, buffer.size)
    return DeviceTensor(connection, info, buffer, -low)


def upload(connection: Connection, array: Array) -> Any:
    """A buffer with the bytes of a dense array."""
    with connection.reporting():
        buffer = connection.buffer(array.nbytes)
        if array.size:
            cl.enqueue_copy(connection.queue, buffer, array)
    return buffer


def to_device(connection: Connection, tensor: Tensor) -> DeviceTensor:
    low, high = byte_span(tensor.info)
    buffer = upload(
        connection, _bytes_at(tensor.location[1] + low, high - low) if high > low else np.empty(0)
    )
    return DeviceTensor(connection, tensor.info, buffer, -low)


# A host output comes back whole, so threads that compute parts of one must take turns.
_round_trip = threading.Lock()


@contextlib.contextmanager
def resident(
    connection: Connection, tensors: Mapping[Storage, BaseTensor], written: Set[Storage]
) -> Iterator[Mapping[Storage, BaseTensor]]:
    on_host = any(isinstance(tensors[storage], Tensor) for storage in written)
    with _round_trip if on_host else contextlib.nullcontext():
        yield from _placed(connection, tensors, written)


def _placed(
    connection: Connection, tensors: Mapping[Storage, BaseTensor], written: Set[Storage]
) -> Iterator[Mapping[Storage, BaseTensor]]:
    """Host tensors that are the same memory share a buffer, so that a call in place runs in place."""
    copies: dict[tuple[int, int], Any] = {}
    placed: dict[Storage, DeviceTensor] = {}
    for storage, tensor in tensors.items():
        if isinstance(tensor, Tensor):
            low, high = byte_span(tensor.info)
            span = tensor.location[1] + low, high - low
            if span not in copies:
                copies[span] = to_device(connection, tensor).buffer
            placed[storage] = DeviceTensor(connection, tensor.info, copies[span], -low)
        elif isinstance(tensor, DeviceTensor) and tensor.connection is connection:
            placed[storage] = tensor
        else:
            raise ArgumentError(f"a tensor is on another device than {connection.name}; use .numpy()")
    yield placed
    for storage in written:
        if isinstance(tensor := tensors[storage], Tensor):
            # Only its own elements, since the gaps between them are not the tensor's.
            tensor.padded_array[...] = placed[storage].to_host().padded_array
