"""run --against sees what an importer or a pass gets wrong, and nothing else."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from acl_gen.dsl import ops
from acl_gen.generator.models import passes
from acl_gen.generator.models.graph import Graph

from .files import Onnx, Tflite, floats, real_model
from .test_cutting import onnx_file, tflite_file

UNHEARD = """
from acl_gen import dsl

@dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.Output("...")})
def unheard(src, dst):
    dst[...] = src[...]
"""


def against(acl_gen, path, *flags, backend="numpy"):
    runtime = "onnxruntime" if path.suffix == ".onnx" else "litert"
    return acl_gen("run", path, "--against", runtime, "--backend", backend, *flags)


def onnx_chain(folder):
    file = Onnx()
    x = file.add("MatMul", file.input(("batch", 4)), floats(4, 3), name="product")
    file.add("Abs", file.add("Exp", file.add("Neg", x, name="negated")))
    external = {"save_as_external_data": True, "size_threshold": 0}
    return file.save(folder / "chain.onnx", **external), ["--input-shape", "5x4"]


def tflite_chain(folder):
    file = Tflite()
    x = file.add("SQUARE", [file.input((1, 3))])
    file.add("ABS", [file.add("EXP", [file.add("NEG", [x], [file.tensor(name="negated")])])])
    return file.save(folder / "chain.tflite"), ["--input-shape", "5x3"]


@pytest.fixture(params=[onnx_chain, tflite_chain])
def chain(request, tmp_path):
    (folder := tmp_path / "models").mkdir()
    return request.param(folder)


def test_a_sound_model_agrees(acl_gen, chain):
    outcome = against(acl_gen, chain[0], *chain[1])
    assert outcome.status == 0 and "all 4 tensors agree" in outcome.out


def test_built_code_is_compared_too(acl_gen, tmp_path):
    path, flags = onnx_chain(tmp_path)
    assert against(acl_gen, path, *flags, backend="neon").status == 0


def test_a_misread_node_is_named_alone_where_compare_sees_nothing(acl_gen, chain, monkeypatch):
    honest = Graph.add
    monkeypatch.setattr(
        Graph, "add", lambda self, op, *rest: honest(self, ops.abs if op is ops.neg else op, *rest)
    )
    outcome = against(acl_gen, chain[0], *chain[1], "--compare")
    assert outcome.status == 1 and "layers agree with numpy" in outcome.out
    assert 'tensor "negated" (node 1, ' in outcome.out and "more of" not in outcome.out


def test_a_wrong_pass_shows_when_the_nodes_are_joined(acl_gen, tmp_path, monkeypatch):
    def drop_inner_negations(graph):
        inner = [
            node for node in graph.nodes if node.operator is ops.neg and node.result not in graph.outputs
        ]
        nodes = [replace(node, operator=None, plan=None) if node in inner else node for node in graph.nodes]
        return replace(graph, nodes=nodes)

    monkeypatch.setattr(passes, "fold_padding", drop_inner_negations)
    path, flags = onnx_chain(tmp_path)
    outcome = against(acl_gen, path, *flags)
    assert outcome.status == 1 and "each node agrees alone" in outcome.out


def test_steps_of_rounding_do_not_add_up(acl_gen, tmp_path):
    file = Onnx()

    def requantized(x, scale):
        parameters = np.float32(scale), np.int8(3)
        return file.add("DequantizeLinear", file.add("QuantizeLinear", x, *parameters), *parameters)

    x = requantized(file.input((1, 4, 12, 12)), 0.01)
    for seed in range(4):
        weights = (floats(4, 4, 3, 3, seed=seed) * 40).astype(np.int8)
        x = file.add("Conv", x, file.add("DequantizeLinear", weights, np.float32(0.005)), pads=[1] * 4)
        x = requantized(x, 0.0151)
    file.add("ArgMax", file.add("Softmax", x, axis=1), axis=1)
    assert against(acl_gen, file.save(tmp_path / "m.onnx"), "--fast-math").status == 0


def test_large_products_of_u8_and_s8_do_not_saturate_in_the_runtime(acl_gen, tmp_path):
    file, scale = Onnx(), np.float32(1)
    x, weights = file.input((1, 16), "uint8"), np.full((16, 16), 127, np.int8)
    file.add(
        "QLinearMatMul", x, scale, np.uint8(0), weights, scale, np.int8(0), np.float32(4096), np.uint8(0)
    )
    np.save("x.npy", np.full((1, 16), 255, np.uint8))
    assert against(acl_gen, file.save(tmp_path / "m.onnx"), "x.npy").status == 0


def test_cancellation_booleans_constants_and_empty_tensors_are_no_difference(acl_gen, tmp_path):
    file = Onnx()
    x = file.input((2, 64))
    mean = file.add("ReduceMean", file.add("Sub", x, file.add("ReduceMean", x, axes=[1])), axes=[1])
    tiny = file.add("Sigmoid", file.add("Sub", x, np.float32(15)))
    flags = file.add("And", file.add("Greater", x, np.float32(0)), file.input((64,), "bool"))
    empty = file.add("Slice", file.add("Identity", x), [1], [1])
    path = file.save(tmp_path / "m.onnx", mean, tiny, flags, empty, file.add("Shape", x))
    outcome = against(acl_gen, path)
    assert outcome.status == 0 and "all 10 tensors agree" in outcome.out


@pytest.mark.parametrize("write", [onnx_file, tflite_file])
def test_the_runtime_is_cut_too(acl_gen, tmp_path, write):
    outcome = against(acl_gen, write(tmp_path), "--output-tensor", "magnitude")
    assert outcome.status == 0 and "all 2 tensors agree" in outcome.out


def test_a_node_that_the_runtime_lacks_is_named_with_the_way_round(acl_gen, tmp_path):
    (tmp_path / "mine.py").write_text(UNHEARD)
    for path in (onnx_file(tmp_path), tflite_file(tmp_path)):
        outcome = against(acl_gen, path, "--custom", "mine.py")
        assert outcome.status == 2 and "--output-tensor" in outcome.err and "cannot run it" in outcome.err


@pytest.mark.parametrize("name", ["mnist.onnx", "kws_int8.tflite", "kws_hybrid.tflite"])
def test_published_models_agree(acl_gen, name):
    outcome = against(acl_gen, real_model(name))
    assert outcome.status == 0 and ("only roughly" in outcome.out) == ("hybrid" in name)


def test_a_wrong_runtime_is_bad_input_and_a_missing_one_a_missing_tool(acl_gen, tmp_path, monkeypatch):
    path, flags = onnx_chain(tmp_path)
    for name, cause in (("litert", "use --against onnxruntime"), ("onnx_runtime", "did you mean")):
        outcome = acl_gen("run", path, *flags, "--against", name)
        assert outcome.status == 2 and cause in outcome.err
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "acl_gen.generator.models.runtimes.onnxruntime", raising=False)
    outcome = against(acl_gen, path, *flags)
    assert outcome.status == 3 and "pip install onnxruntime" in outcome.err
