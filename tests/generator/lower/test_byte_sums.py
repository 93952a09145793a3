"""The short forms of a sum of two bytes keep every bit, and most real scales get one."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import evaluate, operators, ops
from acl_gen.generator.lower.fit.byte_sums import with_short_byte_sums

from ...conftest import NAMES

ROUND, CALIBRATED, EQUAL = (0.05, 0.04, 0.08), (0.0517, 0.0389, 0.0823), (0.1, 0.1, 0.1)
TYPES = (dsl.qasymm8_signed, dsl.qasymm8)


def described(dtype, scales, zero_points=(131, 126, 123)):
    """The inputs and the output for every pair of bytes. Zero points count from the lowest byte."""
    return [
        dsl.TensorInfo(shape, dtype, dsl.Quantization(float(scale), dtype.min + int(zero_point)))
        for shape, scale, zero_point in zip([(256, 256)] * 3, scales, zero_points, strict=True)
    ]


def every_pair(dtype):
    values = np.arange(dtype.min, dtype.max + 1).astype(dtype.numpy)
    return [np.ascontiguousarray(grid) for grid in np.meshgrid(values, values)]


def traced(operator, infos, **arguments):
    (launch,) = operators.plan(operator, infos[:2], arguments, infos[2:]).launches
    return launch.call.bound()


def results(trace):
    dtype = trace.buffers["dst"].dtype
    shape = [int(extent) for extent in trace.buffers["dst"].shape]
    lhs, rhs = (grid.reshape(shape) for grid in every_pair(dtype))
    evaluate.run(trace, {"lhs": lhs, "rhs": rhs, "dst": (dst := np.zeros_like(lhs))})
    return dst


def form_of(trace):
    nodes = list(trace.nodes())
    if any(node.op == "table" for node in nodes):
        return "table of ties"
    if any(node.op == "doubling_high" for node in nodes):
        return "general"
    return "low halves" if any(node.dtype == dsl.s32 for node in nodes) else "16 bits"


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("operator", [ops.add, ops.sub], ids=["add", "sub"])
@pytest.mark.parametrize(
    ("scales", "form"),
    [
        (EQUAL, "16 bits"),
        (CALIBRATED, "low halves"),
        ((0.1, 0.1, 0.2), "low halves"),
        (ROUND, "table of ties"),
        ((0.03, 0.05, 0.1), "general"),
        ((50, 0.01, 0.02), "general"),
    ],
)
def test_each_form_keeps_every_bit(operator, dtype, scales, form):
    long = traced(operator, described(dtype, scales), activation="relu")
    short = with_short_byte_sums(long)
    assert form_of(short) == form
    assert np.array_equal(results(short), results(long))


def test_most_random_scales_get_a_short_form_and_all_keep_every_bit():
    rng, forms = np.random.default_rng(0), []
    for at in range(40):
        scales = rng.uniform(0.01, 0.5) * np.array([*np.exp(rng.uniform(-3, 1, 2)), 1])
        long = traced(
            (ops.add, ops.sub)[at // 2 % 2], described(TYPES[at % 2], scales, rng.integers(0, 256, 3))
        )
        short = with_short_byte_sums(long)
        assert np.array_equal(results(short), results(long)), scales
        forms.append(form_of(short))
    assert forms.count("general") <= 4


@pytest.mark.parametrize("scales", [(1e-9, 1e-9, 1), (1e6, 1e6, 1), (1e-9, 0.3, 1), (3e3, 1e-3, 1)])
def test_sums_that_are_constant_or_all_but_saturated_keep_every_bit(scales):
    long = traced(ops.add, described(dsl.qasymm8_signed, scales))
    assert np.array_equal(results(with_short_byte_sums(long)), results(long))


def test_a_product_stays_as_it_is():
    long = traced(ops.mul, described(dsl.qasymm8_signed, CALIBRATED))
    assert with_short_byte_sums(long).roots == long.roots


@pytest.mark.parametrize("name", [name for name in NAMES if name in ("neon", "qemu")])
@pytest.mark.parametrize(("dtype", "scales"), [(TYPES[0], ROUND), (TYPES[1], CALIBRATED)], ids=str)
def test_code_for_known_scales_gives_the_bits_of_the_general_form(name, dtype, scales):
    *inputs, output = described(dtype, scales)
    tensors = [
        generator.Tensor(data, info.quantization)
        for data, info in zip(every_pair(dtype), inputs, strict=True)
    ]
    found, expected = (
        backend.run(ops.add, *tensors, quantization=output.quantization).array
        for backend in (generator.backend(name, specialize=True), generator.backend("numpy"))
    )
    assert np.array_equal(found, expected)
