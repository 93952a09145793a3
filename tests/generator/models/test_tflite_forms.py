"""The rarer forms of TFLite's and Circle's operators, and the conventions of old files."""

import itertools

import numpy as np
import pytest

from acl_gen import dsl, generator

from .files import Tflite, assert_agree, floats, reference, together

NUMPY = generator.backend("numpy")
RNG = np.random.default_rng


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return RNG([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def results(file, path, *inputs):
    return NUMPY.run(generator.load_model(file.save(path)), *inputs)


def assert_as_litert(file, folder, *inputs, steps=0):
    found, expected = results(file, folder / "m.tflite", *inputs), reference(folder / "m.tflite", inputs)
    for got, wanted in zip(found, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=steps)


def by_channel(file, data, scales, zero_points, axis=0):
    index = file.constant(data, (scales, 0, axis))
    file.graph.tensors[index].quantization.zeroPoint = list(zero_points)
    return index


@pytest.mark.parametrize("kind", ["FULLY_CONNECTED", "CONV_2D"])
def test_old_unsigned_weights_beside_floats_are_signed(kind, tmp_path):
    file, shape = Tflite(), (1, 4) if kind == "FULLY_CONNECTED" else (1, 1, 1, 4)
    weights = file.constant(np.uint8([255, 1, 254, 2]).reshape(shape), (0.5, 0))
    options = ("Conv2D", {"strideH": 1, "strideW": 1}) if kind == "CONV_2D" else ("FullyConnected", {})
    file.add(
        kind, [file.input(shape), weights, file.constant(np.float32([0]))], None, options[0], **options[1]
    )
    x = np.float32([1, 1, 1, 2]).reshape(shape)
    assert results(file, tmp_path / "m.tflite", x)[0].item() == 1
    assert reference(tmp_path / "m.tflite", [x])[0].item() == pytest.approx(1, abs=0.02)


def test_a_zero_point_beside_floats_is_honoured_unless_litert_drops_it(tmp_path):
    file, x = Tflite(), np.float32([[[[1, 1]]]])
    source = file.input(x.shape)
    file.add("FULLY_CONNECTED", [source, file.constant(np.int8([[5, 7]]), (0.5, 3))])
    assert results(file, tmp_path / "m.tflite", x)[0].item() == 3
    file = Tflite()
    operands = [
        file.input(x.shape),
        file.constant(np.int8([[[[5, 7]]]]), (0.5, 3)),
        file.constant(floats(1) * 0),
    ]
    file.add("CONV_2D", operands, None, "Conv2D", strideH=1, strideW=1)
    assert results(file, tmp_path / "m.circle", x)[0].item() == 3
    with pytest.raises(dsl.Error, match="zero_point, which LiteRT ignores"):
        results(file, tmp_path / "m.tflite", x)
    assert reference(tmp_path / "m.tflite", [x])[0].item() == pytest.approx(6)


def strided_slice(file, x, begin, end, strides, **fields):
    bounds = map(file.constant, (begin, end, strides))
    return file.add("STRIDED_SLICE", [x, *bounds], None, "StridedSlice", offset=True, **fields)


def test_an_offset_counts_from_where_the_slice_starts(tmp_path):
    file = Tflite()
    x = file.input((8,))
    starts_and_lengths = [(-3, 3, 1), (-8, 2, 1), (-20, 4, 2), (2, 5, 3), (-1, -3, -1), (20, -4, -2)]
    outputs = [strided_slice(file, x, *([n] for n in bounds)) for bounds in starts_and_lengths]
    outputs += [strided_slice(file, x, [5], [step * 3], [step], beginMask=1) for step in (1, -1)]
    file.graph.outputs = outputs
    assert_as_litert(file, tmp_path, np.arange(8, dtype=np.float32))
    assert results(file, tmp_path / "m.tflite", np.arange(8.0))[0].tolist() == [5, 6, 7]


def test_an_offset_among_the_masks(tmp_path):
    file, x = Tflite(), floats(3, 4, 5, 6)
    source = file.input(x.shape)
    masks = {"shrinkAxisMask": 1, "newAxisMask": 2, "ellipsisMask": 4}
    file.graph.outputs = [
        strided_slice(file, source, [-1, 0, 0, -2], [1, 1, 1, 2], [1] * 4, **masks),
        strided_slice(file, source, [2, -3], [-3, 1], [-1, 1], endMask=2),
    ]
    assert_agree(results(file, tmp_path / "m.tflite", x), [x[-1, None, ..., -2:], x[::-1, 1:]], 0)


def test_the_shape_option_of_reshape(tmp_path):
    file = Tflite()
    file.graph.outputs = [
        file.add("RESHAPE", [file.input((1,))], None, "Reshape", newShape=[0]),
        file.add("RESHAPE", [file.input((0, 3))], None, "Reshape", newShape=[3, 0]),
    ]
    assert [info.shape for _, info in generator.load_model(file.save(tmp_path / "m.tflite")).outputs] == [
        (),
        (3, 0),
    ]


def sums_of_powers_of_two():
    file, outputs = Tflite(), []
    scales = (2**-8, 2**-9, 2**-12, 2**-8 * 1.0003, 0.003)
    coarse, *others = (file.input((200,), "int16", (scale, 0)) for scale in scales)
    for kind, other, flag in itertools.product(("ADD", "SUB"), others, (True, False)):
        operands = [coarse, other] if len(outputs) % 3 else [other, coarse]
        result = file.tensor((), "int16", (2**-8, 0))
        fields = {"potScaleInt16": flag, "fusedActivationFunction": 3 if len(outputs) == 2 else 0}
        outputs.append(file.add(kind, operands, [result], kind.title(), **fields))
    file.graph.outputs = outputs
    return file, [integers("int16", 200, seed=seed) for seed in range(len(scales))]


def test_pot_scale_int16(tmp_path):
    file, inputs = sums_of_powers_of_two()
    assert_as_litert(file, tmp_path, *inputs)
    with_flag, without = results(file, tmp_path / "m.tflite", *inputs)[:2]
    assert (with_flag != without).any()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scales", [0.5, [0.5, 0.25, 0, 3]])
def test_embedding_lookup_of_a_quantized_table(dtype, scales, tmp_path):
    file = Tflite()
    file.add(
        "EMBEDDING_LOOKUP", [file.input((5,), "int32"), file.constant(integers(dtype, 4, 300), (scales, 0))]
    )
    assert_as_litert(file, tmp_path, np.int32([3, 0, 2, 1, 3]))
    layers = generator.load_model(tmp_path / "m.tflite").program.layers
    assert max(block.nbytes for layer in layers for block in layer.reads if block.data is not None) == 1200


def wide_softmax(dtype):
    file = Tflite()
    x = file.input((9, 21), dtype, (0.07, 5))
    file.add("SOFTMAX", [x], [file.tensor((), "int16", (2**-16, -32768))], "Softmax", beta=0.8)
    return file, integers(dtype, 9, 21)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_softmax_from_8_bits_to_16(dtype, tmp_path):
    file, x = wide_softmax(dtype)
    assert_as_litert(file, tmp_path, x)
    flat = file.tensor((), "int16", (2**-16, -32768))
    file.add("DEQUANTIZE", [file.add("RESHAPE", [file.graph.outputs[0], file.constant([-1])], [flat])])
    assert results(file, tmp_path / "m.tflite", x)[0].sum() == pytest.approx(9, abs=0.01)


def convolution_by_channel(kind):
    """As Circle's quantizer writes it. The same weights in int8, with no zero point, go to LiteRT."""
    depthwise = kind == "DEPTHWISE_CONV_2D"
    shape, axis = ((1, 3, 3, 5), 3) if depthwise else ((5, 3, 3, 5), 0)
    zero_points = np.reshape([0, 255, 128, 7, 200], [-1 if at == axis else 1 for at in range(4)])
    steps = (integers("uint8", *shape).astype(int) - zero_points).clip(-127, 127)
    scales, files = [0.002, 0.003, 0.004, 0.005, 0.006], []
    for dtype, middle in (("uint8", 128), ("int8", 0)):
        file = Tflite()
        weights = (
            by_channel(file, np.uint8(steps + zero_points), scales, zero_points.ravel(), axis)
            if dtype == "uint8"
            else file.constant(np.int8(steps), (scales, 0, axis))
        )
        x = file.input((1, 6, 7, 5), dtype, (0.1, middle - 9))
        bias = file.constant([-900, 5, 0, 77, 4000], (np.multiply(scales, 0.1), 0))
        operands = [x, weights, bias]
        if kind == "TRANSPOSE_CONV":
            operands = [file.constant([1, 6, 7, 5]), weights, x, bias]
        options = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "DepthwiseConv2D"}.get(kind, "TransposeConv")
        file.add(kind, operands, [file.tensor((), dtype, (0.3, middle + 4))], options, strideH=1, strideW=1)
        files.append(file)
    return files


def flipped(array, dtype):
    """Between uint8 and int8, whose zero points are 128 apart."""
    return (array.view(np.uint8) ^ 128).view(dtype)


def test_the_new_kernels_on_each_backend(backend, tmp_path):
    x, (softmax, logits), models, expected = integers("uint8", 1, 6, 7, 5), wide_softmax("int8"), [], []
    for kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        own, twin = convolution_by_channel(kind)
        models.append(generator.load_model(own.save(tmp_path / "m.circle")))
        expected.append(
            flipped(reference(twin.save(tmp_path / "m.tflite"), [flipped(x, np.int8)])[0], np.uint8)
        )
    models.append(generator.load_model(softmax.save(tmp_path / "m.tflite")))
    expected += reference(tmp_path / "m.tflite", [logits])
    assert_agree(backend.run(together(models), x, x, logits), expected)


def test_a_transposed_convolution_with_a_zero_point_for_each_channel(tmp_path):
    (own, twin), x = convolution_by_channel("TRANSPOSE_CONV"), integers("uint8", 1, 6, 7, 5)
    (expected,) = reference(twin.save(tmp_path / "m.tflite"), [flipped(x, np.int8)])
    assert_agree(results(own, tmp_path / "m.circle", x), [flipped(expected, np.uint8)])


def test_weights_that_lie_255_steps_from_their_zero_points(tmp_path):
    file = Tflite()
    weights = by_channel(file, np.uint8([[255, 0], [255, 0]]), [0.25, 0.25], [0, 255])
    file.add(
        "FULLY_CONNECTED",
        [file.input((1, 2), "uint8", (1, 0)), weights],
        [file.tensor((), "uint8", (2, 128))],
    )
    assert results(file, tmp_path / "m.circle", np.uint8([[1, 2]]))[0].tolist() == [[128 + 32, 128 - 64]]


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_circles_quantized_normalizations(dtype, tmp_path):
    file, stored, limits = Tflite(), integers(dtype, 2, 5, 4, 3), np.iinfo(dtype)
    zero_points, middle = ([0, 1, 3], 120) if dtype == "uint8" else ([0, 0, 0], 0)
    scale, scales, steps = 8 / limits.max, np.float32([0.5, 0.75, 0.25]), np.array([1, 0, 9], dtype)
    source, gain = (
        file.input(stored.shape, dtype, (0.01, middle)),
        by_channel(file, steps, scales, zero_points),
    )
    nodes = [
        (
            "INSTANCE_NORM",
            [source, gain, gain],
            "InstanceNorm",
            {"epsilon": 0.1, "fusedActivationFunction": 1},
        ),
        ("RMS_NORM", [source, gain], "RmsNorm", {"epsilon": 0.1}),
        ("RMS_NORM", [source, gain, gain], "RmsNorm", {"epsilon": 0.1}),
        ("PRELU", [source, gain], None, {}),
    ]
    file.graph.outputs = [
        file.add(kind, operands, [file.tensor((), dtype, (scale, middle))], options, **fields)
        for kind, operands, options, fields in nodes
    ]
    x, g = (stored - np.float64(middle)) * 0.01, (steps - np.float64(zero_points)) * scales
    standard = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.1)
    root = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * g
    expected = [np.maximum(standard * g + g, 0), root, root + g, np.where(x > 0, x, x * g)]
    for found, real in zip(results(file, tmp_path / "m.circle", stored), expected, strict=True):
        assert found.dtype == dtype
        np.testing.assert_allclose(
            found, (real / scale + middle).clip(limits.min, limits.max), rtol=0, atol=0.51
        )


def test_instance_norm_of_a_sequence(tmp_path):
    file, x, gain = Tflite(), floats(2, 3, 7), floats(3)
    operands = [file.input(x.shape), file.constant(gain), file.constant(gain)]
    file.add("INSTANCE_NORM", operands, None, "InstanceNorm", epsilon=0.1)
    standard = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 0.1)
    assert_agree(results(file, tmp_path / "m.circle", x), [(standard + 1) * gain[:, None]])


POOL = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1, "fusedActivationFunction": 1}


@pytest.mark.parametrize(
    ("kind", "more", "options", "fields", "steps"),
    [
        ("AVERAGE_POOL_2D", [], "Pool2D", POOL, 0),
        ("MAX_POOL_2D", [], "Pool2D", POOL, 0),
        ("REDUCE_MAX", [[1, 2]], "Reducer", {}, 0),
        ("REDUCE_MIN", [[3]], "Reducer", {}, 0),
        ("MEAN", [[1, 2]], "Reducer", {}, 1),
        ("SUM", [[1]], "Reducer", {}, 1),
        ("RESIZE_NEAREST_NEIGHBOR", [[9, 3]], "ResizeNearestNeighbor", {}, 0),
        ("RESIZE_BILINEAR", [[12, 8]], "ResizeBilinear", {}, 0),
        ("SOFTMAX", [], "Softmax", {"beta": 1}, 8),  # LiteRT interpolates two tables
        ("PRELU", [integers("int8", 8)], None, {}, 0),
    ],
)
def test_16_bit_activations(kind, more, options, fields, steps, tmp_path):
    file, q = Tflite(), (2**-15 if kind == "SOFTMAX" else 0.0003, 0)
    constants = [file.constant(each, (0.01, 0) if kind == "PRELU" else None) for each in more]
    file.add(
        kind,
        [file.input((2, 6, 4, 8), "int16", q), *constants],
        [file.tensor((), "int16", q)],
        options,
        **fields,
    )
    assert_as_litert(file, tmp_path, integers("int16", 2, 6, 4, 8), steps=steps)


def test_plain_integers(tmp_path):
    file = Tflite()
    base, exponent, image = (
        file.input((6,), "int32"),
        file.input((6,), "int32"),
        file.input((1, 4, 4, 2), "uint8"),
    )
    pool = {**POOL, "fusedActivationFunction": 0}
    file.graph.outputs = [
        file.add("SIGN", [base], [file.tensor((), "int32")]),
        file.add("POW", [base, exponent], [file.tensor((), "int32")]),
        file.add("AVERAGE_POOL_2D", [image], [file.tensor((), "uint8")], "Pool2D", **pool),
    ]
    bases, exponents = np.int32([-3, 0, 0, 2, 7, -1]), np.int32([5, 0, 3, 30, 11, 1001])
    assert_as_litert(file, tmp_path, bases, exponents, integers("uint8", 1, 4, 4, 2))


def test_32_bit_integers_have_a_scale_where_they_are_converted(tmp_path):
    file, x = Tflite(), np.int32([-70000, -301, 0, 302, 70000])
    source = file.input(x.shape, "int32", (0.001, 0))
    narrow = file.add("QUANTIZE", [source], [file.tensor((), "int16", (0.003, 0))])
    file.graph.outputs = [narrow, file.add("QUANTIZE", [narrow], [file.tensor((), "int32", (0.0005, 0))])]
    assert_as_litert(file, tmp_path, x)
    file.add("DEQUANTIZE", [source])
    assert_agree(results(file, tmp_path / "m.circle", x), [np.float32(x * 0.001)])


@pytest.mark.parametrize(
    ("kind", "bias_type"),
    [
        *itertools.product(["CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"], ["int32", "int64"]),
        ("DEPTHWISE_CONV_2D", "int64"),  # LiteRT takes no other
    ],
)
def test_16_bit_activations_with_8_bit_weights(kind, bias_type, tmp_path):
    file, scales = Tflite(), floats(8) ** 2 / 900 + 1e-4
    source = file.input((20, 6, 5, 8), "int16", (0.001, 0))
    options, shape, axis = {
        "CONV_2D": ("Conv2D", (8, 3, 3, 8), 0),
        "DEPTHWISE_CONV_2D": ("DepthwiseConv2D", (1, 3, 3, 8), 3),
        "TRANSPOSE_CONV": ("TransposeConv", (8, 3, 3, 8), 0),
        "FULLY_CONNECTED": ("FullyConnected", (8, 40), 0),
    }[kind]
    weights = file.constant(np.maximum(integers("int8", *shape), -127), (scales, 0, axis))
    bias = file.constant(integers("int16", 8).astype(bias_type) * 99, (scales * 0.001, 0))
    operands = [source, weights, bias]
    if kind == "TRANSPOSE_CONV":
        operands = [file.constant([20, 12, 10, 8]), weights, source, bias]
    fields = {} if kind == "FULLY_CONNECTED" else {"strideH": 2, "strideW": 2}
    fields |= {"depthMultiplier": 1} if axis else {}
    file.add(kind, operands, [file.tensor((), "int16", (0.0007, 0))], options, **fields)
    assert_as_litert(file, tmp_path, integers("int16", 20, 6, 5, 8))
