"""Quantized operators give the bits of LiteRT's reference kernels.

Convolutions are slow to compile, so on every backend they keep to the kernels of the catalogue's forms,
which are built anyway. Other combinations run on numpy.
"""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.dsl.ops.examples.sampling import integers, layer_info, random_data

from ...generator.models.files import real_model
from . import litert

U8, S8 = dsl.qasymm8, dsl.qasymm8_signed
BYTES = pytest.mark.parametrize("dtype", [U8, S8], ids=str)
WEIGHTS = pytest.mark.parametrize(("dtype", "per_channel"), [(U8, False), (S8, False), (S8, True)], ids=str)
ROUNDS = range(6)
CLAMPS = {U8: None, S8: "relu"}
NUMPY = generator.backend("numpy")


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def tensor(shape, dtype, rng, scale=None):
    info = layer_info(shape, dtype, rng)
    quantization = dsl.Quantization(scale or info.quantization.scale, info.quantization.zero_point)
    return generator.Tensor(random_data(info, rng), quantization)


def operand(given):
    return given.array, given.quantization


def ints(*values):
    return np.array(values, np.int32), None


class Layer:
    """Random operands of a product, with weights in our layout, and an output that they fill."""

    def __init__(self, src_shape, weights_shape, dtype, per_channel, rng):
        self.src, self.weights = tensor(src_shape, dtype, rng), tensor(weights_shape, dtype, rng)
        if dtype == S8:
            scales = rng.uniform(0.01, 0.03, weights_shape[-1] if per_channel else 1)
            info = dsl.TensorInfo(weights_shape, dsl.qsymm8, dsl.Quantization(scales))
            self.weights = generator.Tensor(self.weights.array, info)
        self.bias = rng.integers(-9999, 9999, weights_shape[-1], np.int32)
        scale = 0.06 * np.sqrt(np.prod(weights_shape[:-1])) * rng.uniform(0.5, 2)
        self.quantization = dsl.Quantization(scale, dtype.min + int(rng.integers(64, 192)))

    def run(self, backend, operator, **arguments):
        tensors = self.src, self.weights, self.bias
        return backend.run(operator, *tensors, quantization=self.quantization, **arguments)

    def operands(self, weights=None, axis=0):
        """In LiteRT's layout, which as a rule has the output channels first."""
        scales, zero_point = self.weights.quantization.scales, self.weights.quantization.zero_point
        weights = np.moveaxis(self.weights.array, -1, 0) if weights is None else weights
        products = dsl.Quantization(np.array(scales) * self.src.quantization.scale)
        return operand(self.src), (weights, dsl.Quantization(scales, zero_point, axis)), (self.bias, products)


def window(rng, activation, dilated=True, **fixed):
    """Our arguments, and LiteRT's options."""
    stride = fixed.get("stride", integers(rng, 1, 3, 2))
    dilation = fixed.get("dilation", integers(rng, 1, 2, 2))
    padding = rng.choice(["same", "valid"]).item()
    ours = {"stride": stride, "padding": padding, "activation": activation}
    theirs = {
        "strideH": stride[0],
        "strideW": stride[1],
        "padding": litert.PADDINGS[padding],
        "fusedActivationFunction": litert.ACTIVATIONS[activation],
    }
    if dilated:
        return ours | {"dilation": dilation}, theirs | {
            "dilationHFactor": dilation[0],
            "dilationWFactor": dilation[1],
        }
    return ours, theirs


def image(rng, channels):
    return (*integers(rng, 1, 2), *integers(rng, 7, 13, 2), channels)


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.array, theirs, strict=True)


def check_conv2d(backend, rng, dtype, per_channel, activation, groups=1):
    inputs, outputs = integers(rng, 2, 19, 2)
    size = (*integers(rng, 1, 3), *integers(rng, 2, 4))
    layer = Layer(image(rng, inputs * groups), (*size, inputs, outputs * groups), dtype, per_channel, rng)
    arguments, options = window(rng, activation)
    ours = layer.run(backend, ops.conv2d, groups=groups, **arguments)
    assert_same(ours, litert.run("CONV_2D", layer.operands(), ours.info, "Conv2DOptions", **options))


def check_depthwise(backend, rng, dtype, per_channel, activation, size, multiplier=1, **fixed):
    (channels,) = integers(rng, 2, 21)
    layer = Layer(image(rng, channels), (*size, channels * multiplier), dtype, per_channel, rng)
    arguments, options = window(rng, activation, **fixed)
    ours = layer.run(backend, ops.depthwise_conv2d, **arguments)
    operands, options["depthMultiplier"] = layer.operands(layer.weights.array[None], 3), multiplier
    assert_same(
        ours, litert.run("DEPTHWISE_CONV_2D", operands, ours.info, "DepthwiseConv2DOptions", **options)
    )


@WEIGHTS
def test_conv2d(backend, rng, dtype, per_channel):
    for _ in ROUNDS:
        check_conv2d(backend, rng, dtype, per_channel, CLAMPS[dtype])


@WEIGHTS
def test_depthwise_conv2d(backend, rng, dtype, per_channel):
    for at in ROUNDS:
        if dtype == U8:
            check_depthwise(backend, rng, dtype, per_channel, None, (*integers(rng, 1, 4), 2))
        else:
            check_depthwise(
                backend, rng, dtype, per_channel, "relu6", (3, 3), stride=(1 + at % 2,) * 2, dilation=(1, 1)
            )


@WEIGHTS
@pytest.mark.parametrize("activation", litert.ACTIVATIONS)
def test_groups_multipliers_and_activations(rng, dtype, per_channel, activation):
    for count in (1, 2, 3):
        check_conv2d(NUMPY, rng, dtype, per_channel, activation, groups=count)
        check_depthwise(NUMPY, rng, dtype, per_channel, activation, integers(rng, 1, 4, 2), multiplier=count)


@WEIGHTS
def test_transpose_conv2d(backend, rng, dtype, per_channel):
    for at in ROUNDS:
        inputs, outputs = integers(rng, 2, 11, 2)
        size, stride = integers(rng, 4, 6, 2), integers(rng, 1, 3, 2)
        layer = Layer(image(rng, inputs), (*size, inputs, outputs), dtype, per_channel, rng)
        padding = [((k - s) // 2, (k - s + 1) // 2) for k, s in zip(size, stride, strict=True)]
        one_launch = dtype == S8 and at % 2 == 0
        activation = None if one_launch else CLAMPS[dtype]
        ours = layer.run(
            backend,
            ops.transpose_conv2d,
            stride=stride,
            padding=padding,
            activation=activation,
            one_launch=one_launch,
        )
        src, weights, bias = layer.operands()
        options = {"strideH": stride[0], "strideW": stride[1], "varying": 2}
        options["fusedActivationFunction"] = litert.ACTIVATIONS[activation]
        operands = ints(*ours.shape), weights, src, bias
        assert_same(
            ours, litert.run("TRANSPOSE_CONV", operands, ours.info, "TransposeConvOptions", **options)
        )


@WEIGHTS
def test_fully_connected(backend, rng, dtype, per_channel):
    options = {
        "options": "FullyConnectedOptions",
        "fusedActivationFunction": litert.ACTIVATIONS[CLAMPS[dtype]],
    }
    for _ in ROUNDS:
        rows, inputs, outputs = integers(rng, 2, 70, 3)
        layer = Layer((rows, inputs), (inputs, outputs), dtype, per_channel, rng)
        ours = layer.run(backend, ops.fully_connected, activation=CLAMPS[dtype])
        assert_same(ours, litert.run("FULLY_CONNECTED", layer.operands(), ours.info, **options))


@pytest.mark.parametrize(("operator", "dtype"), [(ops.fully_connected, U8), (ops.conv2d, S8)], ids=str)
@pytest.mark.parametrize("scale", [0.4, 4, 6, 98, 49152.3, 3333333])
def test_sums_next_to_every_tie(backend, rng, operator, dtype, scale):
    """The bias alone makes the sums. With scales such as 6 and 98, the last bit of an f64 decides ties."""
    sums = (np.rint(np.arange(-129.5, 130) * scale)[:, None] + [-1, 0, 1]).ravel().astype(np.int32)
    ones = (1,) * (3 if operator is ops.conv2d else 1)
    layer = Layer((*ones, 1), (*ones, len(sums)), dtype, False, rng)
    layer.src = generator.Tensor(layer.src.array * 0, dsl.Quantization(1))
    layer.weights = generator.Tensor(
        layer.weights.array, dsl.TensorInfo(layer.weights.shape, layer.weights.dtype, dsl.Quantization(1))
    )
    layer.bias, layer.quantization = sums, dsl.Quantization(scale, dtype.min + 128)
    ours = layer.run(backend, operator)
    if operator is ops.conv2d:
        assert_same(
            ours, litert.run("CONV_2D", layer.operands(), ours.info, "Conv2DOptions", strideH=1, strideW=1)
        )
    else:
        assert_same(ours, litert.run("FULLY_CONNECTED", layer.operands(), ours.info))


def test_batch_matmul(backend, rng):
    for _ in ROUNDS:
        m, k, n = integers(rng, 2, 50, 3)
        lhs, rhs = tensor((2, 1, m, k), S8, rng), tensor((3, n, k), S8, rng)
        quantization = dsl.Quantization(0.06 * np.sqrt(k), -7)
        ours = backend.run(ops.batch_matmul, lhs, rhs, transpose_rhs=True, quantization=quantization)
        operands = operand(lhs), operand(rhs)
        assert_same(ours, litert.run("BATCH_MATMUL", operands, ours.info, "BatchMatMulOptions", adjY=True))


@BYTES
@pytest.mark.parametrize(
    ("operator", "name"), [(ops.max_pool, "MAX_POOL_2D"), (ops.average_pool, "AVERAGE_POOL_2D")]
)
def test_pooling(backend, rng, dtype, operator, name):
    for _ in ROUNDS:
        src, size = tensor(image(rng, *integers(rng, 1, 20)), dtype, rng), integers(rng, 1, 6, 2)
        arguments, options = window(rng, CLAMPS[dtype], dilated=False)
        ours = backend.run(operator, src, size=size, **arguments)
        options |= {"filterHeight": size[0], "filterWidth": size[1]}
        assert_same(ours, litert.run(name, [operand(src)], ours.info, "Pool2DOptions", **options))


@BYTES
@pytest.mark.parametrize(("operator", "name"), [(ops.reduce_mean, "MEAN"), (ops.reduce_sum, "SUM")])
def test_mean_and_sum(backend, rng, dtype, operator, name):
    for at in ROUNDS:
        src, axes = tensor(image(rng, *integers(rng, 1, 20)), dtype, rng), [(1, 2), (3,), (1,)][at % 3]
        scale = rng.uniform(0.002, 0.02) if name == "MEAN" else rng.uniform(0.05, 0.3)
        quantization = src.quantization if at % 2 else dsl.Quantization(scale, dtype.min + 120)
        keepdims = at % 4 < 2
        ours = backend.run(operator, src, axis=axes, keepdims=keepdims, quantization=quantization)
        operands = operand(src), ints(*axes)
        assert_same(ours, litert.run(name, operands, ours.info, "ReducerOptions", keepDims=keepdims))


@BYTES
def test_softmax(backend, rng, dtype):
    for scale in np.geomspace(0.001, 20, 4 * len(ROUNDS)):
        src, beta = tensor((40, *integers(rng, 1, 70)), dtype, rng, scale), rng.choice([1, 0.3, 2.5]).item()
        ours = backend.run(ops.softmax, src, beta=beta)
        assert_same(ours, litert.run("SOFTMAX", [operand(src)], ours.info, "SoftmaxOptions", beta=beta))


@BYTES
def test_l2_normalize(backend, rng, dtype):
    for width in (1, 2, 3, 9, 40, 300):
        src = tensor((200, width), dtype, rng)
        zero_point = src.quantization.zero_point
        src.array[:100] = zero_point + rng.integers(-3, 4, (100, width))
        src.array[0] = zero_point
        ours = backend.run(ops.l2_normalize, src)
        assert_same(ours, litert.run("L2_NORMALIZATION", [operand(src)], ours.info, "L2NormOptions"))


@BYTES
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("coordinates", ["asymmetric", "align_corners", "half_pixel"])
@pytest.mark.parametrize("exact", [True, False], ids=["exact products", "rounded products"])
def test_resize(backend, rng, dtype, mode, coordinates, exact):
    if (dtype, mode, exact) == (U8, "bilinear", False):
        litert.require_rounded_products()
    name, table = {
        "nearest": ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions"),
        "bilinear": ("RESIZE_BILINEAR", "ResizeBilinearOptions"),
    }[mode]
    options = {
        "alignCorners": coordinates == "align_corners",
        "halfPixelCenters": coordinates == "half_pixel",
    }
    rounding = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
    for _ in ROUNDS:
        src, size = tensor((2, *integers(rng, 1, 14, 3)), dtype, rng), integers(rng, 1, 30, 2)
        if exact:
            size = tuple(2**power + (coordinates == "align_corners") for power in integers(rng, 0, 4, 2))
        ours = backend.run(ops.resize, src, size=size, mode=mode, coordinates=coordinates, rounding=rounding)
        assert_same(ours, litert.run(name, [operand(src), ints(*size)], ours.info, table, **options))


def test_the_first_depthwise_layer_of_a_real_model(backend, rng):
    content = real_model("vww_f32.tflite").read_bytes()
    model = schema.ModelT.InitFromPackedBuf(content)
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    wanted = schema.BuiltinOperator.DEPTHWISE_CONV_2D
    layer = next(op for op in model.subgraphs[0].operators if codes[op.opcodeIndex] == wanted)
    running = litert.interpreter(content, experimental_preserve_all_tensors=True)
    (picture,) = running.get_input_details()
    running.set_tensor(picture["index"], rng.random(picture["shape"], np.float32))
    running.invoke()
    src, weights, bias, theirs = map(running.get_tensor, [*layer.inputs, *layer.outputs])

    options = layer.builtinOptions
    ours = backend.run(
        ops.depthwise_conv2d,
        src,
        weights[0],
        bias,
        stride=(options.strideH, options.strideW),
        padding={code: name for name, code in litert.PADDINGS.items()}[options.padding],
        activation={code: name for name, code in litert.ACTIVATIONS.items()}[options.fusedActivationFunction],
    )

    assert theirs.max() > 1
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
