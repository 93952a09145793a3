"""Attention, with an online softmax: the keys come a chunk at a time, so the scores are never stored whole.

Each query keeps the highest score so far, the sum of exp(score - highest), and the values weighted by those
terms. When a chunk raises the highest score, both sums shrink to match.
"""

import math
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import sizes

from .common.types import FLOATS
from .movement import copy_kernel

# With these, one head's scores and its keys stay in a core's first cache.
_QUERIES_AT_ONCE = 32
_KEYS_AT_ONCE = 128
# It starts the highest score. Unlike -inf it can be subtracted from a score that is masked out.
_LOWEST = float(np.finfo(np.float32).min)


@dsl.kernel(operands={"query": dsl.Input("... d"), "dst": dsl.Output("... d", dsl.f32)}, dtypes=FLOATS)
def attention_queries(query: dsl.Tensor, dst: dsl.Tensor, scale: float) -> None:
    """The queries times the scale, or with a scale of 0, over the root of their length."""
    usual = 1 / dsl.sqrt(query.shape[0].astype(dsl.f32))
    dst[...] = query[...].astype(dsl.f32) * dsl.where(scale == 0, usual, dsl.constant(scale, dsl.f32))


@dsl.kernel(operands={"dst": dsl.Output("...")})
def attention_start(dst: dsl.Tensor, value: float) -> None:
    dst[...] = value


@dsl.kernel(
    operands={
        "queries": dsl.Input("... row d", dsl.f32),
        "keys": dsl.Input("... k d"),
        "dst": dsl.Output("... row k", dsl.f32),
    },
    dtypes=FLOATS,
)
def attention_scores(queries: dsl.Tensor, keys: dsl.Tensor, dst: dsl.Tensor) -> None:
    (row, k), (_, d) = dst.axes, keys.axes
    dst[..., row, k] = dsl.sum(queries[..., row, d] * keys[..., k, d].astype(dsl.f32), d)


@dsl.kernel(
    operands={
        "mask": dsl.Input("... i head k", (*FLOATS, dsl.u8), optional=True),
        "scores": dsl.InOut("... i head k"),
    }
)
def attention_mask(
    mask: dsl.Tensor | None, scores: dsl.Tensor, cap: float | None, low: int | None, high: int | None
) -> None:
    """Query i sees the keys from `i + low` to `i + high` that the mask allows."""
    i, _, k = scores.axes
    score = scores[...] if cap is None else cap * dsl.tanh(scores[...] / cap)
    if mask is not None and mask.dtype.is_float:
        score = score + mask[...].astype(dsl.f32)
    elif mask is not None:
        score = dsl.where(mask[...] != 0, score, -math.inf)
    for is_seen in ([] if low is None else [k >= i + low]) + ([] if high is None else [k <= i + high]):
        score = dsl.where(is_seen, score, -math.inf)
    scores[...] = score


@dsl.kernel(operands={"scores": dsl.Input("... k"), "highest": dsl.InOut("..."), "decay": dsl.Output("...")})
def attention_highest(scores: dsl.Tensor, highest: dsl.Tensor, decay: dsl.Tensor) -> None:
    """`decay` is what the earlier terms shrink by."""
    raised = dsl.maximum(highest[...], dsl.max(scores[...], scores.axes[0]))
    decay[...] = dsl.exp(highest[...] - raised)
    highest[...] = raised


@dsl.kernel(operands={"highest": dsl.Input("..."), "scores": dsl.InOut("... k")})
def attention_terms(highest: dsl.Tensor, scores: dsl.Tensor) -> None:
    scores[...] = dsl.exp(scores[...] - highest[...])


@dsl.kernel(operands={"terms": dsl.Input("... k"), "decay": dsl.Input("..."), "total": dsl.InOut("...")})
def attention_total(terms: dsl.Tensor, decay: dsl.Tensor, total: dsl.Tensor) -> None:
    total[...] = dsl.rounded(total[...] * decay[...]) + dsl.sum(terms[...], terms.axes[0])


@dsl.kernel(
    operands={
        "values": dsl.Input("... k d"),
        "terms": dsl.Input("... row k", dsl.f32),
        "decay": dsl.Input("... row", dsl.f32),
        "blend": dsl.InOut("... row d", dsl.f32),
    },
    dtypes=FLOATS,
)
def attention_blend(values: dsl.Tensor, terms: dsl.Tensor, decay: dsl.Tensor, blend: dsl.Tensor) -> None:
    (row, d), (k, _) = blend.axes, values.axes
    new = dsl.sum(terms[..., row, k] * values[..., k, d].astype(dsl.f32), k)
    blend[...] = dsl.rounded(blend[...] * decay[..., row]) + new


@dsl.kernel(
    operands={
        "blend": dsl.Input("... d", dsl.f32),
        "total": dsl.Input("...", dsl.f32),
        "dst": dsl.Output("... d"),
    },
    dtypes=FLOATS,
)
def attention_result(blend: dsl.Tensor, total: dsl.Tensor, dst: dsl.Tensor) -> None:
    """A query that sees no key gives zeros."""
    dst[...] = (blend[...] * dsl.where(total[...] == 0, 0, 1 / total[...])).astype(dst.dtype)


class _Rows(NamedTuple):
    """Scratch (batch, heads of the keys, queries, heads that share each, columns)."""

    view: dsl.View

    def apart(self, queries: int, columns: int) -> dsl.View:
        return self.view[:, :, :queries, :, :columns]

    def joined(self, queries: int, columns: int) -> dsl.View:
        """With the heads that share their keys as further rows of one product."""
        batch, heads, most, sharing, width = self.view.shape
        rows = self.view.reshape((batch, heads, most * sharing, width))
        assert rows
        return rows[:, :, : queries * sharing, :columns]


def _by_group(view: dsl.View, groups: int, sharing: int) -> dsl.View:
    """(batch, heads, queries, columns) in the order of `_Rows`."""
    batch, _, queries, columns = view.shape
    batch_stride, head_stride, query_stride, column_stride = view.info.strides
    strides = (batch_stride, head_stride * sharing, query_stride, head_stride, column_stride)
    info = dsl.TensorInfo((batch, groups, queries, sharing, columns), view.dtype, strides=strides)
    return dsl.View(view.storage, info, view.offset)


def _check(query: dsl.View, key: dsl.View, value: dsl.View) -> None:
    if not query.rank == key.rank == value.rank == 4:
        raise dsl.ArgumentError(
            "query, key and value must each have the axes (batch, heads, positions, size)"
        )
    if key.shape[:3] != value.shape[:3] or query.shape[::3] != key.shape[::3]:
        raise dsl.ArgumentError(
            f"query {query.shape}, key {key.shape} and value {value.shape} must share the batch; "
            "key must have the size of query, and the heads and positions of value"
        )
    if not query.dtype == key.dtype == value.dtype or query.dtype not in FLOATS:
        raise dsl.ArgumentError("query, key and value must be all f32 or all f16")


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f32, {"causal": True}),
        dsl.Form(dsl.f32, {"mask": True}),
        dsl.Form(dsl.f16, {"causal": True}),
    ]
)
def attention(
    plan: dsl.Plan,
    query: dsl.View,
    key: dsl.View,
    value: dsl.View,
    mask: dsl.View | None = None,
    *,
    scale: float = 0.0,
    causal: bool = False,
    offset: int | None = None,
    window: tuple[int | None, int | None] = (None, None),
    softcap: float | None = None,
) -> None:
    """softmax(query · key * scale + mask) · value, each (batch, heads, positions, size). It sums in f32.

    Several heads of the query may share each of the key's. A scale of 0 means 1 / sqrt(size). The mask
    broadcasts to (batch, heads, queries, keys); one of u8 hides a key where it is 0. Query i stands at key
    `i + offset`, and by default the last at the last, as after a cache of earlier keys. It sees no later key
    if `causal`, and at most `window` keys before and after its own. `softcap` limits scores as c * tanh(x /
    c).
    """
    _check(query, key, value)
    (batch, heads, queries, size), (_, groups, keys, value_size) = query.shape, value.shape
    if groups == 0 or heads != (sharing := heads // groups) * groups:
        raise dsl.ArgumentError(f"the {heads} heads of query must be a multiple of the {groups} of key")
    dst = _by_group(plan.output((batch, heads, queries, value_size), query.dtype), groups, sharing)
    query = _by_group(query, groups, sharing)
    mask = mask and _by_group(mask.broadcast_to((batch, heads, queries, keys)), groups, sharing)
    offset = keys - queries if offset is None else offset
    before, after = window[0], 0 if causal else window[1]
    most_queries, most_keys = (
        min(sizes.largest(n), most) for n, most in ((queries, _QUERIES_AT_ONCE), (keys, _KEYS_AT_ONCE))
    )
    scaled, scores, blend, highest, total, decay = (
        _Rows(plan.temporary((batch, groups, most_queries, sharing, columns), dsl.f32))
        for columns in (size, most_keys, value_size, 1, 1, 1)
    )
    for rows in plan.chunks(queries, _QUERIES_AT_ONCE):
        count, position = rows.count, rows.start + offset
        highests, totals, decays = (each.joined(count, 1)[..., 0] for each in (highest, total, decay))
        blends = blend.joined(count, value_size)
        plan.launch(attention_queries, rows.of(query, 2), scaled.apart(count, size), scale=scale)
        for view, start in ((highests, _LOWEST), (totals, 0.0), (blends, 0.0)):
            plan.launch(attention_start, view, value=start)
        seen = keys if after is None else sizes.lesser(keys, sizes.greater(position + count + after, 0))
        for columns in plan.chunks(seen, _KEYS_AT_ONCE):
            terms, own = scores.joined(count, columns.count), position - columns.start
            plan.launch(attention_scores, scaled.joined(count, size), columns.of(key, 2), terms)
            if mask or softcap or (before, after) != (None, None):
                plan.launch(
                    attention_mask,
                    mask and columns.of(rows.of(mask, 2), 4),
                    scores.apart(count, columns.count),
                    cap=softcap or None,
                    low=None if before is None else own - before,
                    high=None if after is None else own + after,
                )
            plan.launch(attention_highest, terms, highests, decays)
            plan.launch(attention_terms, highests, terms)
            plan.launch(attention_total, terms, decays, totals)
            plan.launch(attention_blend, columns.of(value, 2), terms, decays, blends)
        plan.launch(
            attention_result, blend.apart(count, value_size), total.apart(count, 1)[..., 0], rows.of(dst, 2)
        )


@dsl.kernel(
    operands={
        "src": dsl.Input("... half j"),
        "cos": dsl.Input("... j"),
        "sin": dsl.Input("... j"),
        "dst": dsl.Output("... half j"),
    },
    dtypes=FLOATS,
    static=["half"],
)
def rotary_pairs(src: dsl.Tensor, cos: dsl.Tensor, sin: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Turns each point (src[0, j], src[1, j]) by its angle."""
    half, j = dst.axes
    turned = src[..., 1 - half, j] * sin[..., j]
    dst[...] = src[...] * cos[..., j] + dsl.where(half == 0, -turned, turned)


def _in_pairs(view: dsl.View, count: int, interleaved: bool) -> dsl.View:
    *leading, step = view.info.strides
    strides = (*leading, step, 2 * step) if interleaved else (*leading, count * step, step)
    info = dsl.TensorInfo((*view.shape[:-1], 2, count), view.dtype, strides=strides)
    return dsl.View(view.storage, info, view.offset)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f16, {"interleaved": True})])
def rotary_embedding(
    plan: dsl.Plan, src: dsl.View, cos: dsl.View, sin: dsl.View, *, interleaved: bool = False
) -> None:
    """Turns pairs of elements of src (..., size) by the angles whose cos and sin (..., n) broadcast with it.

    Element j is paired with element j + n, or if `interleaved`, 2 j with 2 j + 1. Those past 2 n are copied.
    """
    if not (src.rank and cos.rank) or cos.shape != sin.shape or 2 * cos.shape[-1] > src.shape[-1]:
        raise dsl.ArgumentError(
            f"cos {cos.shape} and sin {sin.shape} must have one shape, with at most half the last extent of "
            f"src {src.shape}"
        )
    count, dst = cos.shape[-1], plan.output(src.shape, src.dtype)
    angles = (each.broadcast_to((*src.shape[:-1], count)) for each in (cos, sin))
    plan.launch(rotary_pairs, _in_pairs(src, count, interleaved), *angles, _in_pairs(dst, count, interleaved))
    plan.launch(copy_kernel, src[..., 2 * count :], dst[..., 2 * count :])
