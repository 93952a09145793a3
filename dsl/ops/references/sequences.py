"""Fourier transforms, running sums, scatters and selections."""

from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..cumulative import cumsum
from ..fourier import fft, irfft, rfft
from ..scattering import scatter
from ..selection import non_max_suppression, top_k


def _as_pairs(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1)


@fft.reference
def _fft(plan: dsl.Plan, src: Array, *, inverse: bool) -> Array:
    values = src[..., 0].astype(np.float64) + 1j * src[..., 1]
    return _as_pairs((np.fft.ifft if inverse else np.fft.fft)(values))


@rfft.reference
def _rfft(plan: dsl.Plan, src: Array) -> Array:
    return _as_pairs(np.fft.rfft(src.astype(np.float64)))


@irfft.reference
def _irfft(plan: dsl.Plan, src: Array, *, length: int | None) -> Array:
    return np.fft.irfft(src[..., 0].astype(np.float64) + 1j * src[..., 1], length)


@cumsum.reference
def _cumsum(plan: dsl.Plan, src: Array, *, axis: int, exclusive: bool, reverse: bool) -> Array:
    terms = np.moveaxis(src, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    sums = np.cumsum(terms, 0, np.float32 if src.dtype.kind == "f" else src.dtype)
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis)


@scatter.reference
def _scatter(plan: dsl.Plan, src: Array, indices: Array, updates: Array, *, axis: int, combine: str) -> Array:
    result, functions = src.copy(), {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
    for place in np.ndindex(updates.shape):
        target = list(place)
        target[axis] = int(indices[place] if indices.shape == updates.shape else indices[place[axis]])
        if -src.shape[axis] <= target[axis] < src.shape[axis]:
            at = tuple(target)
            result[at] = (
                functions[combine](result[at], updates[place]) if combine in functions else updates[place]
            )
    return result


@top_k.reference
def _top_k(plan: dsl.Plan, src: Array, *, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    if largest:  # rising from the far end, so that equal elements keep their order when it is turned round
        order = src.shape[axis] - 1 - np.flip(np.argsort(np.flip(src, axis), axis, kind="stable"), axis)
    else:
        order = np.argsort(src, axis, kind="stable")
    positions = np.take(order, np.arange(k), axis)
    return np.take_along_axis(src, positions, axis), positions.astype(np.int32)


def _overlap(first: Array, second: Array) -> Any:
    (low, high), (other_low, other_high) = (np.sort(box.reshape(2, 2), axis=0) for box in (first, second))
    shared = np.prod(np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0))
    with np.errstate(invalid="ignore"):
        return shared / (np.prod(high - low) + np.prod(other_high - other_low) - shared)


@non_max_suppression.reference
def _non_max_suppression(
    plan: dsl.Plan,
    boxes: Array,
    scores: Array,
    *,
    max_output: int,
    iou_threshold: float,
    score_threshold: float,
) -> tuple[Array, Array]:
    corners = np.broadcast_to(boxes, (*scores.shape, 4))
    positions = np.full((*scores.shape[:-1], max_output), -1, np.int32)
    for row in np.ndindex(scores.shape[:-1]):
        taken: list[int] = []
        for box in np.argsort(-scores[row], kind="stable"):
            overlaps = (_overlap(corners[row][box], corners[row][other]) for other in taken)
            is_clear = not any(overlap > np.float32(iou_threshold) for overlap in overlaps)
            if scores[row][box] > np.float32(score_threshold) and is_clear and len(taken) < max_output:
                taken.append(int(box))
        positions[row][: len(taken)] = taken
    return positions, np.asarray((positions >= 0).sum(-1), np.int32)
