"""Files that cannot be compiled are refused with their name and the cause."""

import numpy as np
import onnx
import pytest

from acl_gen import dsl, generator

from .files import Onnx, Tflite, floats, real_model


def refusal(path, **options):
    with pytest.raises(dsl.Error) as caught:
        generator.load_model(path, **options)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def small_tflite(path):
    file, q = Tflite(), (0.1, 3)
    weights = file.constant(np.ones((2, 3, 3, 2), np.int8), ([0.1, 0.2], 0))
    operands = [file.input((1, 5, 5, 2), "int8", q), weights, file.constant([1, 2])]
    y = file.add("CONV_2D", operands, [file.tensor((1, 5, 5, 2), "int8", q)], "Conv2D", strideH=1, strideW=1)
    y = file.add("PAD", [y, file.constant([[0, 0], [1, 1], [0, 1], [0, 0]])], [file.tensor((), "int8", q)])
    y = file.add("MEAN", [y, file.constant([1, 2])], [file.tensor((), "int8", q)], "Reducer")
    file.add("SOFTMAX", [file.add("DEQUANTIZE", [y])], None, "Softmax", beta=1)
    return file.save(path / "small.tflite")


def small_onnx(path):
    file = Onnx()
    y = file.add("Conv", file.input((1, 2, 5, 5)), floats(2, 2, 1, 1), pads=[1, 1, 1, 1], strides=[1, 2])
    y = file.add("Resize", file.add("MaxPool", y, kernel_shape=[2, 2]), "", np.float32([1, 1, 2, 2]))
    file.add("Softmax", file.add("Reshape", file.add("Tile", y, np.int64([1, 2, 1, 1])), np.int64([2, -1])))
    return file.save(path / "small.onnx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>Not Found</html>", "no TFLite, Circle or ONNX model"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "no TFLite, Circle or ONNX model"),
        (b"\xff\xff\xff\x7fTFL3", "cut off"),
    ],
)
def test_a_file_that_is_no_model(content, cause, tmp_path):
    (tmp_path / "m.tflite").write_bytes(content)
    assert cause in refusal(tmp_path / "m.tflite")


def test_a_missing_file_and_a_folder(tmp_path):
    assert "no such file" in refusal(tmp_path / "m.onnx")
    assert "folder" in refusal(tmp_path)


@pytest.mark.parametrize("make", [small_tflite, small_onnx])
def test_a_file_that_is_cut_off(make, tmp_path):
    path = make(tmp_path)
    content = path.read_bytes()
    for length in range(9, len(content) - 20, 23):
        path.write_bytes(content[:length])
        assert "cut off" in refusal(path)


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "cause"),
    [
        ("Conv", [floats(2, 2, 1, 1)], {"pads": [1, 1, 1]}, "its pads must have 4 number(s), not 3"),
        ("Expand", [np.int64([3])], {}, "do not broadcast"),
        ("MaxPool", [], {}, "its attribute kernel_shape is missing"),
        ("Reshape", [np.float32([np.nan])], {}, "its shape cannot be floats"),
        ("Resize", ["", np.float32([1, 1, np.inf, 1])], {}, "cannot resize by"),
        ("Softmax", [], {"axis": "last"}, "its attribute axis must be of the type INT"),
        ("SpaceToDepth", [], {"blocksize": 0}, "block size must be at least 1"),
    ],
)
def test_a_malformed_node_is_told_what_is_wrong(kind, operands, attributes, cause, tmp_path):
    file = Onnx()
    file.add(kind, file.input((1, 2, 4, 4)), *operands, **attributes)
    assert cause in refusal(file.save(tmp_path / "m.onnx"))


def test_the_format_is_told_by_the_content(tmp_path):
    assert generator.load_model(small_tflite(tmp_path).rename(tmp_path / "misnamed.onnx")).outputs


def test_a_node_inside_a_loop_is_named():
    assert "BatchMatMulV2" in refusal(real_model("while_000.circle"))


@pytest.mark.parametrize("shape", [(2**31 - 1,) * 4, (65536, 65536), (4, -1), (1,) * 7])
def test_sizes_that_overflow(shape, tmp_path):
    file = Tflite()
    file.add("RELU", [file.input(shape)])
    assert "shape" in refusal(file.save(tmp_path / "m.tflite"))


def test_every_unsupported_node_is_named(tmp_path):
    file = Onnx()
    x = file.input((2, 2))
    y = file.add("Relu", file.add("Det", x, name="first"))
    file.add("Reshape", x, file.input((1,), "int64"), name="second")
    file.add("Mine", y, name="third", domain="my.domain")
    lines = refusal(file.save(tmp_path / "m.onnx")).splitlines()
    assert lines[0].endswith("3 of its nodes cannot be compiled")
    assert lines[1].startswith('  node 0 (Det "first"): this operator is not supported')
    assert '"second"): its new shape must be constant' in lines[2]
    assert "--custom" in lines[3]


def test_dynamic_axes_need_a_shape(tmp_path):
    file = Onnx()
    file.add("Relu", file.input(("batch", 3), name="image"))
    path = file.save(tmp_path / "m.onnx")
    assert "--input-shape image=?x3" in refusal(path)
    assert "inputs image" in refusal(path, input_shapes={"picture": (1, 3)})
    assert "cannot be (3,)" in refusal(path, input_shapes={"image": (3,)})
    assert generator.load_model(path, input_shapes={"image": (5, 3)}).outputs[0][1].shape == (5, 3)


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    file, folder = Onnx(), tmp_path / "model"
    folder.mkdir()
    file.add("Add", file.input((4,)), floats(4))
    path = file.save(folder / "m.onnx", save_as_external_data=True, location="data.bin", size_threshold=0)
    assert np.array_equal(
        generator.backend("numpy").run(generator.load_model(path), np.zeros(4))[0], floats(4)
    )
    outside = (folder / "data.bin").rename(tmp_path / "data.bin")
    (folder / "link.bin").symlink_to(outside)
    (folder / "short.bin").write_bytes(bytes(15))
    causes = dict.fromkeys(["../data.bin", str(outside), "link.bin"], "outside the model's folder")
    for location, cause in (causes | {"data.bin": "missing", "short.bin": "cut off"}).items():
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        assert cause in refusal(path)


def test_wrong_inputs(tmp_path):
    model, backend = generator.load_model(small_tflite(tmp_path)), generator.backend("numpy")
    with pytest.raises(dsl.Error, match=r"takes 1 input"):
        backend.run(model)
    with pytest.raises(
        dsl.Error, match=r"must be int8 \(1, 5, 5, 2\) \(scale 0.1, zero point 3\), but is float32"
    ):
        backend.run(model, floats(1, 5, 5, 2))
