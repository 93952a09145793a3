"""The elements of one buffer by flat address, which refuses every address that is not one of them."""

import numpy as np

from acl_gen.dsl import TensorInfo
from acl_gen.generator.runtime.tensor import array_at

_UNSET_BYTE = 0xA5  # what new scratch memory holds
_ATOMICS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


class IllegalProgramError(AssertionError):
    """A program did what none may, whatever its results."""


class Memory:
    """`cells[origin]` is the element at address 0, and `owned` says which cells are the buffer's."""

    def __init__(self, name, cells, origin=0, owned=None):
        self.name, self.cells, self._origin = name, cells, origin
        self._owned = np.ones(len(cells), bool) if owned is None else owned

    @classmethod
    def of_operand(cls, name, operand, first_byte):
        """The operand's own memory, not a copy, with address 0 at `first_byte`."""
        info, dtype = operand.info, operand.info.dtype.storage
        places = np.zeros(1, np.int64)
        for extent, stride in zip(info.shape, info.strides, strict=True):
            places = (places[:, None] + np.arange(extent) * stride).reshape(-1)
        if not places.size:
            return cls(name, np.zeros(0, dtype.numpy))
        lowest = int(places.min())
        owned = np.bincount(places - lowest) > 0
        start = operand.address + lowest * dtype.size
        cells = array_at(start, TensorInfo(owned.shape, dtype), operand.tensor.writable, operand.tensor)
        return cls(name, cells, (first_byte - start) // dtype.size, owned)

    @classmethod
    def scratch(cls, name, dtype, size):
        return cls(name, np.full(size * dtype.size, _UNSET_BYTE, np.uint8).view(dtype.numpy))

    def read(self, addresses, wanted):
        """Zero where an address is not `wanted`."""
        addresses, wanted = np.broadcast_arrays(addresses, wanted)
        values = np.zeros(addresses.shape, self.cells.dtype)
        values[wanted] = self.cells[self._places(addresses[wanted], "read")]
        return values

    def write(self, addresses, values, wanted):
        addresses, values, wanted = np.broadcast_arrays(addresses, values, wanted)
        self.cells[self._places(addresses[wanted], "written")] = values[wanted]

    def combine(self, kind, addresses, values, wanted):
        """An atomic update, which sees those of the other items."""
        addresses, values, wanted = np.broadcast_arrays(addresses, values, wanted)
        _ATOMICS[kind].at(self.cells, self._places(addresses[wanted], "updated"), values[wanted])

    def _places(self, addresses, verb):
        places = addresses + self._origin
        inside = (places >= 0) & (places < len(self.cells))
        inside[inside] = self._owned[places[inside]]
        if not inside.all():
            raise IllegalProgramError(f"{self.name}[{addresses[~inside][0]}] is {verb}, outside the tensor")
        return places
