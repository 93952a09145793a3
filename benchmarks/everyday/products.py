"""Products of two matrices that are both given at run time, in each of the four layouts."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.generator.bench.calls import Invocation

SIZE = 128
_MULTIPLY_ADDS_PER_CYCLE = {32: 8, 8: 32}  # by the bits of a factor: two pipes of fmla, or of sdot


class Product(NamedTuple):
    name: str
    written_as: str
    dtype: dsl.DType
    layout: str
    invocation: Invocation

    @property
    def limit_cycles(self) -> float:
        return SIZE**3 / _MULTIPLY_ADDS_PER_CYCLE[self.dtype.bits]


def _as_kernel(dtype: dsl.DType, lhs_axes: str, rhs_axes: str) -> Invocation:
    wide = dsl.f32 if dtype.is_float else dsl.s32

    @dsl.kernel(
        operands={
            "lhs": dsl.Input(lhs_axes, dtype),
            "rhs": dsl.Input(rhs_axes, dtype),
            "dst": dsl.Output("m n", wide),
        }
    )
    def product(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor) -> None:
        m, n = dst.axes
        k = lhs.axes[lhs_axes.split().index("k")]
        dst[m, n] = dsl.sum(lhs[lhs.axes].astype(wide) * rhs[rhs.axes].astype(wide), k)

    return Invocation(product, dsl.Example([dsl.TensorInfo((SIZE, SIZE), dtype)] * 2))


def _as_operator(dtype: dsl.DType, lhs_axes: str, rhs_axes: str) -> Invocation:
    def matrix(scale: float, zero_point: int) -> dsl.TensorInfo:
        quantization = dsl.Quantization(scale, zero_point) if dtype.is_quantized else None
        return dsl.TensorInfo((SIZE, SIZE), dtype, quantization)

    arguments = {"transpose_lhs": lhs_axes == "k m", "transpose_rhs": rhs_axes == "n k"}
    example = dsl.Example([matrix(0.02, -3), matrix(0.03, 5)], arguments)
    return Invocation(ops.batch_matmul, example, [matrix(1.1, 2)])


def _products() -> list[Product]:
    ways = [
        ("kernel", _as_kernel, dsl.f32),
        ("kernel", _as_kernel, dsl.s8),
        ("batch_matmul", _as_operator, dsl.f32),
        ("batch_matmul", _as_operator, dsl.qasymm8_signed),
    ]
    products = []
    for (way, call, dtype), lhs, rhs in itertools.product(ways, ("m k", "k m"), ("k n", "n k")):
        layout = f"{lhs}_{rhs}".replace(" ", "")
        name = f"{way}_{'f32' if dtype.is_float else 'int8'}_{layout}"
        products.append(Product(name, way, dtype, f"[{lhs}] x [{rhs}]", call(dtype, lhs, rhs)))
    return products


PRODUCTS = _products()
