"""The inputs that a user turns into constants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.dtypes import Array

from ...program.layers import Origin
from ..errors import need, printable
from ..graph import Graph, GraphTensor, constant
from . import movement


def checked_constants(constants: Any) -> dict[str, Array]:
    if not isinstance(constants, Mapping | None):
        raise ArgumentError(f'constants maps inputs to values, as in {{"sr": 16000}}, got {constants!r:.80}')
    return {str(name): _array(str(name), value) for name, value in (constants or {}).items()}


def _array(name: str, value: Any) -> Array:
    refusal = ArgumentError(f"the constant {printable(name)} must be a number or an array, got {value!r:.80}")
    try:
        array = np.asarray(value)
    except ValueError:
        raise refusal from None
    if array.dtype.kind not in "biuf":
        raise refusal
    return array


def as_constant(graph: Graph, tensor: GraphTensor, value: Array) -> GraphTensor:
    """The value is repeated to fill the input's shape, as numpy broadcasts."""
    name, dtype = printable(tensor.name), tensor.dtype
    with np.errstate(all="ignore"):
        stored = value.astype(dtype.numpy)
    need(
        dtype.is_float or (stored == value).all(),
        f"the input {name} is {dtype.storage}, which cannot hold its constant",
    )
    graph.origins = (Origin("Constant", tensor.name),)
    result = movement.broadcast(
        graph, constant(stored, dtype, tensor.quantization, tensor.name), tensor.shape
    )
    need(
        result.shape == tensor.shape,
        f"the input {name} has shape {tensor.shape}, but its constant {value.shape}",
    )
    return result
