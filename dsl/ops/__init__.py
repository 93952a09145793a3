"""The operator catalogue, written in the public language."""

from collections.abc import Mapping
from types import MappingProxyType

from acl_gen import dsl

from . import product_checks  # noqa: F401  (registers references and examples)
from .convolution import conv2d, conv3d, depthwise_conv2d, transpose_conv2d
from .fused import Activation, get_quantized_activation_min_max
from .matmul import batch_matmul, fully_connected

__all__ = [
    "CATALOGUE",
    "Activation",
    "batch_matmul",
    "conv2d",
    "conv3d",
    "depthwise_conv2d",
    "fully_connected",
    "get_quantized_activation_min_max",
    "transpose_conv2d",
]

CATALOGUE: Mapping[str, dsl.Operator] = MappingProxyType(
    {name: value for name, value in sorted(globals().items()) if isinstance(value, dsl.Operator)}
)
