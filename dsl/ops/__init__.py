"""The operator catalogue, written in the public language."""

from collections.abc import Mapping
from types import MappingProxyType

from acl_gen import dsl

from . import (  # noqa: F401
    image_checks,
    product_checks,
    reduction_checks,
)
from .convolution import conv2d, conv3d, depthwise_conv2d, transpose_conv2d
from .descriptors import Conv3dInfo, Convolution3dDescriptor, Padding3D, Size3D
from .fused import Activation, get_quantized_activation_min_max
from .matmul import batch_matmul, fully_connected
from .normalization import l2_normalize, log_softmax, softmax
from .pooling import average_pool, max_pool
from .reduction import argmax, argmin, reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum
from .resizing import resize

__all__ = [
    "CATALOGUE",
    "Activation",
    "Conv3dInfo",
    "Convolution3dDescriptor",
    "Padding3D",
    "Size3D",
    "argmax",
    "argmin",
    "average_pool",
    "batch_matmul",
    "conv2d",
    "conv3d",
    "depthwise_conv2d",
    "fully_connected",
    "get_quantized_activation_min_max",
    "l2_normalize",
    "log_softmax",
    "max_pool",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "resize",
    "softmax",
    "transpose_conv2d",
]

CATALOGUE: Mapping[str, dsl.Operator] = MappingProxyType(
    {name: value for name, value in sorted(globals().items()) if isinstance(value, dsl.Operator)}
)
