"""Values that depend on constants alone, computed ahead and laid out in the order they are read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from acl_gen.dsl import evaluate
from acl_gen.dsl.dtypes import Array, DType
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace


@dataclass(frozen=True, eq=False)
class Packed:
    """A dense array that a routine reads in the place of constant operands, scales and tables.

    `trace` computes it from the kernel's own buffers, symbols and scalars. `data` is the result, where
    the constants were given to the lowering.
    """

    name: str
    dtype: DType
    size: Poly
    trace: Trace
    data: Array | None = None

    @property
    def is_one_value(self) -> bool:
        """Whether its data is known, and every element has the same bits."""
        if self.data is None or not self.data.size:
            return False
        bits = self.data.view(f"u{self.data.itemsize}")
        return bool((bits == bits[0]).all())

    def compute(self, values: Mapping[str, Any]) -> Array:
        """The flat array, from the values of the symbols and scalars and the arrays of the buffers."""
        shape = [extent.evaluate(values) for extent in self.trace.buffers[self.name].shape]
        array = np.zeros(shape, self.dtype.numpy)
        evaluate.run(self.trace, {**values, self.name: array})
        return array.reshape(-1)
