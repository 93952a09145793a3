"""The operator catalogue, written in the public language."""

from collections.abc import Mapping
from types import MappingProxyType

from acl_gen import dsl

from .fused import Activation, get_quantized_activation_min_max

__all__ = ["CATALOGUE", "Activation", "get_quantized_activation_min_max"]

CATALOGUE: Mapping[str, dsl.Operator] = MappingProxyType(
    {name: value for name, value in sorted(globals().items()) if isinstance(value, dsl.Operator)}
)
