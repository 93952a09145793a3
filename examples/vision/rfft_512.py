"""An FFT as an operator of three kernels. `ops.rfft` does the same for any length.

The 512 samples are taken as 256 complex numbers, and those as a square of 16 x 16.
"""

import cmath

import numpy as np

from acl_gen import dsl

Complex = tuple[dsl.Value, dsl.Value]

TURNS = np.exp(-2j * np.pi * np.outer(range(16), range(16)) / 256)
HALVES = (1 - 1j * np.exp(-2j * np.pi * np.arange(257) / 512)) / 2


def times(x: Complex, factors: np.ndarray, at: dsl.Value) -> Complex:
    real, imag = dsl.table(factors.real)[at], dsl.table(factors.imag)[at]
    return x[0] * real - x[1] * imag, x[0] * imag + x[1] * real


def transformed(x: list[Complex]) -> list[Complex]:
    """Python's recursion runs while the kernel is traced, and leaves straight code."""
    if len(x) == 1:
        return x
    low, high = [], []
    for k, (even, (real, imag)) in enumerate(zip(transformed(x[::2]), transformed(x[1::2]), strict=True)):
        turn = cmath.exp(-2j * cmath.pi * k / len(x))
        if 4 * k == len(x):
            real, imag = imag, -real
        elif k:
            real, imag = real * turn.real - imag * turn.imag, real * turn.imag + imag * turn.real
        low.append((even[0] + real, even[1] + imag))
        high.append((even[0] - real, even[1] - imag))
    return low + high


@dsl.kernel(operands={"src": dsl.Input("n 512"), "dst": dsl.Output("n x 32")})
def down_columns(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Each column of the square becomes a row: 16 real parts, then 16 imaginary ones."""
    dst.resize(x=16)
    n, x, _ = dst.axes
    column = [(src[n, 32 * y + 2 * x], src[n, 32 * y + 2 * x + 1]) for y in range(16)]
    for k, value in enumerate(transformed(column)):
        dst[n, x, k], dst[n, x, 16 + k] = times(value, TURNS[k], x) if k else value


@dsl.kernel(operands={"src": dsl.Input("n 512"), "dst": dsl.Output("n 32 x")})
def down_columns_again(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """That leaves the spectrum in order: all real parts, then all imaginary ones."""
    dst.resize(x=16)
    n, _, x = dst.axes
    column = [(src[n, 32 * y + x], src[n, 32 * y + 16 + x]) for y in range(16)]
    for k, value in enumerate(transformed(column)):
        dst[n, k, x], dst[n, 16 + k, x] = value


@dsl.kernel(operands={"src": dsl.Input("n 2 256"), "dst": dsl.Output("n k 2")})
def untangle(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The even and the odd samples were one number's two parts. Its mirror image tells them apart."""
    dst.resize(k=257)
    n, k, _ = dst.axes
    spectrum = src.border("wrap")
    real, imag = spectrum[n, 0, 256 - k], spectrum[n, 1, 256 - k]
    step = times((spectrum[n, 0, k] - real, spectrum[n, 1, k] + imag), HALVES, k)
    dst[n, k, 0], dst[n, k, 1] = step[0] + real, step[1] - imag


@dsl.operator(forms=[dsl.Form(dsl.f32)])
def rfft_512(plan: dsl.Plan, src: dsl.View) -> None:
    """The spectrum of each row of 512 samples, as 257 real and imaginary parts."""
    rows = src.shape[0]
    square, spectrum = plan.temporary((rows, 512), dsl.f32), plan.temporary((rows, 2, 256), dsl.f32)
    plan.launch(down_columns, src, square.reshape((rows, 16, 32)))
    plan.launch(down_columns_again, square, spectrum.reshape((rows, 32, 16)))
    plan.launch(untangle, spectrum, plan.output((rows, 257, 2), dsl.f32))


@rfft_512.reference
def expected(plan: dsl.Plan, src: np.ndarray) -> np.ndarray:
    spectrum = np.fft.rfft(src.astype(np.float64))
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


@rfft_512.example
def example(dtype: dsl.DType, width: int, rng: np.random.Generator) -> dsl.Example:
    return dsl.Example(
        [dsl.TensorInfo((width, 512), dtype)], finite=True, tolerance=dsl.Tolerance(of_largest=1e-6)
    )
