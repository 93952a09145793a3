"""What the elementwise and data-movement operators share: operands, checks, and result handling."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from acl_gen import dsl
from acl_gen.dsl.sizes import broadcast_shapes

from .fused import Fused

UNARY = {"src": dsl.Input("..."), "dst": dsl.Output("...")}
BINARY = {"lhs": dsl.Input("..."), "rhs": dsl.Input("..."), "dst": dsl.Output("...")}

Overflow: TypeAlias = Literal["wrap", "saturate"]


def broadcast(**operands: dsl.View) -> tuple[int, ...]:
    """The shape that the operands broadcast to."""
    try:
        return broadcast_shapes(*(view.shape for view in operands.values()))
    except ValueError:
        shapes = " and ".join(f"{name} {view.shape}" for name, view in operands.items())
        raise dsl.ArgumentError(
            f"{shapes} do not broadcast; counted from the last axis, extents must be equal or 1"
        ) from None


def same_quantization(src: dsl.Tensor, dst: dsl.Tensor) -> dsl.Value:
    return (src.scale == dst.scale) & (src.zero_point == dst.zero_point)


def require_same_quantization(dst: dsl.Tensor, *sources: dsl.Tensor) -> None:
    """For kernels that take elements over as they are. Python checks qsymm8, which may have many scales."""
    if dst.dtype.is_quantized and dst.dtype != dsl.qsymm8:
        for src in sources:
            dsl.require(same_quantization(src, dst), f"{src.name} and dst must have the same quantization")


def requantizes(dst: dsl.View, sources: Sequence[dsl.View]) -> bool:
    return any(src.quantization != dst.quantization for src in sources)


def finish(result: dsl.Value, dst: dsl.Tensor, fused: Fused) -> dsl.Value:
    """The element of `dst` for a result, after the activation. An integer result is an element already."""
    if result.dtype.is_float:
        return dsl.quantize(fused.of_real(dsl.rounded(result)), dst)
    if not fused.only_clamps:
        raise dsl.ArgumentError(f"{fused.curve} has no meaning for {dst.dtype}; use a ReLU, or cast to f32")
    if fused.clip is None:
        return result
    if dst.dtype.is_quantized:
        low, high = fused.element_bounds(dst)
    else:
        low, high = dsl.ceil(fused.clip[0]), dsl.floor(fused.clip[1])
    return dsl.clip(result, low.astype(dst.dtype), high.astype(dst.dtype))


def map_elements(entry: Callable[[dsl.Value], dsl.Value], x: dsl.Value) -> dsl.Value:
    """entry(x), through a table where `x` is one byte."""
    return dsl.tabulate(entry, x) if x.dtype.bits == 8 else entry(x)


def choose(condition: dsl.Value, chosen: dsl.Value, other: dsl.Value) -> dsl.Value:
    """dsl.where for data that only moves: f16 is not converted on the way."""
    if chosen.dtype == dsl.f16:
        return dsl.where(condition, chosen.view(dsl.u16), other.view(dsl.u16)).view(dsl.f16)
    return dsl.where(condition, chosen, other)
