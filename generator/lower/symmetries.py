"""Notes which constants leave out the lowest byte, so that two of their products fit 16 bits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from acl_gen.dsl.dtypes import Array, s8
from acl_gen.dsl.trace import Trace


def with_symmetries(trace: Trace, constants: Mapping[str, Array] | None) -> Trace:
    """With each constant of signed bytes marked, if none of them is -128."""
    marked = {
        name: replace(trace.buffers[name], is_symmetric=True)
        for name, data in (constants or {}).items()
        if name in trace.buffers and data.dtype == np.int8 and data.min(initial=0) > s8.min
    }
    return replace(trace, buffers={**trace.buffers, **marked}) if marked else trace
