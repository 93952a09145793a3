"""The tensors of one call, by slot."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from acl_gen.dsl.operands import DST, INT, SRC_VEC


class Slot(IntEnum):
    """Compute Library's slot ids. Input i of an operator that takes any number is in SRC_VEC + i."""

    SRC_0, SRC_1, SRC_2, SRC_3, SRC_4, SRC_5, SRC_6 = range(7)
    DST_0, DST_1, DST_2 = range(DST, DST + 3)
    INT_0, INT_1, INT_2, INT_3, INT_4 = range(INT, INT + 5)
    SRC_VEC, DST_VEC, INT_VEC = SRC_VEC, 512, 1024
    SRC, DST, INT, BIAS = SRC_0, DST_0, INT_0, SRC_2


def slot_name(slot: int) -> str:
    if slot >= Slot.SRC_VEC:
        return f"SRC_VEC + {slot - Slot.SRC_VEC}"
    first = max(base for base in (Slot.SRC, Slot.DST, Slot.INT) if base <= slot)
    return f"{first.name[:3]}_{slot - first}"


class TensorPack:
    """Maps slots to Tensors or numpy arrays. Only a mutable entry can be written; adding again replaces."""

    def __init__(self, tensors: Mapping[int, Any] | None = None) -> None:
        self._entries = {slot: (tensor, True) for slot, tensor in (tensors or {}).items()}

    def __len__(self) -> int:
        return len(self._entries)

    def add_tensor(self, slot: int, tensor: Any) -> None:
        self._entries[slot] = tensor, True

    def add_const_tensor(self, slot: int, tensor: Any) -> None:
        self._entries[slot] = tensor, False

    def remove_tensor(self, slot: int) -> None:
        self._entries.pop(slot, None)

    def get_tensor(self, slot: int) -> Any:
        """The mutable entry, or None."""
        tensor, mutable = self._entries.get(slot, (None, False))
        return tensor if mutable else None

    def get_const_tensor(self, slot: int) -> Any:
        """The entry, const or mutable, or None."""
        return self._entries.get(slot, (None, False))[0]
