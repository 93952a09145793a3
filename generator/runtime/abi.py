"""The structs of acl_gen.h, filled in from Python."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import cffi
import numpy as np

from acl_gen.dsl import ArgumentError, TensorInfo
from acl_gen.dsl.dtypes import ALL, DType, s64

from ..c.contract_support import template_text
from .tensor import aligned_bytes
from .window import Box

_DTYPE_CODES = {dtype: code for code, dtype in enumerate(ALL, 1)}


@functools.cache
def ffi(word: DType = s64) -> cffi.FFI:
    """The header itself is the source of the layouts, which are the same on x86-64 and AArch64.

    For a machine whose `word` has 32 bits, numbers of that size stand for pointers and sizes.
    """
    directives = r"/\*.*?\*/|#ifdef __cplusplus.*?#endif|^#(?!define \w+ \d).*?$"
    header = re.sub(directives, "", template_text("project/acl_gen.h"), flags=re.DOTALL | re.MULTILINE)
    if word != s64:
        header = re.sub(r"const \w+ \*|\bsize_t\b", "uint32_t ", header).replace("ptrdiff_t", "int32_t")
    made = cffi.FFI()
    made.cdef(header)
    return made


class Frame:
    """One block of memory with a pack, the descriptions that it points to, windows and parameters.

    `pointers` is as in a `Request`.
    """

    def __init__(self, tensors: int, boxes: Sequence[Box], params: bytes, word: DType = s64) -> None:
        self._word, self._ffi = word, ffi(word)
        sizes = [self._ffi.sizeof(f"acl_gen_{kind}") for kind in ("pack", "tensor", "window")]
        self.memory = aligned_bytes(sizes[0] + tensors * sizes[1] + len(boxes) * sizes[2] + len(params) + 16)
        self.pointers: dict[int, int] = {}
        self._next: int = self.memory.ctypes.data
        self.pack, self._pack = self._take("acl_gen_pack")
        self.windows = [self._window(box) for box in boxes]
        self.params = self.memory.ctypes.data + len(self.memory) - len(params) - 8 if params else 0
        self.memory[len(self.memory) - len(params) - 8 : -8] = np.frombuffer(params, np.uint8)

    def _take(self, ctype: str) -> tuple[int, Any]:
        address = self._next
        self._next += self._ffi.sizeof(ctype)
        return address, self._ffi.cast(f"{ctype} *", address)

    def _point(self, struct: Any, field: str, address: int) -> None:
        place = int(self._ffi.cast("uintptr_t", self._ffi.addressof(struct, field)))
        self.pointers[place] = address
        if self._word == s64:  # any other machine is another process, which moves the pointers anyway
            setattr(struct, field, self._ffi.cast("void *", address))

    def _window(self, box: Iterable[tuple[int, int]]) -> int:
        address, window = self._take("acl_gen_window")
        window.axes = axes = [(start, end, 1) for start, end in box]
        window.rank = len(axes)
        return address

    def add(
        self, slot: int, info: TensorInfo, data: int, mutable: bool, *, offset: int = 0, scales: int = 0
    ) -> None:
        """The first element is `offset` bytes after `data`. `scales` points to several, or is 0."""
        if any(abs(number) > self._word.max for number in (*info.shape, *info.strides)):
            raise ArgumentError(f"a tensor of the shape {info.shape} is too large for a machine of 32 bits")
        place, tensor = self._take("acl_gen_tensor")
        tensor.dtype, tensor.rank = _DTYPE_CODES[info.dtype], info.rank
        tensor.shape, tensor.strides = info.shape, info.strides
        tensor.padding, tensor.valid, tensor.offset = info.padding, info.valid, offset % 2**self._word.bits
        self._point(tensor, "data", data)
        if given := info.quantization:
            tensor.quantization = {
                "scale": given.scales[0],
                "zero_point": given.zero_point,
                "axis": given.axis,
            }
            self._point(tensor.quantization, "scales", scales)
        entry = self._pack.entries[self._pack.size]
        self._pack.size += 1
        entry.slot, entry.is_mutable = slot, mutable
        self._point(entry, "tensor", place)
