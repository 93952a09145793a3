"""Numbers of 4 bits and bf16, as views of integers; and launches that repeat for each chunk of an axis."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops

from ..conftest import NAMES
from ..hosts import runnable_cpu

BYTES = np.arange(256, dtype=np.uint8)


@dsl.kernel(operands={"src": dsl.Input("n", dsl.u8), "dst": dsl.Output("i", dsl.s32)})
def nibbles(src, dst, signed: bool):
    dst.resize(i=2 * src.shape[0])
    dst[...] = src.view(dsl.s4 if signed else dsl.u4)[dst.axes[0]].astype(dsl.s32)


@dsl.kernel(operands={"src": dsl.Input("n", dsl.f32), "dst": dsl.Output("n", dsl.u16)})
def to_bf16(src, dst):
    (n,) = dst.axes
    dst.view(dsl.bf16)[n] = src[n]


@dsl.kernel(operands={"src": dsl.Input("n 7", dsl.u8), "dst": dsl.Output("n", dsl.s32)})
def second_field(src, dst):
    (n,) = dst.axes
    dst[n] = src.view(dsl.s16)[n, 1].astype(dsl.s32)


@pytest.fixture(params=NAMES)
def run(request):
    return generator.backend(request.param).run


def test_the_first_nibble_is_the_low_one(run):
    unsigned = np.stack([BYTES % 16, BYTES // 16], 1).ravel().astype(int)
    np.testing.assert_array_equal(run(nibbles, BYTES, signed=False), unsigned)
    np.testing.assert_array_equal(run(nibbles, BYTES, signed=True), (unsigned + 8) % 16 - 8)


def test_bf16_rounds_to_even_and_keeps_a_nan(run):
    bits = np.uint32([0x3F808000, 0x3F818000, 0x3F808001, 0xBF807FFF, 0x7F7FFFFF, 0xFF800000, 0x7F800001])
    found = run(to_bf16, bits.view(np.float32))
    assert found[:-1].tolist() == [0x3F80, 0x3F82, 0x3F81, 0xBF80, 0x7F80, 0xFF80]
    assert np.isnan((found[-1:].astype(np.uint32) << 16).view(np.float32))


def test_a_wider_view_needs_no_alignment(run):
    rows = BYTES[: 36 * 7].reshape(36, 7)
    np.testing.assert_array_equal(run(second_field, rows), rows[:, 2:4].copy().view("<i2")[:, 0])


@pytest.mark.parametrize("kind", ["f16", "bf16", "s8"])
def test_narrow_weights_beside_floats(run, kind):
    rng = np.random.default_rng(0)
    src, steps = rng.standard_normal((3, 40), np.float32), rng.integers(-127, 128, (40, 21))
    scales = 2.0 ** -rng.integers(5, 9, 21)
    reals = np.float32(steps * scales)  # each has 7 bits, which all three kinds hold
    weights = {
        "f16": reals.astype(np.float16),
        "bf16": (reals.view(np.uint32) >> 16).astype(np.uint16),
        "s8": generator.Tensor(
            np.int8(steps), dsl.TensorInfo(steps.shape, dsl.qsymm8, dsl.Quantization(scales))
        ),
    }[kind]
    np.testing.assert_allclose(run(ops.fully_connected, src, weights), src @ reals, atol=2e-5)


def stored_as(kind, values):
    """Whole numbers, which both kinds hold exactly."""
    return (
        values.astype(np.float16)
        if kind == "f16"
        else (np.float32(values).view(np.uint32) >> 16).astype(np.uint16)
    )


@pytest.mark.parametrize(("backend", "specialize"), [("qemu", False), ("qemu", True), ("neon", True)])
@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_sums_in_the_instructions_for_halves(kind, backend, specialize):
    runner = generator.backend(
        backend, cpu=runnable_cpu("neoverse-v1") if backend == "neon" else "neoverse-v1"
    )
    runner.specialize, rng = specialize, np.random.default_rng(0)
    for rows, terms, columns in ((1, 70, 37), (11, 43, 53)):
        src, weights = rng.integers(-3, 4, (rows, terms)), rng.integers(-3, 4, (terms, columns))
        given = src.astype(np.float16 if kind == "f16" else np.float32), stored_as(kind, weights)
        np.testing.assert_array_equal(runner.run(ops.fully_connected, *given, fast_math=True), src @ weights)


@pytest.mark.parametrize(("fast_math", "expected"), [(False, 2048 + 64), (True, 2048)])
def test_only_fast_math_sums_in_f16(fast_math, expected):
    src, weights = np.float16([[2048] + [1] * 64]), np.ones((65, 32), np.float16)
    found = generator.backend("qemu", cpu="neoverse-n1").run(
        ops.fully_connected, src, weights, fast_math=fast_math
    )
    assert (found == expected).all()
