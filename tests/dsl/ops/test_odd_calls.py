"""Any call gives the reference's result or an ArgumentError. Each case is a valid example with one change."""

import math
import random

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import dtypes, ops
from acl_gen.dsl.ops.examples.sampling import layer_info, random_data

from .running import expected, quantized, results

NUMPY = generator.backend("numpy")
OPERATORS = pytest.mark.parametrize("operator", ops.CATALOGUE.values(), ids=lambda operator: operator.name)
ODD = [
    *(0, -1, 2, -7, 2**40, -(2**63), 10**400, 0.5, 1e300, math.nan, -math.inf, True, np.int64(1)),
    *(None, "", "2", "same", "tanh", (), (1,), (1, 1, 1), {}, 1j, np.zeros((2, 2))),
]


def changed(value, rng):
    """With one of its numbers, or all of it, replaced."""
    if isinstance(value, tuple | list) and value and rng.random() < 0.8:
        at = rng.randrange(len(value))
        return [*value[:at], changed(value[at], rng), *value[at + 1 :]]
    return rng.choice(ODD)


def reshaped(info, rng):
    shape = rng.choice([(), info.shape[1:], (1, *info.shape), [rng.choice([0, 1, n]) for n in info.shape]])
    return layer_info(shape, info.dtype, np.random.default_rng(0))


def compare(operator, inputs, arguments):
    """Assert the reference's result, or return False if the call is refused. The examples' own tolerances do
    not hold for other arguments, so this looks for gross errors; `check` looks for small ones."""
    rng = np.random.default_rng(0)
    data = {
        at: rng.integers(-999, 999, info.shape, np.int32) if info.dtype == dsl.s32 else random_data(info, rng)
        for at, info in enumerate(inputs)
        if info
    }
    example = dsl.Example(inputs, arguments, data)
    try:
        found = results(NUMPY, operator, example)
    except dsl.ArgumentError:
        return False
    with np.errstate(all="ignore"):
        answers = expected(operator, example)
        for actual, wanted in zip(found, answers if isinstance(answers, tuple) else [answers], strict=True):
            assert_roughly(actual, np.asarray(wanted).astype(actual.dtype), operator, example)
    return True


def assert_roughly(actual, wanted, operator, example):
    inputs, arguments = [*filter(None, example.inputs)], example.arguments
    assert actual.shape == wanted.shape, example
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, wanted, rtol=4e-3, atol=2e-3, err_msg=str(example))
    else:
        quantized_call = any(info.quantization for info in inputs) or "quantization" in arguments
        steps = int(quantized_call or operator is ops.resize)  # those round from f32, references from f64
        assert np.all(np.maximum(actual, wanted) - np.minimum(actual, wanted) <= steps), example


def without_padding(example):
    return [info and dsl.TensorInfo(info.shape, info.dtype, info.quantization) for info in example.inputs]


@OPERATORS
def test_every_type(operator):
    taken, rng = set(), np.random.default_rng(0)
    for form in {form.dtype.is_quantized: form for form in reversed(operator.forms)}.values():
        example = operator.make_example(form, 3)
        for dtype in dtypes.QUANTIZED if form.dtype.is_quantized else dtypes.PLAIN:
            inputs = [
                layer_info(info.shape, dtype, rng) if info and info.dtype == form.dtype else info
                for info in without_padding(example)
            ]
            arguments = {**example.arguments, **({} if inputs else {"dtype": dtype})}
            if compare(operator, inputs, arguments):
                taken.add(dtype)
    assert taken


@OPERATORS
def test_odd_arguments_and_shapes(operator):
    rng = random.Random(operator.name)
    example = operator.make_example(operator.forms[0], 3)
    inputs = without_padding(example)
    for name, parameter in [*operator.parameters.items()] * 5:
        value = changed(example.arguments.get(name, parameter.default), rng)
        compare(operator, inputs, {**example.arguments, name: value})
    for at in [at for at, info in enumerate(inputs) if info] * 3:
        odd = [*inputs[:at], reshaped(inputs[at], rng), *inputs[at + 1 :]]
        compare(operator, odd, example.arguments)
    assert compare(operator, inputs, example.arguments)


IMAGE = dsl.TensorInfo((1, 5, 6, 4), dsl.f32)
BYTES = dsl.TensorInfo((1, 5, 6, 4), dsl.qasymm8_signed, dsl.Quantization(1))
WEIGHTS = dsl.TensorInfo((1, 1, 4, 4), dsl.f32)


@pytest.mark.parametrize(
    ("operator", "inputs", "arguments", "message"),
    [
        (ops.add, [IMAGE, IMAGE], {"activation": 6}, 'activation: give a name such as "relu"'),
        (ops.add, [IMAGE, IMAGE], {"activation": ""}, "unknown activation"),
        (ops.add, [IMAGE, IMAGE], {"activation": {"function": "x", "a": 1, "b": 1}}, "give a name"),
        (ops.reduce_sum, [IMAGE], {"axis": (0, 0.5)}, "axis: give an axis, several, or None"),
        (ops.softmax, [IMAGE], {"beta": math.inf}, "beta must be finite"),
        (ops.l2_normalize, [IMAGE], {"epsilon": math.nan}, "epsilon must be 0 or more"),
        (ops.resize, [IMAGE], {"size": (2, 2), "scales": (1e-50, 1)}, "scales must be finite and above 0"),
        (ops.resize, [BYTES], {"size": (2, 2), "quantization": dsl.Quantization(1, 255)}, "zero point lies"),
        (ops.max_pool, [IMAGE], {"size": (2**40, 1), "padding": "same"}, "use a smaller window"),
        (ops.max_pool, [IMAGE], {"size": (2, 2), "stride": ()}, "stride needs 2 entries"),
        (ops.transpose_conv2d, [IMAGE, WEIGHTS], {"stride": (2**27, 1)}, "may be at most"),
        (ops.pad, [IMAGE], {"padding": [(0, 0)] * 4, "value": 10**400}, "value is too large"),
        (ops.range, [], {"start": 2**47 + 1, "end": 2**47 + 2, "dtype": dsl.s64}, "in 48 bits"),
    ],
)
def test_what_would_hang_or_mislead_is_refused(operator, inputs, arguments, message):
    assert message in str(NUMPY.validate(operator, *inputs, **arguments))


def test_helpers_refuse_what_is_no_number_or_quantization():
    with pytest.raises(dsl.Error, match="a of elu must be a number"):
        ops.Activation("elu", 10**400)
    with pytest.raises(dsl.Error, match=r"must be a dsl\.Quantization"):
        ops.get_quantized_activation_min_max("relu", dsl.f32, None)


def test_sums_saturate_however_fine_the_steps_of_dst(backend):
    x, tiny = quantized([[100, 100], [-100, -99], [7, -7]], np.int8), dsl.Quantization(1e-9, 3)
    weights = generator.Tensor(np.int8([[1], [1]]), dsl.Quantization(1))
    for result in (
        backend.run(ops.batch_matmul, x, weights, quantization=tiny),
        backend.run(ops.reduce_sum, x, axis=1, quantization=tiny),
        backend.run(ops.reduce_mean, x, axis=1, quantization=tiny),
    ):
        assert result.array.ravel().tolist() == [127, -128, 3]
