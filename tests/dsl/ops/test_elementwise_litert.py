"""Quantized elementwise operators give the bits of LiteRT's reference kernels, for every input."""

import itertools

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import SHORT_NAMES

from . import litert

TYPES = pytest.mark.parametrize("dtype", [dsl.qasymm8_signed, dsl.qasymm8], ids=str)
# Powers of two make ties common, and with 0.7 / 0.2 they tell f32 factors from f64 ones.
SCALES = [
    (0.5, 0.25, 1.0),
    (0.7, 0.03, 0.2),
    (0.3, 0.1, 1.8),
    (0.0213, 0.0377, 0.0519),
    (0.0941, 0.0072, 0.0333),
]


@pytest.fixture(scope="module", autouse=True)
def built_together(backend):
    plans = []
    for dtype in (dsl.qasymm8_signed, dsl.qasymm8):
        x, finer = dsl.TensorInfo((1,), dtype, dsl.Quantization(1)), dsl.Quantization(0.0629)
        choices = [
            {},
            {"activation": "relu6"},
            *({"fast_math": True, "quantization": q} for q in (None, finer)),
        ]
        for operator, arguments in itertools.product([ops.add, ops.sub, ops.mul], choices):
            plans.append(dsl.operators.plan(operator, [x, x], arguments))
        for function in ("logistic", "tanh", "hard_swish", "relu", "leaky_relu"):
            plans.append(
                dsl.operators.plan(ops.activation, [x], {"function": function, "quantization": finer})
            )
    backend.prepare(plans)


def every(dtype):
    return np.arange(dtype.min, dtype.max + 1).astype(dtype.numpy)


def parameters(dtype, all_scales=SCALES):
    rng = np.random.default_rng(1)
    for scales in all_scales:
        yield [dsl.Quantization(scale, dtype.min + int(rng.integers(256))) for scale in scales]


def all_pairs(dtype, lhs, rhs):
    x, y = np.meshgrid(every(dtype), every(dtype))
    return [generator.Tensor(x, lhs), generator.Tensor(y, rhs)]


def assert_same(actual, name, inputs, options=None, constants=(), **fields):
    result = actual if isinstance(actual, generator.Tensor) else generator.Tensor(actual)
    operands = [*((tensor.array, tensor.quantization) for tensor in inputs), *((c, None) for c in constants)]
    np.testing.assert_array_equal(result.array, litert.run(name, operands, result.info, options, **fields))


@TYPES
@pytest.mark.parametrize("activation", [None, "relu6"])
@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_arithmetic(backend, name, activation, dtype):
    for lhs, rhs, dst in parameters(dtype):
        inputs = all_pairs(dtype, lhs, rhs)
        actual = backend.run(ops.CATALOGUE[name], *inputs, quantization=dst, activation=activation)
        fused = litert.ACTIVATIONS[activation]
        assert_same(actual, name.upper(), inputs, f"{name.title()}Options", fusedActivationFunction=fused)


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_16_bit_arithmetic(backend, name):
    rng = np.random.default_rng(2)
    inputs = [
        generator.Tensor(rng.integers(-(2**15), 2**15, 5000, np.int16), dsl.Quantization(scale))
        for scale in (0.00021, 0.00034)
    ]
    actual = backend.run(ops.CATALOGUE[name], *inputs, quantization=dsl.Quantization(0.00047))
    fields = {} if name == "mul" else {"potScaleInt16": False}
    assert_same(actual, name.upper(), inputs, f"{name.title()}Options", **fields)


@pytest.mark.parametrize(
    "name, dtype",
    [("squared_difference", dsl.qasymm8_signed), ("prelu", dsl.qasymm8_signed), ("prelu", dsl.qasymm8)],
)
def test_other_binary_operators(backend, name, dtype):
    for lhs, rhs, dst in parameters(dtype):
        inputs = all_pairs(dtype, lhs, rhs)
        assert_same(backend.run(ops.CATALOGUE[name], *inputs, quantization=dst), name.upper(), inputs)


@pytest.mark.parametrize("name", ["minimum", "maximum"])
def test_extremes(backend, name):
    inputs = all_pairs(dsl.qasymm8_signed, *[dsl.Quantization(0.1, -7)] * 2)
    assert_same(backend.run(ops.CATALOGUE[name], *inputs), name.upper(), inputs)


@TYPES
@pytest.mark.parametrize("function", ["logistic", "tanh", "hard_swish", "relu", "relu6", "relu_n1_to_1"])
def test_activations(backend, function, dtype):
    for src, _, dst in parameters(dtype):
        x = generator.Tensor(every(dtype), src)
        chosen = None if function in ("logistic", "tanh") else dst
        assert_same(
            backend.run(ops.activation, x, function=function, quantization=chosen), function.upper(), [x]
        )


@TYPES
@pytest.mark.parametrize("slope", [0.2, -0.5])
def test_leaky_relu(backend, slope, dtype):
    for src, _, dst in parameters(dtype):
        x = generator.Tensor(every(dtype), src)
        actual = backend.run(ops.activation, x, function="leaky_relu", a=slope, quantization=dst)
        assert_same(actual, "LEAKY_RELU", [x], "LeakyReluOptions", alpha=slope)


def test_abs(backend):
    for src, _, dst in parameters(dsl.qasymm8_signed):
        x = generator.Tensor(every(dsl.qasymm8_signed), src)
        assert_same(backend.run(ops.abs, x, quantization=dst), "ABS", [x])


@TYPES
def test_conversions(backend, dtype):
    for (src, _, _), (_, _, dst) in zip(parameters(dtype), parameters(dsl.qasymm8_signed), strict=True):
        x = generator.Tensor(every(dtype), src)
        assert_same(backend.run(ops.dequantize, x), "DEQUANTIZE", [x])
        assert_same(backend.run(ops.requantize, x, dtype="qasymm8_signed", quantization=dst), "QUANTIZE", [x])
        reals = generator.Tensor(np.float32(np.arange(-600, 600) * src.scale / 2))
        assert_same(backend.run(ops.quantize, reals, dtype=dtype, quantization=src), "QUANTIZE", [reals])


@pytest.mark.parametrize("exact", [True, False], ids=["exact products", "rounded products"])
def test_concatenation_requantizes(backend, exact):
    if not exact:
        litert.require_rounded_products()
    for lhs, rhs, dst in parameters(dsl.qasymm8, [(0.5, 0.25, 1.0), (0.375, 1.5, 0.5)] if exact else SCALES):
        inputs = [generator.Tensor(every(dsl.qasymm8)[None], own) for own in (lhs, rhs)]
        actual = backend.run(ops.concatenate, *inputs, axis=1, quantization=dst)
        assert_same(actual, "CONCATENATION", inputs, "ConcatenationOptions", axis=1)


@TYPES
def test_pad_writes_the_zero_point(backend, dtype):
    x, padding = generator.Tensor(every(dtype).reshape(8, 32), dsl.Quantization(0.1, 9)), [(1, 2), (3, 0)]
    assert_same(backend.run(ops.pad, x, padding=padding), "PAD", [x], constants=[np.int32(padding)])


@TYPES
@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_fast_math_is_at_most_one_step_off(backend, name, dtype):
    rng, kernels = np.random.default_rng(3), set()
    for ratios in [(0.5, 0.5), (0.99, 0.31), (1.0, 1.0), (1.7, 0.61), (3.3, 15.9), (0.003, 40.0)]:
        zero_points = rng.choice([dtype.min, dtype.max, dtype.min + 121], 3).tolist()
        lhs, rhs, dst = map(dsl.Quantization, np.multiply([*ratios, 1], 0.013), zero_points)
        inputs, operator = all_pairs(dtype, lhs, rhs), ops.CATALOGUE[name]
        exact, fast = (backend.run(operator, *inputs, quantization=dst, fast_math=f) for f in (False, True))
        assert abs(exact.array.astype(int) - fast.array).max() <= 1
        plan = dsl.operators.plan(
            operator, [x.info for x in inputs], {"quantization": dst, "fast_math": True}
        )
        kernels.add(plan.launches[0].call.variant.name)
    infixes = ["_fast"] if name == "mul" else ["_fast8", "_fast16", ""]
    assert kernels == {f"{name}{infix}_{SHORT_NAMES[dtype]}" for infix in infixes}
