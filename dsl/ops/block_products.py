"""Products with weights of 4 or 8 bits, in blocks that each have a scale."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from acl_gen import dsl

from .common.types import FLOATS

Bits = Literal[4, 8]
BIAS = dsl.Input("co", FLOATS, constant=True, optional=True)
SCALES = dsl.Input("co block", FLOATS, constant=True)
ZERO_POINTS = dsl.Input("co block", (dsl.u8, dsl.s8), constant=True, optional=True)


def weight_steps(weights: dsl.Tensor, bits: Bits, *index: dsl.Value) -> dsl.Value:
    """One weight as it is stored, as an s32."""
    nibbles = dsl.s4 if weights.dtype == dsl.s8 else dsl.u4
    return (weights.view(nibbles) if bits == 4 else weights)[index].astype(dsl.s32)


def usual_zero_point(dtype: dsl.DType, bits: int) -> int:
    """The middle of the range."""
    return 0 if dtype == dsl.s8 else 1 << bits - 1


class Column(NamedTuple):
    """The weights of one output, in the block at the axis `block`."""

    block: dsl.Value
    blocks: dsl.Value
    size: int
    steps: Callable[[dsl.Value], dsl.Value]  # by the position, as s32 around 0
    zero_point: dsl.Value | None  # among those steps, if it is not 0
    scale: dsl.Value


Elements = Callable[[dsl.Value], dsl.Value]  # of a block, by their position


def row_times_column(
    src: dsl.Tensor, column: Column, quantize: bool, product: Callable[[Elements], dsl.Value] | None = None
) -> dsl.Value:
    """`product` may stand for the sum of a block of the quantized row times the steps."""
    block, blocks, size, steps, zero_point, scale = column
    dsl.require(src.shape[0] == blocks * size, "a row of src must be as long as the blocks of the weights")
    position = dsl.axis(size, "position")
    if not quantize:
        weight = steps(position) if zero_point is None else steps(position) - zero_point
        of_block = dsl.sum(
            src[..., block * size + position].astype(dsl.f32) * weight.astype(dsl.f32), position
        )
        return dsl.sum(of_block * scale.astype(dsl.f32), block)

    row_steps, row_scales = dsl.quantize_blocks(src, blocks, size)

    def row(at: dsl.Value) -> dsl.Value:
        return row_steps(block, at).astype(dsl.s32)

    @dsl.stage(shape=blocks, place="whole")
    def row_sums(block: dsl.Value) -> dsl.Value:
        return dsl.sum(row_steps(block, position).astype(dsl.s32), position).astype(dsl.f32)

    of_block = (product(row) if product else dsl.sum(row(position) * steps(position), position)).astype(
        dsl.f32
    )
    if zero_point is not None:
        of_block -= row_sums(block) * zero_point.astype(dsl.f32)
    return dsl.sum(of_block * row_scales(block) * scale.astype(dsl.f32), block)


@dsl.kernel(
    operands={
        "src": dsl.Input("... ci"),
        "weights": dsl.Input("co block byte", (dsl.u8, dsl.s8), constant=True),
        "scales": SCALES,
        "zeros": ZERO_POINTS,
        "bias": BIAS,
        "dst": dsl.Output("... co"),
    },
    dtypes=FLOATS,
    static=["byte"],
    name="block_matmul",
)
def block_matmul_kernel(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    scales: dsl.Tensor,
    zeros: dsl.Tensor | None,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    bits: Bits = 4,
    q8: bool = False,
) -> None:
    """Each row of src times the weights, block by block. With `q8`, the rows are quantized to bytes first."""
    (co, block, _), (_, blocks, block_bytes) = weights.axes, weights.shape
    middle = usual_zero_point(weights.dtype, bits)

    def steps(position: dsl.Value) -> dsl.Value:
        return weight_steps(weights, bits, co, block, position) - middle

    zero_point = None if zeros is None else zeros[co, block].astype(dsl.s32) - middle
    column = Column(block, blocks, int(block_bytes) * 8 // bits, steps, zero_point, scales[co, block])
    total = row_times_column(src, column, q8)
    dst[..., co] = (total if bias is None else total + bias[co].astype(dsl.f32)).astype(dst.dtype)


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32, {"fast_math": True}),
        dsl.Form(dsl.f32, {"bits": 8, "bias": True}),
        dsl.Form(dsl.f16, {"zero_points": True, "fast_math": True}),
    ]
)
def block_matmul(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    scales: dsl.View,
    zero_points: dsl.View | None = None,
    bias: dsl.View | None = None,
    *,
    bits: Bits = 4,
    fast_math: bool = False,
) -> None:
    """src (..., ci) times weights (co, blocks, bytes) of 4 or 8 bits, plus bias (co).

    A weight is (its integer - the zero point) * the scale, both (co, blocks). The first of two 4-bit integers
    is the low half of its byte. They are signed in s8, and unsigned in u8, where the zero point is by default
    the middle of the range. With `fast_math`, each block of src is first quantized to 8 bits.
    """
    if weights.rank != 3 or not src.rank or src.shape[-1] != weights.shape[1] * weights.shape[2] * 8 // bits:
        raise dsl.ArgumentError(
            f"weights {weights.shape} must be laid out (co, blocks, bytes), and hold {bits} bits for each "
            f"element of a row of src {src.shape}"
        )
    for name, view in {"scales": scales, "zero_points": zero_points}.items():
        if view and view.shape != weights.shape[:2]:
            raise dsl.ArgumentError(f"{name} has shape {view.shape}, but needs {weights.shape[:2]}")
    dst = plan.output((*src.shape[:-1], weights.shape[0]), src.dtype)
    plan.launch(block_matmul_kernel, src, weights, scales, zero_points, bias, dst, bits=bits, q8=fast_math)
