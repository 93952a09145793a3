"""The language in which kernels are declared. A decorated Python function comes in, and a `Trace` of its
arithmetic goes out, for each choice of types. Nothing here knows a target.

    kernels, operands, tensor, value    what an author writes with
    functions, maths, reductions...     the functions of the language
    graph, poly, trace, build           what a body becomes when it runs on symbols
    facts, spans, ordering              the proofs: indices stay inside, and points may run in any order
    primitives, evaluate                what each operation means, in numpy
    operators, plan, view, call         operators, and the launches that a call of one becomes
"""

from .blocks import quantize_blocks
from .dtypes import (
    DType,
    f16,
    f32,
    f64,
    qasymm8,
    qasymm8_signed,
    qsymm8,
    qsymm16,
    s8,
    s16,
    s32,
    s64,
    u8,
    u16,
    u32,
    u64,
)
from .errors import ArgumentError, Error, KernelError, ScheduleWarning
from .formats import bf16, s4, u4
from .functions import (
    absolute,
    absolute_difference,
    ceil,
    clip,
    constant,
    doubling_high_multiply,
    floor,
    function,
    halving_add,
    isnan,
    leading_zeros,
    maximum,
    minimum,
    popcount,
    reciprocal,
    require,
    rint,
    round_away,
    rounded,
    rounding_halving_add,
    rounding_shift,
    saturating_add,
    saturating_subtract,
    sqrt,
    trunc,
    truncate_divide,
    where,
)
from .functions import absolute as abs
from .info import Quantization, TensorInfo
from .kernels import Kernel, kernel
from .maths import atan2, cos, erf, exp, expm1, log, log1p, logistic, power, rsqrt, sin, tanh
from .operands import Between, InOut, Input, Output, Scalar
from .operators import Example, Form, Operator, Tolerance, operator
from .plan import Plan
from .quantized import dequantize, fixed_point, quantize, requantize, rescale
from .reductions import allow_half_sums, argmax, argmin, axis, max, mean, min, prod, sum, tabulate
from .scans import cumsum, scan
from .stages import stage
from .tables import table
from .tensor import Tensor
from .value import Value
from .view import View

__all__ = [
    "ArgumentError",
    "Between",
    "DType",
    "Error",
    "Example",
    "Form",
    "InOut",
    "Input",
    "Kernel",
    "KernelError",
    "Operator",
    "Output",
    "Plan",
    "Quantization",
    "Scalar",
    "ScheduleWarning",
    "Tensor",
    "TensorInfo",
    "Tolerance",
    "Value",
    "View",
    "abs",
    "absolute",
    "absolute_difference",
    "allow_half_sums",
    "argmax",
    "argmin",
    "atan2",
    "axis",
    "bf16",
    "ceil",
    "clip",
    "constant",
    "cos",
    "cumsum",
    "dequantize",
    "doubling_high_multiply",
    "erf",
    "exp",
    "expm1",
    "f16",
    "f32",
    "f64",
    "fixed_point",
    "floor",
    "function",
    "halving_add",
    "isnan",
    "kernel",
    "leading_zeros",
    "log",
    "log1p",
    "logistic",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "operator",
    "popcount",
    "power",
    "prod",
    "qasymm8",
    "qasymm8_signed",
    "qsymm8",
    "qsymm16",
    "quantize",
    "quantize_blocks",
    "reciprocal",
    "requantize",
    "require",
    "rescale",
    "rint",
    "round_away",
    "rounded",
    "rounding_halving_add",
    "rounding_shift",
    "rsqrt",
    "s4",
    "s8",
    "s16",
    "s32",
    "s64",
    "saturating_add",
    "saturating_subtract",
    "scan",
    "sin",
    "sqrt",
    "stage",
    "sum",
    "table",
    "tabulate",
    "tanh",
    "trunc",
    "truncate_divide",
    "u4",
    "u8",
    "u16",
    "u32",
    "u64",
    "where",
]
