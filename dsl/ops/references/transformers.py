"""Attention, norms and products in blocks."""

from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ..attending import attention, rotary_embedding
from ..block_products import block_matmul
from ..row_norms import layer_norm, rms_norm


@attention.reference
def _attention(
    plan: dsl.Plan,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None = None,
    *,
    scale: float,
    causal: bool,
    offset: int | None,
    window: tuple[int | None, int | None],
    softcap: float | None,
) -> Any:
    keys, values = (np.repeat(each.astype(float), query.shape[1] // key.shape[1], 1) for each in (key, value))
    scores = query @ keys.swapaxes(2, 3) * (scale or max(query.shape[3], 1) ** -0.5)
    scores = softcap * np.tanh(scores / softcap) if softcap else scores
    if mask is not None:
        scores = scores + (mask if mask.dtype.kind == "f" else np.where(mask, 0, -np.inf))
    rows, columns = scores.shape[2:]
    ahead = np.arange(columns) - np.arange(rows)[:, None] - (columns - rows if offset is None else offset)
    before, after = (np.inf if side is None else side for side in window)
    scores = np.where((ahead >= -before) & (ahead <= (0 if causal else after)), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ values / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


@rotary_embedding.reference
def _rotary_embedding(plan: dsl.Plan, src: Array, cos: Array, sin: Array, *, interleaved: bool) -> Array:
    count, result = cos.shape[-1], src.astype(float)
    real, imaginary = (
        (np.s_[0 : 2 * count : 2], np.s_[1 : 2 * count : 2])
        if interleaved
        else (np.s_[:count], np.s_[count : 2 * count])
    )
    turned = (result[..., real] + 1j * result[..., imaginary]) * (cos.astype(float) + 1j * sin.astype(float))
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result


def _over_deviation(x: Array, epsilon: float) -> Any:
    return x / np.sqrt((x * x).sum(-1, keepdims=True) / x.shape[-1] + epsilon)


@layer_norm.reference
def _layer_norm(
    plan: dsl.Plan,
    src: Array,
    scale: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    *,
    epsilon: float,
) -> Any:
    x = src.astype(float) + (0 if residual is None else residual)
    centred = x - x.sum(-1, keepdims=True) / x.shape[-1]
    result = _over_deviation(centred, epsilon) * scale + (0 if bias is None else bias)
    return result if residual is None else (result, x)


@rms_norm.reference
def _rms_norm(
    plan: dsl.Plan, src: Array, scale: Array, residual: Array | None = None, *, epsilon: float
) -> Any:
    x = src.astype(float) + (0 if residual is None else residual)
    result = _over_deviation(x, epsilon) * scale
    return result if residual is None else (result, x)


@block_matmul.reference
def _block_matmul(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    scales: Array,
    zero_points: Array | None = None,
    bias: Array | None = None,
    *,
    bits: int,
    fast_math: bool,
) -> Any:
    steps, is_signed = weights.astype(float), weights.dtype.kind == "i"
    if bits == 4:
        high, low = np.divmod(steps % 256, 16)
        steps = np.stack([low, high], -1).reshape(*weights.shape[:2], 2 * weights.shape[2])
        steps -= 16 * (is_signed & (steps > 7))
    zero = (0 if is_signed else 2 ** (bits - 1)) if zero_points is None else zero_points[..., None]
    rows = src.astype(np.float32).reshape(*src.shape[:-1], *steps.shape[1:])
    if fast_math:
        largest = np.abs(rows).max(-1, keepdims=True)
        rows = np.nan_to_num(np.rint(rows * (np.float32(127) / largest))) * (largest.astype(float) / 127)
    product = np.einsum("...bj,nbj->...n", rows, (steps - zero) * scales[..., None])
    return product if bias is None else product + bias
