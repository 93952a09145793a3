"""The best few of many: the largest elements, and the boxes that no better one overlaps."""

import math

from acl_gen import dsl
from acl_gen.dsl import sizes

from .common.axes import checked_axis
from .common.elements import require_same_quantization
from .common.moving import moved_output
from .common.types import FLOATS, QUANTIZED

_RANKED = (*FLOATS, *QUANTIZED, dsl.u8, dsl.s8, dsl.u16, dsl.s16, dsl.s32)


def _rank_of(x: dsl.Value) -> dsl.Value:
    """An s32 that rises with the value. NaN is the highest, and both zeros are equal."""
    if not x.dtype.is_float:
        return x.astype(dsl.s32)
    bits = x.astype(dsl.f32).view(dsl.s32)
    magnitude = bits & dsl.s32.max
    return dsl.where(dsl.isnan(x), dsl.s32.max, dsl.where(bits < 0, -magnitude, magnitude))


@dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.Output("...", dsl.s32)}, dtypes=_RANKED)
def top_k_ranks(src: dsl.Tensor, dst: dsl.Tensor, largest: bool) -> None:
    """Integers that are the higher, the sooner an element is chosen."""
    dst[...] = _rank_of(src[...]) if largest else ~_rank_of(src[...])


@dsl.kernel(operands={"ranks": dsl.Input("... n"), "dst": dsl.Output("... k")}, dtypes=[dsl.s32])
def top_k_positions(ranks: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Each step finds the highest rank after the one before it; of equal ones, the first."""
    (n,), (k,) = ranks.axes, dst.axes
    dsl.require(ranks.shape[0] <= dsl.s32.max, "positions must fit in s32")
    rank, position = ranks[..., n], n.astype(dsl.s32)

    def next_best(last: tuple[dsl.Value, dsl.Value]) -> tuple[dsl.Value, dsl.Value]:
        is_left = (rank < last[0]) | ((rank == last[0]) & (position > last[1]))
        best = dsl.max(dsl.where(is_left, rank, dsl.s32.min), n)
        start = dsl.where(best == last[0], last[1], -1)
        return best, dsl.min(dsl.where((rank == best) & (position > start), position, dsl.s32.max), n)

    dst[..., k] = dsl.scan(next_best, (dsl.constant(dsl.s32.max, dsl.s32), dsl.constant(-1, dsl.s32)), k)[1]


@dsl.kernel(
    operands={
        "src": dsl.Input("... n"),
        "positions": dsl.Input("... k", dsl.s32),
        "dst": dsl.Output("... k"),
    },
    dtypes=_RANKED,
)
def top_k_values(src: dsl.Tensor, positions: dsl.Tensor, dst: dsl.Tensor) -> None:
    require_same_quantization(dst, src)
    (k,) = dst.axes
    dst[..., k] = src.border("edge")[..., positions[..., k]]


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.qasymm8_signed, {"largest": False})], acl="CPPTopKV")
def top_k(plan: dsl.Plan, src: dsl.View, *, k: int, axis: int = -1, largest: bool = True) -> None:
    """The k largest or smallest elements along an axis, the best first, and their s32 positions.

    Equal elements keep their order, and NaN counts as the largest. It reads the axis twice for each of the k.
    """
    axis = checked_axis(axis, src)
    if not 0 <= k <= src.shape[axis]:
        raise dsl.ArgumentError(f"k is {k}, but must be from 0 to {src.shape[axis]}, the extent of the axis")
    shape = [k if at == axis else extent for at, extent in enumerate(src.shape)]
    order = [*(at for at in range(src.rank) if at != axis), axis]
    values = moved_output(plan, shape, src.dtype, src.quantization).transpose(order)
    positions, rows = plan.output(shape, dsl.s32).transpose(order), src.transpose(order)
    ranks = plan.temporary(rows.shape, dsl.s32)
    plan.launch(top_k_ranks, rows, ranks, largest=largest)
    plan.launch(top_k_positions, ranks, positions)
    plan.launch(top_k_values, rows, positions, values)


@dsl.kernel(operands={"scores": dsl.Input("..."), "dst": dsl.Output("...", dsl.s32)})
def nms_candidates(scores: dsl.Tensor, dst: dsl.Tensor, threshold: float) -> None:
    """The rank of each box that is in the running. The lowest s32 marks the others."""
    dst[...] = dsl.where(scores[...] > threshold, _rank_of(scores[...]), dsl.s32.min)


@dsl.kernel(operands={"ranks": dsl.Input("... n"), "dst": dsl.Output("...")}, dtypes=[dsl.s32])
def nms_best(ranks: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The position of the best box that is left, or -1."""
    (n,) = ranks.axes
    dsl.require(ranks.shape[0] <= dsl.s32.max, "positions must fit in s32")
    best = dsl.max(ranks[..., n], n)
    position = dsl.min(dsl.where(ranks[..., n] == best, n.astype(dsl.s32), dsl.s32.max), n)
    dst[...] = dsl.where(best > dsl.s32.min, position, -1)


@dsl.kernel(
    operands={
        "boxes": dsl.Input("... n 4"),
        "chosen": dsl.Input("...", dsl.s32),
        "ranks": dsl.InOut("... n", dsl.s32),
    }
)
def nms_suppress(boxes: dsl.Tensor, chosen: dsl.Tensor, ranks: dsl.Tensor, threshold: float) -> None:
    """Takes the chosen box out of the running, and each that overlaps it by more than the threshold."""
    (n,) = ranks.axes

    def sides(at: dsl.Value) -> list[tuple[dsl.Value, dsl.Value]]:
        corners = [[boxes.border("edge")[..., at, axis + far] for far in (0, 2)] for axis in (0, 1)]
        return [(dsl.minimum(*pair), dsl.maximum(*pair)) for pair in corners]

    own, other = sides(n), sides(chosen[...])
    shared = (dsl.minimum(a[1], b[1]) - dsl.maximum(a[0], b[0]) for a, b in zip(own, other, strict=True))
    height, width = (dsl.maximum(length, 0) for length in shared)
    areas = (dsl.rounded((down[1] - down[0]) * (across[1] - across[0])) for down, across in (own, other))
    overlap = dsl.rounded(height * width)
    is_out = (overlap / (sum(areas) - overlap) > threshold) | (n.astype(dsl.s32) == chosen[...])
    ranks[..., n] = dsl.where(is_out, dsl.s32.min, ranks[..., n])


@dsl.kernel(operands={"dst": dsl.Output("...")}, dtypes=[dsl.s32])
def nms_none(dst: dsl.Tensor) -> None:
    dst[...] = -1


@dsl.kernel(operands={"chosen": dsl.Input("n"), "dst": dsl.Output("1", dsl.u8)}, dtypes=[dsl.s32])
def nms_any(chosen: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Whether any row had a box left."""
    dst[0] = (dsl.max(chosen[...], chosen.axes) >= 0).astype(dsl.u8)


@dsl.kernel(operands={"positions": dsl.Input("... k"), "dst": dsl.Output("...")}, dtypes=[dsl.s32])
def nms_count(positions: dsl.Tensor, dst: dsl.Tensor) -> None:
    (k,) = positions.axes
    dst[...] = dsl.sum((positions[..., k] >= 0).astype(dsl.s32), k)


@dsl.operator(forms=[dsl.Form(dsl.f32)], acl="CPPNonMaximumSuppression")
def non_max_suppression(
    plan: dsl.Plan,
    boxes: dsl.View,
    scores: dsl.View,
    *,
    max_output: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
) -> None:
    """Of boxes (..., n, 4) with scores (..., n): the s32 positions of the best, and how many there are.

    A box is two opposite corners. Boxes with a score above `score_threshold` are taken, the highest first,
    unless the area that one shares with a box already taken is over `iou_threshold` of the area of both. The
    positions (..., max_output) end in -1. Several classes of scores may share the boxes, which broadcast.
    """
    if not scores.rank or boxes.shape[-2:] != (scores.shape[-1], 4):
        raise dsl.ArgumentError(
            f"boxes {boxes.shape} must end in (n, 4), where scores {scores.shape} end in n"
        )
    if max_output < 0:
        raise dsl.ArgumentError(f"max_output is {max_output}, but must not be negative")
    corners, batch = boxes.broadcast_to((*scores.shape, 4)), scores.shape[:-1]
    positions, count = plan.output((*batch, max_output), dsl.s32), plan.output(batch, dsl.s32)
    ranks = plan.temporary(scores.shape, dsl.s32)
    plan.launch(nms_candidates, scores, ranks, threshold=score_threshold)
    plan.launch(nms_none, positions)
    goes_on = plan.temporary((1,), dsl.u8)
    for turn in plan.chunks(sizes.lesser(max_output, scores.shape[-1])):
        best = turn.of(positions, -1)[..., 0]
        plan.launch(nms_best, ranks, best)
        if rows := best.reshape((best.info.size,)):
            plan.launch(nms_any, rows, goes_on)
            plan.stop_if_zero()
        plan.launch(nms_suppress, corners, best, ranks, threshold=iou_threshold)
    plan.launch(nms_count, positions, count)
