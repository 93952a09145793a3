"""What a result is compared with, and how closely."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acl_gen.dsl import Tolerance
from acl_gen.dsl.dtypes import Array, as_dtype
from acl_gen.dsl.primitives import compute


class Mismatch(Exception):
    """A case failed. The message says how, and where one element is wrong, `at` is its place in `shape`."""

    def __init__(self, message: str, shape: tuple[int, ...] = (), at: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.shape, self.at = shape, at


@dataclass(frozen=True)
class Expected:
    """`slack` is how far each element may be from `values`. Without any, the bits must be equal, but that
    any NaN stands for any other, and zero for a subnormal f32. Where it is NaN, any value will do."""

    source: str
    values: Array
    slack: Any = None
    advice: str = ""

    def wrong(self, got: Array) -> Array:
        want = self.values
        differs: Array = np.asarray(got != want)
        with np.errstate(all="ignore"):
            if got.dtype.kind == "f":
                if self.slack is None:
                    differs |= np.signbit(got) != np.signbit(want)
                if not differs.any():
                    return differs
                differs &= ~(np.isnan(got) & np.isnan(want))
                if got.dtype == np.float32:
                    differs &= ~(
                        (got == 0) & (want != 0) & (abs(want) < np.finfo(np.float32).smallest_normal)
                    )
            if self.slack is None or not differs.any():
                return differs
            if got.dtype.kind != "f":
                distance = (np.maximum(got, want) - np.minimum(got, want)).view(f"u{got.itemsize}")
                return np.asarray(differs & (distance > self.slack))
            # An infinity is taken as the first value past the largest, which rounding can reach.
            limits = np.finfo(got.dtype)
            past = min(float(limits.max) * (1 + float(limits.eps) / 2), float(np.finfo(np.float64).max))
            ours, theirs = (np.clip(each.astype(np.float64), -past, past) for each in (got, want))
            is_far = np.isnan(got) | np.isnan(want) | (abs(ours - theirs) > self.slack)
            return np.asarray(differs & is_far & ~np.isnan(self.slack))

    def check(self, name: str, got: Array, before: Array | None = None) -> None:
        """`before` is what the output was filled with."""
        wrong = self.wrong(got)
        if not wrong.any():
            return
        at = tuple(map(int, np.argwhere(wrong)[0]))
        unwritten = before is not None and got[at].tobytes() == before[at].tobytes()
        slack = 0 if self.slack is None else np.broadcast_to(self.slack, got.shape)[at]
        raise Mismatch(
            f"{name}{list(at)} {'was never written;' if unwritten else f'is {got[at]!s}, but'} "
            f"{self.source} gives {self.values[at]!s}{f' ± {slack:.2g}' if slack else ''}"
            f" ({np.count_nonzero(wrong)} of {got.size} elements are wrong){self.advice}",
            got.shape,
            at,
        )


def as_type(values: Any, dtype: np.dtype[Any]) -> Array:
    """A reference's result in the output's type. Floats reach an integer type as `astype` takes them in a
    kernel: truncated and saturated."""
    return compute("cast", as_dtype(dtype), np.asarray(values))


def ulp(values: Array) -> Any:
    if values.dtype.kind != "f":
        return 1
    largest = np.nextafter(np.finfo(values.dtype).max, 0, dtype=values.dtype)
    return np.spacing(np.fmin(abs(values), largest)).astype(np.float64)


def magnitudes(values: Array) -> Array:
    """With 0 for infinities and NaN."""
    return np.nan_to_num(abs(values.astype(np.float64)), posinf=0)


def slack_of(tolerance: Tolerance, values: Array) -> Any:
    slack = tolerance.absolute + (tolerance.ulps * ulp(values) if tolerance.ulps else 0)
    return slack + (tolerance.of_largest * magnitudes(values).max(initial=0) if tolerance.of_largest else 0)
