"""Fast Fourier transforms, in Stockham's form: passes of small transforms, which leave the results in order.

A complex number is a last axis of 2. Between passes the real and the imaginary parts lie in two planes.
"""

import cmath
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_gen import dsl

from .movement import copy_kernel

_RADICES = (8, 4, 5, 3, 2)  # the largest go first, so that the later passes have long rows
_MOST_BATCH_AXES = 3


class _Complex(NamedTuple):
    real: dsl.Value
    imag: dsl.Value

    def plus(self, other: "_Complex", weight: float = 1) -> "_Complex":
        return _Complex(self.real + weight * other.real, self.imag + weight * other.imag)

    def plus_turned(self, other: "_Complex", weight: float) -> "_Complex":
        """With `weight` times i times the other added."""
        return _Complex(self.real - weight * other.imag, self.imag + weight * other.real)

    def times(self, real: dsl.Value, imag: dsl.Value) -> "_Complex":
        return _Complex(self.real * real - self.imag * imag, self.real * imag + self.imag * real)


def _transformed(x: Sequence[_Complex]) -> list[_Complex]:
    """The discrete Fourier transform of a few values."""
    count = len(x)
    if count % 2:
        return _of_odd_length(x)
    low, high = [], []
    for k, (even, odd) in enumerate(zip(_transformed(x[::2]), _transformed(x[1::2]), strict=True)):
        turn = cmath.exp(-2j * math.pi * k / count)
        if 4 * k == count:
            low.append(even.plus_turned(odd, -1))
            high.append(even.plus_turned(odd, 1))
        else:  # with the cosine taken out, each product is added at once
            slanted = odd.plus_turned(odd, round(turn.imag / turn.real, 12)) if k else odd
            low.append(even.plus(slanted, turn.real))
            high.append(even.plus(slanted, -turn.real))
    return low + high


def _of_odd_length(x: Sequence[_Complex]) -> list[_Complex]:
    """Values at the same distance from both ends share a cosine and a sine."""
    count, pairs = len(x), range(1, len(x) // 2 + 1)
    sums, differences = ({j: x[j].plus(x[-j], sign) for j in pairs} for sign in (1, -1))
    result = [functools.reduce(_Complex.plus, sums.values(), x[0])] * count
    for k in pairs:
        angles = {j: 2 * math.pi * j * k / count for j in pairs}
        cosines = x[0]
        sines = differences[1]
        for j, angle in angles.items():
            cosines = cosines.plus(sums[j], math.cos(angle))
            sines = sines.plus(differences[j], math.sin(angle) / math.sin(angles[1])) if j > 1 else sines
        result[k] = cosines.plus_turned(sines, -math.sin(angles[1]))
        result[-k] = cosines.plus_turned(sines, math.sin(angles[1]))
    return result


@functools.cache
def _first_pass(radix: int) -> dsl.Kernel:
    @dsl.kernel(
        operands={
            "src": dsl.Input(f"... {radix} m 2"),
            "turns": dsl.Input(f"2 {radix} m"),
            "dst": dsl.Output(f"... 2 m {radix}"),
        },
        name=f"fft_first_{radix}",
    )
    def first(src: dsl.Tensor, turns: dsl.Tensor, dst: dsl.Tensor, inverse: bool = False) -> None:
        """From complex numbers to planes. The inverse is the same with the two parts swapped."""
        m, real, imag = src.axes[1], int(inverse), int(not inverse)
        x = [_Complex(src[..., j, m, real], src[..., j, m, imag]) for j in range(radix)]
        for k, value in enumerate(_transformed(x)):
            turned = value.times(turns[0, k, m], turns[1, k, m]) if k else value
            dst[..., 0, m, k], dst[..., 1, m, k] = turned

    return first


@functools.cache
def _later_pass(radix: int) -> dsl.Kernel:
    @dsl.kernel(
        operands={
            "src": dsl.Input(f"b 2 {radix} m s"),
            "turns": dsl.Input(f"m {radix} 2", optional=True),
            "dst": dsl.Output(f"b 2 m {radix} s"),
        },
        name=f"fft_pass_{radix}",
    )
    def later(src: dsl.Tensor, turns: dsl.Tensor | None, dst: dsl.Tensor) -> None:
        """From planes to planes."""
        b, _, _, m, s = src.axes
        x = [_Complex(src[b, 0, j, m, s], src[b, 1, j, m, s]) for j in range(radix)]
        for k, value in enumerate(_transformed(x)):
            turned = value.times(turns[m, k, 0], turns[m, k, 1]) if k and turns is not None else value
            dst[b, 0, m, k, s], dst[b, 1, m, k, s] = turned

    return later


@functools.cache
def _last_pass(radix: int) -> dsl.Kernel:
    @dsl.kernel(
        operands={"src": dsl.Input(f"... 2 {radix} s"), "dst": dsl.Output(f"... {radix} s 2")},
        name=f"fft_last_{radix}",
    )
    def last(src: dsl.Tensor, dst: dsl.Tensor, inverse: bool = False) -> None:
        """From planes to complex numbers."""
        s, scale = src.axes[2], 1 / (radix * src.shape[2])
        x = [_Complex(src[..., 0, j, s], src[..., 1, j, s]) for j in range(radix)]
        for k, (real, imag) in enumerate(_transformed(x)):
            dst[..., k, s, 0], dst[..., k, s, 1] = (imag * scale, real * scale) if inverse else (real, imag)

    return last


@dsl.kernel(operands={"src": dsl.Input("... 2 z"), "weights": dsl.Input("4 k"), "dst": dsl.Output("... k 2")})
def rfft_untangle(src: dsl.Tensor, weights: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The spectrum of real samples, from that of their pairs taken as complex numbers."""
    k, planes, half = dst.axes[0], src.border("wrap"), src.shape[1]
    own = _Complex(planes[..., 0, k], planes[..., 1, k]).times(weights[0, k], weights[1, k])
    real, imag = planes[..., 0, half - k], planes[..., 1, half - k]
    dst[..., k, 0] = own.real + real * weights[2, k] + imag * weights[3, k]
    dst[..., k, 1] = own.imag + real * weights[3, k] - imag * weights[2, k]


@dsl.kernel(operands={"src": dsl.Input("... n"), "dst": dsl.Output("... n 2")})
def as_complex(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = src.axes
    dst[..., n, 0], dst[..., n, 1] = src[..., n], 0


def _radices(length: int) -> list[int]:
    radices, rest = [], length
    for radix in _RADICES:
        while rest > 1 and rest % radix == 0:
            radices.append(radix)
            rest //= radix
    if rest != 1:
        raise dsl.ArgumentError(
            f"the length {length} is no product of 2, 3 and 5; pad the signal to {_next_length(length)}"
        )
    return radices or [1]


def is_fast_length(length: int) -> bool:
    return length > 0 and _next_length(length) == length


def _next_length(length: int) -> int:
    powers = range(max(length, 2).bit_length() + 1)
    lengths: list[int] = [2**a * 3**b * 5**c for a in powers for b in powers for c in powers]
    return min(each for each in lengths if each >= length)


def _reshaped(view: dsl.View, shape: Sequence[int]) -> dsl.View:
    reshaped = view.reshape(shape)
    assert reshaped, "an axis can always be split, and scratch is dense"
    return reshaped


def _turns(radix: int, rest: int) -> np.ndarray:
    """By part, result and position: what each result of a pass is multiplied by."""
    turns = np.exp(-2j * np.pi * np.outer(np.arange(radix), np.arange(rest)) / (radix * rest))
    return np.array([turns.real, turns.imag], np.float32)


def _to_planes(plan: dsl.Plan, src: dsl.View, radices: Sequence[int], inverse: bool) -> dsl.View:
    """Runs a pass for each radix. Their product may fall short of the length."""
    *batch, length, _ = src.shape
    rows, rest, stride = math.prod(batch), length // radices[0], radices[0]
    planes = plan.temporary((*batch, 2, rest, stride), dsl.f32)
    grouped, turns = _reshaped(src, (*batch, stride, rest, 2)), plan.constant(_turns(stride, rest))
    plan.launch(_first_pass(stride), grouped, turns, planes, inverse=inverse)
    for radix in radices[1:]:
        rest //= radix
        grouped = _reshaped(planes, (rows, 2, radix, rest, stride))
        planes = plan.temporary((rows, 2, rest, radix, stride), dsl.f32)
        later_turns = plan.constant(_turns(radix, rest).T) if rest > 1 else None
        plan.launch(_later_pass(radix), grouped, later_turns, planes)
        stride *= radix
    return _reshaped(planes, (*batch, 2, length))


def _launch_fft(plan: dsl.Plan, src: dsl.View, dst: dsl.View, inverse: bool) -> None:
    *batch, length, _ = src.shape
    radices = _radices(length)
    *earlier, last = radices if len(radices) > 1 else [*radices, 1]
    planes = _reshaped(_to_planes(plan, src, earlier, inverse), (*batch, 2, last, length // last))
    plan.launch(_last_pass(last), planes, _reshaped(dst, (*batch, last, length // last, 2)), inverse=inverse)


def _check(src: dsl.View, own_axes: int, layout: str) -> None:
    if src.dtype != dsl.f32:
        raise dsl.ArgumentError(f"src is {src.dtype}, but must be f32; convert it with cast")
    if not own_axes <= src.rank <= own_axes + _MOST_BATCH_AXES or (own_axes == 2 and src.shape[-1] != 2):
        raise dsl.ArgumentError(f"src has shape {src.shape}, but must be {layout} after 0 to 3 other axes")


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f32, {"length": 60, "inverse": True})], acl="NEFFT1D")
def fft(plan: dsl.Plan, src: dsl.View, *, inverse: bool = False) -> None:
    """The Fourier transform of src (..., n, 2), whose last axis has the real and the imaginary part.

    n is any product of 2, 3 and 5. As in numpy, the `inverse` divides by n.
    """
    _check(src, 2, "(n, 2)")
    _launch_fft(plan, src, plan.output(src.shape, dsl.f32), inverse)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f32, {"length": 15})])
def rfft(plan: dsl.Plan, src: dsl.View) -> None:
    """The Fourier transform of real samples (..., n), as (..., n // 2 + 1, 2). The rest mirrors that.

    n is any product of 2, 3 and 5. An even n takes half the work.
    """
    _check(src, 1, "(n)")
    *batch, length = src.shape
    _radices(length)
    half = length // 2
    dst = plan.output((*batch, half + 1, 2), dsl.f32)
    if length % 2:
        samples, spectrum = (plan.temporary((*batch, length, 2), dsl.f32) for _ in range(2))
        plan.launch(as_complex, src, samples)
        _launch_fft(plan, samples, spectrum, inverse=False)
        plan.launch(copy_kernel, spectrum[..., : half + 1, :], dst)
        return
    planes = _to_planes(plan, _reshaped(src, (*batch, half, 2)), _radices(half), inverse=False)
    turns = 1j * np.exp(-2j * np.pi * np.arange(half + 1) / length)
    own, mirrored = (1 - turns) / 2, (1 + turns) / 2
    weights = np.array([own.real, own.imag, mirrored.real, mirrored.imag], np.float32)
    plan.launch(rfft_untangle, planes, plan.constant(weights), dst)


@dsl.kernel(operands={"src": dsl.Input("... k 2"), "turns": dsl.Input("2 z"), "dst": dsl.Output("... z 2")})
def irfft_tangle(src: dsl.Tensor, turns: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The spectrum of the pairs of real samples taken as complex numbers, from that of the samples."""
    z, half = dst.axes[0], dst.shape[0]
    dsl.require(src.shape[0] == half + 1, "src must have one entry more than dst")
    own, far = (_Complex(src[..., at, 0], dsl.where(z == 0, 0, src[..., at, 1])) for at in (z, half - z))
    odd = _Complex(own.real - far.real, own.imag + far.imag).times(turns[0, z], turns[1, z])
    dst[..., z, 0] = (own.real + far.real - odd.imag) * 0.5
    dst[..., z, 1] = (own.imag - far.imag + odd.real) * 0.5


@dsl.kernel(operands={"src": dsl.Input("... k 2"), "dst": dsl.Output("... n 2")})
def irfft_mirror(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The whole spectrum of an odd number of real samples."""
    n, length = dst.axes[0], dst.shape[0]
    real, imag = (src.border("edge")[..., dsl.minimum(n, length - n), part] for part in range(2))
    dst[..., n, 0], dst[..., n, 1] = real, dsl.where(2 * n > length, -imag, imag)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f32, {"length": 15})])
def irfft(plan: dsl.Plan, src: dsl.View, *, length: int | None = None) -> None:
    """The real samples (..., length) whose rfft is src (..., length // 2 + 1, 2).

    By default the length is even.
    """
    _check(src, 2, "(n // 2 + 1, 2)")
    *batch, entries, _ = src.shape
    length = 2 * (entries - 1) if length is None else length
    if length < 1 or entries != length // 2 + 1:
        raise dsl.ArgumentError(f"src has {entries} entries, but {length} samples have {length // 2 + 1}")
    _radices(length)
    dst, half = plan.output((*batch, length), dsl.f32), length // 2
    if length % 2:
        spectrum, samples = (plan.temporary((*batch, length, 2), dsl.f32) for _ in range(2))
        plan.launch(irfft_mirror, src, spectrum)
        _launch_fft(plan, spectrum, samples, inverse=True)
        plan.launch(copy_kernel, samples[..., 0], dst)
        return
    turns, spectrum = (
        np.exp(2j * np.pi * np.arange(half) / length),
        plan.temporary((*batch, half, 2), dsl.f32),
    )
    plan.launch(irfft_tangle, src, plan.constant(np.array([turns.real, turns.imag], np.float32)), spectrum)
    _launch_fft(plan, spectrum, _reshaped(dst, spectrum.shape), inverse=True)
