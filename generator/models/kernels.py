"""The few small kernels that model formats need and the catalogue has not."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from acl_gen import dsl
from acl_gen.dsl.dtypes import ALL
from acl_gen.dsl.ops.common.elements import UNARY, map_elements
from acl_gen.dsl.ops.common.types import REALS
from acl_gen.dsl.ops.movement import copy_kernel


@dsl.operator()
def broadcast(plan: dsl.Plan, src: dsl.View, *, shape: tuple[int, ...]) -> None:
    """numpy's broadcast_to."""
    plan.launch(copy_kernel, src.broadcast_to(shape), plan.output(shape, src.dtype, src.quantization))


@dsl.operator()
def part_of(
    plan: dsl.Plan, src: dsl.View, *, slices: tuple[tuple[int | None, int | None, int | None], ...]
) -> None:
    """A start, a stop and a step for each axis. Unlike ops.strided_slice, it takes sizes that are ranges."""
    part = src[tuple(slice(*each) for each in slices)]
    plan.launch(copy_kernel, part, plan.output(part.shape, part.dtype, part.quantization))


class Lattice(NamedTuple):
    """Indices that rise or fall by a fixed step along each axis of their own. They may repeat."""

    first: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]

    def of(self, view: dsl.View, axis: int) -> dsl.View:
        """The view's entries at these indices of one axis."""
        shape, strides = [*view.shape], [*view.info.strides]
        offset = view.offset + self.first * strides[axis]
        shape[axis : axis + 1], strides[axis : axis + 1] = (
            self.shape,
            [step * strides[axis] for step in self.steps],
        )
        return dsl.View(
            view.storage, dsl.TensorInfo(shape, view.dtype, view.quantization, strides=strides), offset
        )


@dsl.operator()
def take_lattice(plan: dsl.Plan, src: dsl.View, *, lattice: Lattice) -> None:
    """Along the middle one of three axes."""
    part = Lattice(*lattice).of(src, 1)
    plan.launch(copy_kernel, part, plan.output(part.shape, part.dtype, part.quantization))


@dsl.kernel(operands={"dst": dsl.Output("n")}, dtypes=[dsl.s64])
def counting(dst: dsl.Tensor, start: int, count: int, step: int) -> None:
    dst.resize(n=count)
    (n,) = dst.axes
    dst[n] = (start + n * step).astype(dsl.s64)


@dsl.kernel(operands={"dst": dsl.Output("n")}, dtypes=[dsl.s64])
def listing(dst: dsl.Tensor, values: tuple[int, ...]) -> None:
    """Sizes as the elements of a tensor."""
    dst.resize(n=len(values))
    (n,) = dst.axes
    dst[n] = sum(dsl.where(n == at, dsl.constant(value, dsl.s64), 0) for at, value in enumerate(values))


_GATHERED: dict[str, dsl.Input | dsl.Output] = {
    "src": dsl.Input("outer entry inner"),
    "indices": dsl.Input("n", dsl.s32),
    "dst": dsl.Output("outer n inner"),
}


@dsl.kernel(operands=_GATHERED, dtypes=ALL)
def gather(src: dsl.Tensor, indices: dsl.Tensor, dst: dsl.Tensor, from_end: bool = True) -> None:
    """With `from_end` a negative index counts from the end. One that is out of range gives zero."""
    outer, n, inner = dst.axes
    entry = from_start(indices[n], src.shape[1], from_end)
    dst[outer, n, inner] = src.border("constant")[outer, entry, inner]


# A model does not check its indices, since one that is out of range is meant.
rows_or_zeros = dsl.kernel(operands=_GATHERED, dtypes=ALL, name="rows_or_zeros")(gather.body)


@dsl.kernel(
    operands={
        "src": dsl.Input("outer entry inner"),
        "indices": dsl.Input("outer n inner", dsl.s32),
        "dst": dsl.Output("outer n inner"),
    },
    dtypes=ALL,
)
def gather_along(src: dsl.Tensor, indices: dsl.Tensor, dst: dsl.Tensor) -> None:
    """As gather, with an index for each element."""
    outer, n, inner = dst.axes
    dst[outer, n, inner] = src.border("constant")[outer, from_start(indices[...], src.shape[1]), inner]


@dsl.kernel(
    operands={
        "src": dsl.Input("outer entry inner"),
        "points": dsl.Input("outer n part", dsl.s32),
        "dst": dsl.Output("outer n inner"),
    },
    dtypes=ALL,
)
def gather_points(
    src: dsl.Tensor, points: dsl.Tensor, dst: dsl.Tensor, extents: tuple[int, ...], from_end: bool = True
) -> None:
    """As gather, where the entries lie in a grid of `extents`."""
    outer, n, inner = dst.axes
    point = [points.border("checked")[outer, n, part] for part in range(len(extents))]
    dst[outer, n, inner] = src.border("constant")[outer, entry_of(point, extents, from_end), inner]


def entry_of(point: Sequence[dsl.Value], extents: Sequence[int], from_end: bool = True) -> dsl.Value:
    """The place of a point in a grid, in C order, or -1 for one outside it."""
    entry = dsl.constant(0, dsl.s32)
    for given, extent in zip(point, extents, strict=True):
        index = from_start(given, extent, from_end)
        entry = dsl.where((entry >= 0) & (index >= 0) & (index < extent), entry * extent + index, -1)
    return entry


def from_start(index: dsl.Value, extent: dsl.Value | int, from_end: bool = True) -> dsl.Value:
    return dsl.where(index < 0, index + extent, index) if from_end else index


@dsl.kernel(
    operands={"points": dsl.Input("n part"), "dst": dsl.Output("one")},
    dtypes=[dsl.s32],
    name="index_outside",
)
def _index_outside(
    points: dsl.Tensor, dst: dsl.Tensor, extents: tuple[int, ...], from_end: bool = True
) -> None:
    n = points.axes[0]
    found = dsl.constant(0, dsl.u32)
    for part, extent in enumerate(extents):
        index = points.border("checked")[n, part]
        is_inside = (index >= (-extent if from_end else 0)) & (index < extent)
        found = dsl.maximum(found, dsl.where(is_inside, 0, index).view(dsl.u32))
    dst[dst.axes] = dsl.max(found, n).view(dsl.s32)


@dsl.operator()
def index_outside(plan: dsl.Plan, points: dsl.View, *, extents: tuple[int, ...], from_end: bool) -> None:
    """One index that lies outside its extent, or 0 if none does. The indices take the extents in turn."""
    rows = points.reshape((points.info.size // len(extents), len(extents)))
    assert rows
    plan.launch(_index_outside, rows, plan.output((1,), dsl.s32), extents=extents, from_end=from_end)


@dsl.kernel(
    operands={
        "src": dsl.Input("outer entry inner"),
        "indices": dsl.Input("n tap", dsl.s32),
        "weights": dsl.Input("n tap", dsl.f32),
        "dst": dsl.Output("outer n inner"),
    },
    dtypes=(dsl.f32, dsl.f16),
)
def resample(src: dsl.Tensor, indices: dsl.Tensor, weights: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Each output is a weighted sum of a few entries."""
    (outer, n, inner), (_, tap) = dst.axes, weights.axes
    x = src.border("edge")[outer, indices[n, tap], inner].astype(dsl.f32)
    dst[outer, n, inner] = dsl.sum(x * weights[n, tap], tap).astype(dst.dtype)


@dsl.kernel(operands=UNARY, dtypes=REALS)
def pointwise(src: dsl.Tensor, dst: dsl.Tensor, function: Callable[[dsl.Value], dsl.Value]) -> None:
    dst[...] = map_elements(lambda x: dsl.quantize(function(dsl.dequantize(x, src)), dst), src[...])


@dsl.kernel(operands=UNARY, dtypes=(dsl.qasymm8, dsl.qasymm8_signed, dsl.qsymm16))
def truncated_sqrt(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """LiteRT's quantized square root, which rounds down."""

    def root(element: dsl.Value) -> dsl.Value:
        steps = (dsl.sqrt(dsl.dequantize(element, src)) / dst.scale).astype(dsl.s32)
        return dsl.saturating_add(steps, dst.zero_point).astype(dst.dtype, saturate=True)

    dst[...] = map_elements(root, src[...])


def sign(x: dsl.Value) -> dsl.Value:
    return dsl.where(x > 0, 1, dsl.where(x < 0, -1, x))


def softsign(x: dsl.Value) -> dsl.Value:
    return x / (1 + abs(x))


def reciprocal(x: dsl.Value) -> dsl.Value:
    return 1 / x


def tanh_gelu(x: dsl.Value) -> dsl.Value:
    return x * dsl.logistic(x * (1 + 0.044715 * (x * x)) * math.sqrt(8 / math.pi))
