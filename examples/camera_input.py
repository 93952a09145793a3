"""A camera's frame as a network's input, in one pass and with no image in between.

OpenCV takes three calls, and writes the whole frame as RGB first:

    rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
    small = cv2.resize(rgb, (224, 224))
    result = cv2.addWeighted(small, 1 / (deviation * step), small, 0, -mean / (deviation * step), dtype=CV_8S)
"""

from collections.abc import Callable

from acl_gen import dsl

SIDE = 224


def source_of(at: dsl.Value, extent: dsl.Value) -> tuple[dsl.Value, dsl.Value]:
    """The pixel before the centre of an output pixel, and the 256ths of the way from it to the next."""
    position = dsl.rint((at.astype(dsl.f32) + 0.5) * (extent * 256 / SIDE) - 128).astype(dsl.s32)
    return position >> 8, position.astype(dsl.u8)


def blend(first: dsl.Value, second: dsl.Value, share: dsl.Value) -> dsl.Value:
    """A step down wraps around in unsigned types, and so does the sum that brings it back."""
    wide_first, wide_second, wide_share = (each.astype(dsl.u16) for each in (first, second, share))
    return first + dsl.rounding_shift(wide_second * wide_share - wide_first * wide_share, 8).astype(dsl.u8)


@dsl.kernel(
    operands={
        "y": dsl.Input("h w", dsl.u8),
        "uv": dsl.Input("half_h half_w 2", dsl.u8),
        "dst": dsl.Output("row column 3"),
    },
    dtypes=[dsl.s8],
)
def camera_input(
    y: dsl.Tensor,
    uv: dsl.Tensor,
    dst: dsl.Tensor,
    mean: float = 114.0,
    deviation: float = 57.0,
    step: float = 0.02,
) -> None:
    """NV12 to 224 x 224 pixels of RGB, normalized, as multiples of `step`.

    It resizes before it converts, so only the pixels of the result are converted.
    """
    dst.resize(row=SIDE, column=SIDE)
    row, column, _ = dst.axes
    (top, down), (left, across) = source_of(row, y.shape[0]), source_of(column, y.shape[1])

    def resized(pixel: Callable[[dsl.Value, dsl.Value], dsl.Value]) -> dsl.Value:
        above, below = (blend(pixel(at, left), pixel(at, left + 1), across) for at in (top, top + 1))
        return blend(above, below, down).astype(dsl.f32)

    luma = 1.164 * dsl.maximum(resized(lambda h, w: y.border("edge")[h, w]) - 16, 0)
    u = resized(lambda h, w: uv.border("edge")[h >> 1, w >> 1, 0]) - 128
    v = resized(lambda h, w: uv.border("edge")[h >> 1, w >> 1, 1]) - 128
    for field, colour in enumerate([1.596 * v, -0.391 * u - 0.813 * v, 2.018 * u]):
        normalized = (dsl.clip(luma + colour, 0, 255) - mean) * (1 / (deviation * step))
        dst[row, column, field] = dsl.rint(normalized).astype(dsl.s8, saturate=True)
