"""A TFLite signature's names stand beside those of the tensors."""

import json

import numpy as np
import pytest
from circle_schema import circle

from acl_gen import dsl, generator

from ..models.files import Tflite

A, B = np.float32([[5, 7]]), np.float32([[1, 2]])
OUTPUTS = {"Call:1": [[4, 5]], "Call:0": [[6, 9]], "difference": [[4, 5]], "total": [[6, 9]]}


def named(**tensors):
    pairs = [circle.TensorMap.TensorMapT() for _ in tensors]
    for pair, (name, index) in zip(pairs, tensors.items(), strict=True):
        pair.name, pair.tensorIndex = name, index
    return pairs


@pytest.fixture
def path(tmp_path):
    """As the converter writes it: the tensors are in another order than the signature's names."""
    file, signature = Tflite(), circle.SignatureDef.SignatureDefT()
    b, a = (file.input((1, 2), name=f"serving_default_{name}:0") for name in "ba")
    difference = file.add("SUB", [a, b], [file.tensor(name="Call:1")])
    total = file.add("ADD", [a, b], [file.tensor(name="Call:0")])
    file.graph.outputs = [difference, total]
    signature.inputs, signature.outputs = named(a=a, b=b), named(difference=difference, total=total)
    signature.signatureKey, file.model.signatureDefs = "serving_default", [signature]
    return file.save(tmp_path / "m.tflite")


@pytest.mark.parametrize(
    "names", [("a", "b"), ("serving_default_a:0", "serving_default_b:0"), ("a", "arr_0")]
)
def test_archives_take_either_name_and_hold_both(names, path, acl_gen):
    np.savez("in.npz", **dict(zip(names, (A, B), strict=True)))
    outcome = acl_gen("run", path, "in.npz", "-o", "out.npz", "--backend", "numpy")
    assert "difference or Call:1: float32" in outcome.out
    with np.load("out.npz") as archive:
        assert [(name, array.tolist()) for name, array in archive.items()] == [*OUTPUTS.items()]


def test_from_python(path):
    model, backend = generator.load_model(path), generator.backend("numpy")
    assert [name for name, _ in model.inputs] == ["serving_default_b:0", "serving_default_a:0"]
    assert (model.signature.inputs, model.signature.outputs) == (
        {"a": 1, "b": 0},
        {"difference": 0, "total": 1},
    )
    for results in (backend.run(model, B, A), backend.run(model, a=A, b=B), backend.run(model, B, a=A)):
        assert results[0].tolist() == OUTPUTS["difference"]
    for inputs, names, cause in [([B], {"b": B}, "twice"), ([], {"a": A}, "missing"), ([], {"c": A}, "a, b")]:
        with pytest.raises(dsl.ArgumentError, match=cause):
            backend.run(model, *inputs, **names)


def test_shapes_and_cuts(path):
    model = generator.load_model(path, input_shapes={"a": (3, 2)}, output_tensors=["total"])
    assert [info.shape for _, info in model.inputs] == [(1, 2), (3, 2)]
    assert ([name for name, _ in model.outputs], model.signature.outputs) == (["Call:0"], {"total": 0})


def test_inspect_and_the_header_show_them(path, acl_gen, tmp_path):
    report = json.loads(acl_gen("inspect", path, "--json").out)
    assert [port["signature_names"] for port in report["inputs"]] == [["b"], ["a"]]
    assert "output 1: total or Call:0" in acl_gen("inspect", path).out
    assert acl_gen("compile", path, "-o", "net", "--name", "net").status == 0
    assert 'inputs[0]: "b" or "serving_default_b:0"' in (tmp_path / "net/net.h").read_text()
