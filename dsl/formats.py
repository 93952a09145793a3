"""Numbers that C has no type for. A tensor of integers holds them, and a view of it reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .dtypes import DType, as_dtype, f32, plain, s8, u8, u16, u32
from .errors import KernelError
from .functions import constant, isnan, where
from .value import Operand, Value, from_index, index_of

if TYPE_CHECKING:
    from .tensor import Tensor


@dataclass(frozen=True, repr=False)
class StoredFormat:
    """A way to store a number, for `Tensor.view`. Its values are computed as `computed`."""

    name: str
    bits: int
    computed: DType

    def __repr__(self) -> str:
        return self.name


u4, s4, bf16 = StoredFormat("u4", 4, u8), StoredFormat("s4", 4, s8), StoredFormat("bf16", 16, f32)
_BF16_QUIET_BIT = 0x40


class TensorView:
    """What `Tensor.view` gives. Only the last axis counts other elements than the tensor's own."""

    def __init__(self, tensor: Tensor, element: Any) -> None:
        self._tensor, self._own = tensor, tensor.dtype.storage
        self._element = element if isinstance(element, StoredFormat) else as_dtype(element).storage
        if not self._own.is_integer or not (tensor.shape or self._own.bits == self._element.bits):
            raise KernelError(
                f"{tensor.name} cannot be viewed as {element}",
                'declare it as integers with a named last axis, as in dsl.Input("... n", dsl.u8)',
            )

    @property
    def shape(self) -> tuple[Value, ...]:
        *leading, last = self._tensor.shape
        return (*leading, last * self._own.bits // self._element.bits)

    def __getitem__(self, key: Any) -> Value:
        *leading, last = key if isinstance(key, tuple) else (key,)
        if last is Ellipsis and self._element.bits != self._own.bits:
            raise KernelError(f"a view as {self._element} needs its last index", "write it, as in [..., k]")
        if self._element.bits < self._own.bits:
            return self._decoded(self._field(leading, last))
        return self._decoded(self._joined(leading, last))

    def __setitem__(self, key: Any, value: Operand) -> None:
        if self._element.bits != self._own.bits:
            raise KernelError(
                f"{self._element} cannot be stored into {self._own}, which has another width",
                "join the bits with << and |, and store whole elements",
            )
        bits = _to_bf16(constant(value, f32)) if self._element is bf16 else constant(value, self._element)
        self._tensor[key] = bits.view(self._own)

    def _field(self, leading: Sequence[Any], last: Any) -> Value:
        """The bits of one of the several that lie in an element, the first lowest."""
        count, bits, unsigned = (
            self._own.bits // self._element.bits,
            self._element.bits,
            self._unsigned(self._own),
        )
        last = last if (index := index_of(last)) is None else from_index(index)
        word: Value = self._tensor[*leading, last // count].view(unsigned)
        shift: Value = (last % count * bits).astype(unsigned)
        return (word >> shift) & (1 << bits) - 1

    def _joined(self, leading: Sequence[Any], last: Any) -> Value:
        """The bits of one that spans several elements, the lowest first."""
        count, whole = self._element.bits // self._own.bits, self._unsigned(self._element)
        if count == 1:
            return self._tensor[*leading, last].view(whole)
        joined = constant(0, whole)
        for at in range(count):
            part = self._tensor[*leading, last * count + at].view(self._unsigned(self._own))
            joined |= part.astype(whole) << at * self._own.bits
        return joined

    @staticmethod
    def _unsigned(like: DType | StoredFormat) -> DType:
        return plain("uint", like.bits)

    def _decoded(self, bits: Value) -> Value:
        if self._element is bf16:
            return (bits.astype(u32) << 16).view(f32)
        if self._element is s4:
            return (bits.astype(s8) << 4) >> 4
        if self._element is u4:
            return bits.astype(u8)
        return bits.astype(self._unsigned(self._element)).view(self._element)


def _to_bf16(x: Value) -> Value:
    """The bits of the nearest, with ties to even."""
    bits = x.view(u32)
    nearest = bits + 0x7FFF + (bits >> 16 & 1) >> 16
    return where(isnan(x), bits >> 16 | _BF16_QUIET_BIT, nearest).astype(u16)
