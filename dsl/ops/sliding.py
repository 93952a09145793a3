"""The geometry of a window that slides over the spatial axes of a channels-last tensor."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import ValidationError, WrapValidator

from acl_gen import dsl

Pair = tuple[int, int]
Triple = tuple[int, int, int]
Rounding = Literal["floor", "ceil"]

_AXES = ("depth", "height", "width")


def _check_padding(padding: Any, check: Any) -> Any:
    try:
        return check(padding)
    except ValidationError:
        raise ValueError(
            'give (before, after) for each spatial axis, or "same", "same_lower" or "valid"'
        ) from None


Padding = Annotated[tuple[Pair, ...] | Literal["same", "same_lower", "valid"], WrapValidator(_check_padding)]


def slide(
    src: dsl.Tensor,
    dst: dsl.Tensor,
    size: Sequence[Any],
    stride: Sequence[int],
    padding: Sequence[Pair],
    dilation: Sequence[int],
    rounding: Literal[Rounding, "ceil_inside"] = "floor",
) -> None:
    """State the window's rules, and give `dst` its extents, which are labelled od, oh and ow.

    "ceil_inside" rounds up, but leaves out a last window that would start past the end of the input.
    """
    axes = zip(
        _AXES[-len(size) :], src.shape[1 : 1 + len(size)], size, stride, padding, dilation, strict=True
    )
    for axis, extent, taps, step, (before, after), spacing in axes:
        dsl.require(step >= 1, f"the stride along the {axis} must be at least 1")
        dsl.require(spacing >= 1, f"the dilation along the {axis} must be at least 1")
        dsl.require((before >= 0) & (after >= 0), f"the padding of the {axis} must not be negative")
        dsl.require(taps >= 1, f"the kernel's {axis} must be at least 1")
        travel = before + extent + after - spacing * (taps - 1) - 1
        dsl.require(
            travel >= 0, f"the kernel's {axis} is larger than the padded input's; pad more, or shrink it"
        )
        last = (travel if rounding == "floor" else travel + step - 1) // step
        if rounding == "ceil_inside":
            last = dsl.minimum(last, (before + extent - 1) // step)
        dst.resize(**{f"o{axis[0]}": last + 1})


def positions(
    outputs: Sequence[dsl.Value],
    taps: Sequence[dsl.Value],
    stride: Sequence[int],
    padding: Sequence[Pair],
    dilation: Sequence[int],
) -> list[dsl.Value]:
    """Where one tap of the window of one output lies in the input, along each spatial axis."""
    axes = zip(outputs, taps, stride, padding, dilation, strict=True)
    return [output * step + tap * spacing - before for output, tap, step, (before, _), spacing in axes]


def explicit_padding(
    padding: Padding,
    src: dsl.View,
    size: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> tuple[Pair, ...]:
    """(before, after) for each spatial axis. An odd element goes after, but before for "same_lower"."""
    if not isinstance(padding, str):
        if len(padding) != len(size):
            raise dsl.ArgumentError(
                f"padding needs {len(size)} pairs, one for each spatial axis of {src.shape}"
            )
        return padding
    sides = []
    for extent, taps, step, spacing in zip(src.shape[1:-1], size, stride, dilation, strict=True):
        total = max(spacing * (taps - 1) - (extent - 1) % max(step, 1), 0) * (padding != "valid")
        before = (total + (padding == "same_lower")) // 2
        sides.append((before, total - before))
    return tuple(sides)
