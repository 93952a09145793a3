"""Every primitive gives numpy's bits, in vectors and alone, as it is and promoted to 32 bits."""

import itertools

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import operators, ops
from acl_gen.generator import opencl

from .devices import CPU, NUMPY, assert_same_bits, backend_like

INTEGERS = [dsl.u8, dsl.s8, dsl.u16, dsl.s16, dsl.u32, dsl.s32, dsl.u64, dsl.s64]
FLOATS = [0, -0.0, 0.5, -0.5, 1.5, 2.5, -3, 0.1, 127.5, 255.5, -128.5, 65504, 65520, 2**31, 2**32, -(2**63)]


def stacked(results, dtype):
    """A kernel that writes one row for each of `results(a, b)`."""
    count = []

    @dsl.kernel(operands={"a": dsl.Input("n"), "b": dsl.Input("n"), "dst": dsl.Output("n")}, dtypes=[dtype])
    def counting(a, b, dst):
        count.append(len(results(a[dst.axes[0]], b[dst.axes[0]])))
        dst[dst.axes[0]] = a[dst.axes[0]]

    NUMPY.run(counting, *[np.zeros(1, dtype.numpy)] * 2)
    operands = {"a": dsl.Input("n"), "b": dsl.Input("n"), "dst": dsl.Output(f"{count[0]} n")}

    @dsl.kernel(operands=operands, dtypes=[dtype])
    def rows(a, b, dst):
        n = dst.axes[-1]
        for row, value in enumerate(results(a[n], b[n])):
            dst[row, n] = value

    return rows


def compare(results, dtype, values):
    with np.errstate(over="ignore"):
        pairs = np.array([*itertools.product(values, repeat=2)], dtype.numpy)
    # The last three go one by one, or in narrower vectors.
    a, b = (np.resize(column, len(column) // 16 * 16 + 19) for column in pairs.T)
    kernel = stacked(results, dtype)
    assert_same_bits(backend_like().run(kernel, a, b), NUMPY.run(kernel, a, b))
    if dtype.bits < 32:
        assert_same_bits(backend_like(CPU, False).run(kernel, a, b), NUMPY.run(kernel, a, b))


def integer_results(a, b):
    dtype = a.dtype
    results = [a + b, a - b, a * b, -a, abs(a), ~a, a & b, a | b, a ^ b, a << b, a >> b]
    results += [dsl.minimum(a, b), dsl.maximum(a, 3), dsl.truncate_divide(a, b), dsl.truncate_divide(a, 7)]
    results += [dsl.saturating_add(a, b), dsl.saturating_subtract(a, b), dsl.saturating_add(a, 100)]
    results += [dsl.rounding_shift(a, b), dsl.rounding_shift(a, 1), dsl.rounding_shift(a >> 1, 3)]
    results += [dsl.where((a < b) ^ (a.astype(dsl.s64) > 2) | ~(a == 1), a, b)]
    results += [a.astype(other, saturate=True).astype(dtype) for other in (dsl.u8, dsl.s8, dsl.s16, dsl.u32)]
    results += [a.astype(dsl.f32).astype(dtype)]
    results += [dsl.leading_zeros(a)] if dtype.bits <= 32 else []
    if dtype in (dsl.s16, dsl.s32):
        results += [dsl.doubling_high_multiply(a, b), dsl.rounding_shift(dsl.doubling_high_multiply(a, b), 2)]
        results += [dsl.rounding_shift(dsl.doubling_high_multiply(a, dtype.max - 5), b)]
    if dtype.bits == 8:  # clamps that are saturations, with each kind of offset
        wide = a.astype(dsl.s32) * b.astype(dsl.s32) - 300
        results += [
            (dsl.clip(wide, dtype.min - n, dtype.max - n) + n).astype(dtype) for n in (-128, -5, 0, 9, 128)
        ]
    return results


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers(dtype):
    values = {0, 1, 2, 7, -1, -7, 100, dtype.max // 2 + 1, dtype.min, dtype.min + 1, dtype.max - 1, dtype.max}
    compare(integer_results, dtype, sorted(value for value in values if value >= dtype.min))


def float_results(a, b):
    results = [a + b, a * b, a / b, -a, abs(a), a * b + a, dsl.rounded(a * b) + a, dsl.sqrt(a)]
    results += [round_off(a) for round_off in (dsl.floor, dsl.ceil, dsl.trunc, dsl.rint, dsl.round_away)]
    for pick in (dsl.minimum, dsl.maximum):
        results += [pick(a, bound) for bound in (b, 0.0, -0.0, 1.5, np.nan, -np.inf, np.inf)]
    results += [a.astype(dsl.u32).astype(dsl.s16, saturate=True).astype(a.dtype)]
    results += [a.astype(other).astype(a.dtype) for other in (*INTEGERS, dsl.f16)]
    return [*results, dsl.rint(a).astype(dsl.s8).astype(a.dtype), dsl.where(a <= b, a, 2)]


@pytest.mark.parametrize("dtype", [dsl.f32, dsl.f16], ids=str)
def test_floats(dtype):
    compare(float_results, dtype, [*FLOATS, np.inf, -np.inf, np.nan])


def test_a_mask_of_floats_selects_bytes():
    operands = {"x": dsl.Input("n", [dsl.f32]), "a": dsl.Input("n"), "dst": dsl.Output("n")}

    @dsl.kernel(operands=operands, dtypes=[dsl.s8])
    def choose(x, a, dst):
        (n,) = dst.axes
        dst[n] = dsl.where(x[n] > 0, a[n], -9)

    found = generator.backend("opencl").run(choose, np.float32([-1, 2, 0, 3, -4]), np.int8([1, 2, 3, 4, 5]))
    assert found.tolist() == [-9, 2, -9, 4, -9]


def test_f64_that_follows_from_scales_stays_on_the_host():
    info = dsl.TensorInfo((9,), dsl.qasymm8, dsl.Quantization(0.5, 3))
    (launch,) = operators.plan(ops.add, [info, info], {"quantization": info.quantization}, []).launches
    assert any(node.dtype == dsl.f64 for node in launch.call.trace.nodes())
    assert "double" not in opencl.program([opencl.routine(launch.call.trace, "add")])
