import numpy as np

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


@dsl.kernel(operands={"src": dsl.Input("h w 3"), "dst": dsl.Output("y w 3")}, dtypes=[dsl.u8])
def resize_down(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    y, w, colour = dst.axes
    top, share = source_of(y, src.shape[0])
    image = src.border("edge")
    dst[y, w, colour] = blend(image[top, w, colour], image[top + 1, w, colour], share)


@dsl.kernel(operands={"src": dsl.Input("y w 3"), "dst": dsl.Output("y x 3")}, dtypes=[dsl.u8])
def resize_across(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    y, x, colour = dst.axes
    left, share = source_of(x, src.shape[1])
    image = src.border("edge")
    dst[y, x, colour] = blend(image[y, left, colour], image[y, left + 1, colour], share)


@dsl.operator(forms=[dsl.Form(dsl.u8)])
def resize_224(plan: dsl.Plan, src: dsl.View) -> None:
    """An image of any size as 224 x 224 pixels, each between the four nearest of the source.

    Rows go first: they are blended in whole vectors, and leave half as many pixels to pick one by one.
    """
    rows = plan.temporary((SIDE, *src.shape[1:]), dsl.u8)
    plan.launch(resize_down, src, rows)
    plan.launch(resize_across, rows, plan.output((SIDE, SIDE, 3), dsl.u8))


@resize_224.reference
def expected(plan: dsl.Plan, src: np.ndarray) -> np.ndarray:
    def along_first_axis(image: np.ndarray) -> np.ndarray:
        positions = (np.arange(SIDE) + 0.5) * len(image) / SIDE - 0.5
        return np.apply_along_axis(lambda line: np.interp(positions, range(len(line)), line), 0, image)

    return np.rint(along_first_axis(along_first_axis(src).swapaxes(0, 1)).swapaxes(0, 1)).astype(np.uint8)


@resize_224.example
def example(dtype: dsl.DType, width: int, rng: np.random.Generator) -> dsl.Example:
    shape = (int(rng.integers(1, 300)), 1 + 7 * width, 3)
    return dsl.Example([dsl.TensorInfo(shape, dtype)], tolerance=dsl.Tolerance(ulps=2))
