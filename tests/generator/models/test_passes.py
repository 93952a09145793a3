"""The graph passes and fusion: what is left of a model, and that it still gives ONNX Runtime's values."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from acl_gen import dsl, generator
from acl_gen.generator.models.arrays import random_inputs

from .files import Onnx, assert_agree, floats, reference

NUMPY = generator.backend("numpy")
IMAGE = (1, 4, 7, 6)


def conv(file, x, inputs=4, outputs=4, size=3, **attributes):
    weights = floats(outputs, inputs, size, size, seed=len(file.nodes)) / size
    return file.add("Conv", x, weights, floats(outputs), **{"pads": [size // 2] * 4} | attributes)


@pytest.fixture
def layers(tmp_path):
    def checked(file, *outputs):
        path = file.save(tmp_path / "m.onnx", *outputs)
        model = generator.load_model(path)
        inputs = random_inputs(model.program.inputs)
        assert_agree(NUMPY.run(model, *inputs), reference(path, inputs), 1e-5)
        return model.program.layers

    return checked


def kinds(layers):
    return [layer.kinds for layer in layers]


def test_transposes_stay_at_the_edges(layers):
    file = Onnx()
    x = conv(file, file.input(IMAGE))
    gate = file.add("Sigmoid", conv(file, file.add("GlobalAveragePool", x), size=1))
    x = file.add("Concat", file.add("Mul", x, gate), file.add("MaxPool", x, kernel_shape=[1, 1]), axis=1)
    x = file.add("Slice", file.add("Softmax", x, axis=1), *np.int64([[1], [7], [1]]))
    conv(file, file.add("PRelu", x, floats(6, 1, 1)), inputs=6)
    operators = [layer.operator for layer in layers(file)]
    assert [at for at, name in enumerate(operators) if name.startswith("transpose")] == [
        0,
        len(operators) - 1,
    ]


def test_a_classifiers_weights_take_the_last_transpose(layers):
    file = Onnx()
    rows = file.add("Flatten", conv(file, file.input((2, *IMAGE[1:]))))
    file.add("Gemm", rows, floats(3, 168), floats(3), transB=1)
    assert kinds(layers(file)) == ["Transpose", "Conv", "Gemm"]


def test_batch_normalization_and_padding_fold_into_a_convolution(layers):
    file = Onnx()
    padded = file.add("Pad", conv(file, file.input(IMAGE)), np.int64([0, 0, 1, 0, 0, 0, 2, 1]))
    statistics = floats(4), floats(4, seed=1), floats(4, seed=2), np.abs(floats(4, seed=3))
    file.add("Relu", file.add("BatchNormalization", conv(file, padded), *statistics))
    middle = layers(file)[2]
    assert middle.kinds == "Pad + Conv + BatchNormalization + Relu"
    assert len(middle.reads) == 3


def test_a_pad_with_another_value_stays(layers):
    file = Onnx()
    conv(
        file,
        file.add("Pad", conv(file, file.input(IMAGE)), np.int64([0, 0, 1, 0, 0, 0, 2, 1]), np.float32(3)),
    )
    assert kinds(layers(file))[2:4] == ["Pad", "Conv"]


def test_a_residual_add_and_a_swish_join_their_convolution(layers):
    file = Onnx()
    x = conv(file, file.input(IMAGE))
    y = file.add("Add", conv(file, x), x)
    conv(file, file.add("Mul", y, file.add("Sigmoid", y)))
    assert kinds(layers(file))[1:4] == ["Conv", "Conv + Add + Sigmoid + Mul", "Conv"]


def test_a_value_that_is_broadcast_is_not_computed_again(layers):
    file = Onnx()
    file.add("Add", file.add("Exp", file.input((5,))), file.input((9, 5)))
    assert kinds(layers(file)) == ["Exp", "Add"]


def test_shape_arithmetic_reshapes_and_concatenations_are_free(layers):
    file = Onnx()
    x = file.input((2, 3, 4))
    batch = file.add("Unsqueeze", file.add("Gather", file.add("Shape", x), np.int64(0)), np.int64([0]))
    rows = file.add("Reshape", x, file.add("Concat", batch, np.int64([-1]), axis=0))
    pieces = [file.add("MatMul", rows, floats(12, width)) for width in (3, 5)]
    file.add("Flatten", file.add("Dropout", file.add("Concat", *pieces, axis=1)), axis=0)
    assert [layer.operator for layer in layers(file)] == ["fully_connected"] * 2


def test_a_long_chain_is_cut_into_layers(layers):
    file = Onnx()
    x = file.input((3, 5))
    for step in range(150):
        x = file.add("Abs", file.add("Sub", x, np.float32(step % 3)))
    assert 1 < len(layers(file)) < 10


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantize_and_dequantize_pairs_become_quantized_operators(dtype, tmp_path):
    file, middle = Onnx(), 128 * (dtype == np.uint8)

    def paired(x, scale):
        parameters = np.float32(scale), dtype(middle - 9)
        return file.add("DequantizeLinear", file.add("QuantizeLinear", x, *parameters), *parameters)

    scales = np.float32([0.01, 0.02, 0.005, 0.01])
    weights = file.add("DequantizeLinear", (floats(4, 4, 3, 3) * 30).astype(np.int8), scales, axis=0)
    bias = file.add("DequantizeLinear", np.int32([900, -700, 0, 50]), scales * np.float32(0.01), axis=0)
    x = paired(file.input(IMAGE), 0.01)
    y = paired(file.add("Relu", file.add("Conv", x, weights, bias, pads=[1] * 4)), 0.03)
    y = paired(file.add("Add", x, y), 0.04)
    paired(file.add("MaxPool", y, kernel_shape=[2, 2]), 0.04)
    path = file.save(tmp_path / "m.onnx")
    model, image = generator.load_model(path), floats(*IMAGE) / 2
    (product,) = (layer for layer in model.program.layers if layer.multiply_adds)
    assert "Add" in product.kinds and product.reductions[0].dtype == dsl.s32
    # The convolution and the add may each round the other way.
    assert np.abs(NUMPY.run(model, image)[0] - reference(path, [image])[0]).max() < 2.5 * 0.04


def test_qlinear_conv_is_one_quantized_layer(tmp_path):
    file, weights = Onnx(), (floats(5, 4, 3, 3) * 30 + 120).astype(np.uint8)
    parameters = [
        (np.float32(scale), np.uint8(zero)) for scale, zero in ((0.02, 100), (0.01, 120), (0.1, 130))
    ]
    x = file.input(IMAGE, "uint8")
    file.add("QLinearConv", x, *parameters[0], weights, *parameters[1], *parameters[2], np.int32(range(5)))
    path = file.save(tmp_path / "m.onnx")
    model, image = generator.load_model(path), (floats(*IMAGE) * 40 + 100).clip(0, 255).astype(np.uint8)
    assert [layer.reductions[0].dtype for layer in model.program.layers if layer.reductions] == [dsl.s32]
    assert np.abs(NUMPY.run(model, image)[0].astype(int) - reference(path, [image])[0]).max() <= 1


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_what_onnx_runtimes_quantizer_writes(form, tmp_path):
    file, image = Onnx(), floats(*IMAGE)
    x = file.add("Relu", conv(file, file.input(IMAGE)))
    y = file.add("Mul", file.add("Sigmoid", x), file.add("Add", conv(file, x), x))
    y = file.add("Concat", y, file.add("LeakyRelu", conv(file, y, size=1)), axis=1)
    y = file.add("Flatten", file.add("GlobalAveragePool", file.add("AveragePool", y, kernel_shape=[2, 2])))
    file.add("Gemm", y, floats(5, 8), floats(5), transB=1)
    original, path = file.save(tmp_path / "float.onnx"), tmp_path / "quantized.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(original)), original)
    samples = SimpleNamespace(get_next=partial(next, iter([{"x0": image}]), None))
    options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(original, path, samples, quantization.QuantFormat[form], **options)
    model = generator.load_model(path)
    assert [layer.reductions[0].dtype for layer in model.program.layers if layer.multiply_adds] == [
        dsl.s32
    ] * 4
    assert_agree(NUMPY.run(model, image), reference(path, [image]), 2 / 128)


def test_a_models_own_functions_are_inlined(tmp_path):
    text = """
        <ir_version: 10, opset_import: ["": 17, "own": 1]>
        main (float[3] x) => (float[3] y) { y = own.twice (x) }
        <domain: "own", opset_import: ["": 17, "own": 1]>
        twice (a) => (b) { b = %s }
    """
    onnx.save(onnx.parser.parse_model(text % "Add (a, a)"), tmp_path / "m.onnx")
    assert NUMPY.run(generator.load_model(tmp_path / "m.onnx"), np.arange(3.0))[0].tolist() == [0, 2, 4]
    onnx.save(onnx.parser.parse_model(text % "own.twice (a)"), tmp_path / "m.onnx")
    with pytest.raises(dsl.Error, match="call themselves"):
        generator.load_model(tmp_path / "m.onnx")
