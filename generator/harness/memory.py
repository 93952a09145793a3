"""Tensors between guard pages, with canaries in every byte that is not theirs."""

from __future__ import annotations

import ctypes
import functools
import mmap

import numpy as np

from acl_gen.dsl import TensorInfo
from acl_gen.dsl.dtypes import Array

from ..runtime.tensor import Tensor, byte_span

_NO_ACCESS = 0


@functools.lru_cache(maxsize=128)
def _region(slot: int, pages: int) -> Array:
    """Bytes with an inaccessible page on each side. Each `slot` has its own."""
    page = mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, (pages + 2) * page, mmap.MAP_PRIVATE), np.uint8)
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    for guard in (whole[:page], whole[-page:]):
        if protect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), _NO_ACCESS):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
    return whole[page:-page]


class Guarded:
    """A tensor whose last byte, or with `at_start` its first, touches a guard page."""

    def __init__(self, slot: int, info: TensorInfo, at_start: bool) -> None:
        low, high = byte_span(info)
        self._bytes = _region(slot, (high - low) // mmap.PAGESIZE + 1)
        # As floats these are NaN or huge, so a stray read shows. They differ by tensor, so a stray copy does.
        self._bytes[:] = 0xFF - slot % 64
        self._first = -low if at_start else len(self._bytes) - high
        strides = [stride * info.dtype.size for stride in info.strides]
        if high > low:
            array = np.ndarray(info.shape, info.dtype.numpy, self._bytes, self._first, strides)
        else:
            array = np.ndarray(info.shape, info.dtype.numpy, self._bytes, self._first)
        self.tensor = Tensor(array, info)
        self._before = self._bytes

    def watch(self) -> None:
        self._before = self._bytes.copy()

    def stray_write(self, writable: Array | None) -> int | None:
        """The offset, in elements, of the first change since `watch` outside the view `writable`."""
        now = self._bytes.copy()
        if writable is not None and writable.size:
            offset = writable.ctypes.data - self._bytes.ctypes.data
            views = [
                np.ndarray(writable.shape, f"u{writable.itemsize}", memory, offset, writable.strides)
                for memory in (now, self._before)
            ]
            views[0][...] = views[1]
        changed = np.flatnonzero(now != self._before)
        return (int(changed[0]) - self._first) // self.tensor.dtype.size if changed.size else None


def laid_out(info: TensorInfo, scenario: str, extra_padding: int = 0) -> TensorInfo:
    """`info` with the strides that the scenario calls for."""
    if not info.rank or (scenario not in ("rows", "strided", "reversed") and not extra_padding):
        return info
    padding = [*info.padding[:-1], (info.padding[-1][0], info.padding[-1][1] + extra_padding)]
    strides: list[int] = []
    stride = 2 if scenario == "strided" else 1
    for extent, sides in zip(reversed(info.shape), reversed(padding), strict=True):
        strides.insert(0, -stride if scenario == "reversed" else stride)
        stride = stride * max(extent + sum(sides), 1) + (3 if scenario == "rows" else 0)
    return restrided(info, strides, padding)


def restrided(
    info: TensorInfo, strides: list[int], padding: list[tuple[int, int]] | None = None
) -> TensorInfo:
    layout = {"padding": padding or info.padding, "valid": info.valid}
    return TensorInfo(info.shape, info.dtype, info.quantization, strides=strides, **layout)
