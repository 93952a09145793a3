"""--output-tensor ends a model early."""

from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl, generator

from .files import Onnx, Tflite

X = np.float32([-1, 2, -3])


def onnx_file(folder):
    file = Onnx()
    magnitude = file.add("Abs", file.add("Neg", file.input((3,), name="x"), name="negated"), name="magnitude")
    file.add("Unheard", magnitude, name="last", domain="mine")
    return file.save(folder / "m.onnx")


def tflite_file(folder, names=("negated", "magnitude")):
    file = Tflite()
    negated = file.add("NEG", [file.input((3,), name="x")], [file.tensor((3,), name=names[0])])
    magnitude = file.add("ABS", [negated], [file.tensor((3,), name=names[1])])
    file.add("Unheard", [magnitude], [file.tensor((3,), name="last")])
    return file.save(folder / "m.tflite")


@pytest.fixture(params=[onnx_file, tflite_file])
def path(request, tmp_path):
    return request.param(tmp_path)


def test_the_named_tensors_are_the_outputs_and_later_nodes_do_not_matter(path):
    model = generator.load_model(path, output_tensors=["magnitude", "x", "negated"])
    assert [name for name, _ in model.outputs] == ["magnitude", "x", "negated"]
    results = generator.backend("numpy").run(model, X)
    assert [each.tolist() for each in results] == [[1, 2, 3], [-1, 2, -3], [1, -2, 3]]


@pytest.mark.parametrize(("name", "cause"), [("last", "Unheard"), ("negate", "did you mean negated")])
def test_a_bad_cut_is_refused(path, name, cause):
    with pytest.raises(dsl.Error, match=cause):
        generator.load_model(path, output_tensors=name)


def test_tensors_of_one_name_are_told_apart_by_index(tmp_path):
    path = tflite_file(tmp_path, ("twin", "twin"))
    with pytest.raises(dsl.Error, match="the index of one: 1, 2"):
        generator.load_model(path, output_tensors=["twin"])
    (result,) = generator.backend("numpy").run(generator.load_model(path, output_tensors=["1"]), X)
    assert result.tolist() == [1, -2, 3]


def test_compile_and_run_take_the_cut(acl_gen, path):
    assert acl_gen("compile", path, "-o", "out", "--name", "net", "--output-tensor", "negated").status == 0
    assert "negated" in Path("out/net.h").read_text()
    np.save("x.npy", X)
    flags = ["--output-tensor", "negated", "--backend", "numpy", "-o", "y.npy"]
    assert acl_gen("run", path, "x.npy", *flags).status == 0
    assert np.load("y.npy").tolist() == [1, -2, 3]
