"""Models just past each limit are refused, and costly ones within the limits are not computed."""

import numpy as np
import onnx
import pytest

from acl_gen import generator
from acl_gen.generator.models import constants, errors

from .files import Onnx, Tflite, floats
from .test_bad_models import refusal


def test_the_size_of_a_file(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(errors.MAX_FILE_BYTES + 1)
    assert "a model file has at most" in refusal(tmp_path / "m.onnx")


def test_the_number_of_nodes(tmp_path):
    file = Onnx()
    file.add("Relu", file.input((1,)))
    file.nodes *= errors.MAX_NODES + 1
    assert "at most 50000 nodes" in refusal(file.save(tmp_path / "m.onnx"))
    flat = Tflite()
    flat.add("RELU", [flat.input((1,))])
    flat.graph.operators *= 77
    content, count = flat.save(tmp_path / "m.tflite").read_bytes(), np.int32(77).tobytes()
    assert content.count(count) == 1
    (tmp_path / "m.tflite").write_bytes(content.replace(count, np.int32(errors.MAX_NODES + 1).tobytes()))
    assert "50000 nodes" in refusal(tmp_path / "m.tflite")


def test_functions_that_call_themselves(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 17, "my": 1]>
    g (float[1] x) => (float[1] y) { y = my.F (x) }
    <domain: "my", opset_import: ["my": 1]> F (a) => (b) { b = my.F (a) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert "call themselves" in refusal(tmp_path / "m.onnx")


@pytest.mark.parametrize(("fits", "too_much"), [((1,) * 6, (1,) * 7), ((2**29,), (2**29 + 1,))])
def test_the_axes_and_the_bytes_of_a_tensor(fits, too_much, tmp_path):
    file = Onnx()
    file.add("Relu", file.input(None))
    path = file.save(tmp_path / "m.onnx")
    assert generator.load_model(path, input_shapes={"x0": fits}).outputs[0][1].shape == fits
    assert "a tensor has at most" in refusal(path, input_shapes={"x0": too_much})


def test_the_arena(tmp_path):
    file = Onnx()
    x = file.input((2**15, 4))
    products = [file.add("MatMul", x, floats(4, 2**14, seed=seed)) for seed in range(9)]
    outputs = [file.add("Softmax", product) for product in products]
    assert "bytes at once" in refusal(file.save(tmp_path / "m.onnx", *outputs))


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "cause"),
    [
        ("ConvTranspose", [(1, 1, 2, 2), floats(1, 1, 1, 1)], {"strides": [2**27, 1]}, "may be at most"),
        ("Range", [*np.int64([0, 2**25 + 1, 1])], {}, "too long"),
    ],
)
def test_what_one_node_may_make(kind, operands, attributes, cause, tmp_path):
    file = Onnx()
    file.add(kind, *(file.input(x) if isinstance(x, tuple) else x for x in operands), **attributes)
    assert cause in refusal(file.save(tmp_path / "m.onnx"))


def test_constant_nodes_past_the_budget_run_with_the_model(tmp_path, monkeypatch):
    file = Onnx()
    x = file.add("Expand", np.float32(2), np.int64([5000]))
    for _ in range(9):
        x = file.add("Neg", x)
    file.add("Reshape", x, file.add("Add", np.int64([1, 1000]), np.int64([1, 1500])))
    path = file.save(tmp_path / "m.onnx")
    assert generator.load_model(path).program.layers[0].kinds == "copy"
    monkeypatch.setattr(constants, "_WORK_OF_ANY_MODEL", 30_000)
    model = generator.load_model(path)
    assert "Neg" in model.program.layers[0].kinds
    assert np.array_equal(generator.backend("numpy").run(model)[0], np.full((2, 2500), -2))
