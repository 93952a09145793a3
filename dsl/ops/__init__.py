"""The operator catalogue, written in the public language.

Each module declares a family of operators, with the help of `common`. `references` and `examples` give each
operator what `check` needs.
"""

from collections.abc import Mapping
from types import MappingProxyType

from acl_gen import dsl

from . import examples, references  # noqa: F401
from .activations import activation
from .addition import add, sub
from .arithmetic import div, maximum, minimum, power, prelu, squared_difference
from .attending import attention, rotary_embedding
from .block_products import block_matmul
from .borders import fill_border, pad
from .common.activation import Activation, get_quantized_activation_min_max
from .concatenation import concatenate
from .conversion import cast, dequantize, quantize, requantize
from .convolution import conv2d, conv3d, depthwise_conv2d
from .cumulative import cumsum
from .descriptors import Conv3dInfo, Convolution3dDescriptor, Padding3D, Size3D
from .filtered_memory import svdf
from .fourier import fft, irfft, rfft
from .grid_sampling import grid_sample
from .logic import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    select,
)
from .matmul import batch_matmul, fully_connected
from .movement import copy, reshape, transpose
from .multiplication import complex_mul, mul
from .normalization import l2_normalize, log_softmax, softmax
from .pooling import average_pool, max_pool
from .ranges import range
from .recurrent import gru, lstm, rnn
from .recurrent_bytes import integer_lstm
from .reduction import argmax, argmin, reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum
from .resizing import resize
from .row_norms import layer_norm, rms_norm
from .scattering import scatter
from .selection import non_max_suppression, top_k
from .slicing import strided_slice
from .transposed_convolution import transpose_conv2d
from .unary import abs, ceil, cos, erf, exp, floor, log, neg, round, rsqrt, sin, sqrt

__all__ = [
    "CATALOGUE",
    "Activation",
    "Conv3dInfo",
    "Convolution3dDescriptor",
    "Padding3D",
    "Size3D",
    "abs",
    "activation",
    "add",
    "argmax",
    "argmin",
    "attention",
    "average_pool",
    "batch_matmul",
    "block_matmul",
    "cast",
    "ceil",
    "complex_mul",
    "concatenate",
    "conv2d",
    "conv3d",
    "copy",
    "cos",
    "cumsum",
    "depthwise_conv2d",
    "dequantize",
    "div",
    "equal",
    "erf",
    "exp",
    "fft",
    "fill_border",
    "floor",
    "fully_connected",
    "get_quantized_activation_min_max",
    "greater",
    "greater_equal",
    "grid_sample",
    "gru",
    "integer_lstm",
    "irfft",
    "l2_normalize",
    "layer_norm",
    "less",
    "less_equal",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "lstm",
    "max_pool",
    "maximum",
    "minimum",
    "mul",
    "neg",
    "non_max_suppression",
    "not_equal",
    "pad",
    "power",
    "prelu",
    "quantize",
    "range",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "requantize",
    "reshape",
    "resize",
    "rfft",
    "rms_norm",
    "rnn",
    "rotary_embedding",
    "round",
    "rsqrt",
    "scatter",
    "select",
    "sin",
    "softmax",
    "sqrt",
    "squared_difference",
    "strided_slice",
    "sub",
    "svdf",
    "top_k",
    "transpose",
    "transpose_conv2d",
]

CATALOGUE: Mapping[str, dsl.Operator] = MappingProxyType(
    {name: value for name, value in sorted(globals().items()) if isinstance(value, dsl.Operator)}
)
