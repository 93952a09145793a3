import math

from acl_gen import dsl

Matrix = tuple[float, float, float, float, float, float]  # two rows: where x and y of the source go

COS, SIN = math.cos(math.radians(10)), math.sin(math.radians(10))
# Ten degrees to the left, around the middle of 640 x 480 pixels.
TURN = (COS, SIN, 320 * (1 - COS) - 240 * SIN, -SIN, COS, 320 * SIN + 240 * (1 - COS))


def blend(first: dsl.Value, second: dsl.Value, share: dsl.Value) -> dsl.Value:
    """`share` counts 256ths. A step down wraps around, and so does the sum that brings it back."""
    wide_first, wide_second, wide_share = (each.astype(dsl.u16) for each in (first, second, share))
    return first + dsl.rounding_shift(wide_second * wide_share - wide_first * wide_share, 8).astype(dsl.u8)


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def warp_affine(src: dsl.Tensor, dst: dsl.Tensor, matrix: Matrix = TURN) -> None:
    """The image turned, scaled, sheared and moved. Each pixel lies between four of the source."""
    h, w = dst.axes
    a, b, across, c, d, down = matrix
    scale = 256 / (a * d - b * c)  # of the inverse matrix, which then gives 256ths of a pixel
    x = dsl.rint(w * (d * scale) - (across * d + (h - down) * b) * scale).astype(dsl.s32)
    y = dsl.rint((across * c + (h - down) * a) * scale - w * (c * scale)).astype(dsl.s32)
    image, top, left = src.border("edge"), y >> 8, x >> 8
    above, below = (blend(image[row, left], image[row, left + 1], x.astype(dsl.u8)) for row in (top, top + 1))
    dst[h, w] = blend(above, below, y.astype(dsl.u8))
