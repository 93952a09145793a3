"""Kernels for the arithmetic on plain integers that ONNX has and the catalogue has not. Results wrap."""

from acl_gen import dsl
from acl_gen.dsl.ops.common.types import FLOATS, INTEGERS

_EXPONENT_BITS = 6  # past them, any base but 0, 1 and -1 overflows
_POWER_ERROR = 2.0**-21  # of dsl.power, relative to its result


@dsl.kernel(
    operands={
        "base": dsl.Input("..."),
        "exponent": dsl.Input("...", INTEGERS + FLOATS),
        "dst": dsl.Output("..."),
    },
    dtypes=INTEGERS,
)
def integer_power(base: dsl.Tensor, exponent: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The real power, rounded toward zero. It is exact for a whole exponent, and else computed in f32."""
    x, count = base[...], exponent[...].astype(dsl.s64, saturate=exponent.dtype.is_integer)
    result, square = dsl.where((x == 0) & (count != 0), 0, dsl.constant(1, dst.dtype)), x
    for bit in range(_EXPONENT_BITS):
        result = dsl.where((count >> bit) & 1 == 1, result * square, result)
        square = square * square
    result = dsl.where((count < 0) & (x.astype(dsl.s64) != 1) & (x.astype(dsl.s64) != -1), 0, result)
    if exponent.dtype.is_float:
        real = exponent[...].astype(dsl.f32)
        # A root that is whole must not be rounded down from just below.
        nearly = dsl.power(x.astype(dsl.f32), real) * (1 + _POWER_ERROR)
        result = dsl.where(dsl.trunc(real) == real, result, nearly.astype(dst.dtype))
    dst[...] = result


@dsl.kernel(
    operands={"lhs": dsl.Input("... m k"), "rhs": dsl.Input("... k n"), "dst": dsl.Output("... m n")},
    dtypes=INTEGERS,
)
def integer_matmul(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor) -> None:
    (m, n), (_, k) = dst.axes, lhs.axes
    dst[..., m, n] = dsl.sum(lhs[..., m, k] * rhs[..., k, n], k)
