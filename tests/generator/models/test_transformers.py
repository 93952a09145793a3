"""Attention and norms that an exporter spelled out, and weights that stay as small as their file has them."""

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as tflite

from acl_gen import generator
from acl_gen.dsl import ops
from acl_gen.generator.models import importers, passes
from acl_gen.generator.models.block_weights import paired

from ...conftest import NAMES
from .files import Tflite, assert_agree, packed, reference
from .texts import assert_close, expected_of, floats, saved

BACKENDS = [name for name in NAMES if name != "neon"]
ATTENTION = """(float[1, 2, n, 8] q, float[1, 2, n, 8] k, float[1, 2, n, 8] v, float[1, 1, 1, n] mask)
    => (float[] y) {
    turned = Transpose <perm = [0, 1, 3, 2]> (k)  scores = MatMul (q, turned)  scaled = Div (scores, three)
    masked = Add (scaled, mask)  shares = Softmax <axis = -1> (masked)  y = MatMul (shares, v)
}"""
NORMS = {
    ops.layer_norm: "mean = ReduceMean (x, last)  centred = Sub (x, mean)  square = Pow (centred, two) "
    "variance = ReduceMean (square, last)  sum = Add (variance, tiny)  root = Sqrt (sum) "
    "normal = Div (centred, root)  scaled = Mul (normal, gain)  y = Add (scaled, shift)",
    ops.rms_norm: "square = Mul (x, x)  mean = ReduceMean (square, last)  sum = Add (mean, tiny) "
    "root = Sqrt (sum)  factor = Reciprocal (root)  normal = Mul (x, factor)  y = Mul (gain, normal)",
}
NUMBERS = {"last": np.int64([-1]), "two": np.float32(2), "three": np.float32(3), "tiny": np.float32(1e-3)}
ROWS, LENGTH = 48, 256


def operators_of(path):
    return [node.operator for node in passes.simplify(importers.read(path, {}, (), False).graph).nodes]


@pytest.mark.parametrize("backend", BACKENDS)
def test_attention_is_fused_and_never_keeps_all_its_scores(backend, tmp_path):
    path = saved(tmp_path / "m.onnx", ATTENTION, **NUMBERS)
    model = generator.load_model(path, dims={"n": (1, 1500)})
    assert model.program.arena_bytes < 2 * 1500 * 1500 * 4 / 10
    for length in (1, 37, 700):
        inputs = [*floats(3, 1, 2, length, 8) * 3, floats(1, 1, 1, length)]
        assert_close(generator.backend(backend).run(model, *inputs), expected_of(path, *inputs))


@pytest.mark.parametrize("norm", NORMS)
def test_a_norm_in_small_nodes_is_one_operator(norm, tmp_path):
    text = f"(float[5, 24] x) => (float[] y) {{ {NORMS[norm]} }}"
    path, x = saved(tmp_path / "m.onnx", text, gain=(24,), shift=(24,), **NUMBERS), floats(5, 24)
    assert [*filter(None, operators_of(path))] == [norm]
    assert_close(generator.backend("numpy").run(generator.load_model(path), x), expected_of(path, x))


def stored_weights(kind):
    """A dense layer of TFLite, its weights as floats, and the bytes that the file has for them."""
    rng, file = np.random.default_rng(0), Tflite()
    steps, scales = (
        rng.integers(-7, 8, (ROWS, LENGTH), np.int8),
        np.float32(2.0 ** -rng.integers(2, 6, (ROWS, 8))),
    )
    reals = np.float32(steps * (scales.repeat(32, 1) if kind == "blocks" else scales[:, :1]))
    stored = {"BFLOAT16": (reals.view(np.uint32) >> 16).astype(np.uint16), "INT8": steps}.get(
        kind, paired(steps)
    )
    weights = file.constant(stored, None if kind in ("BFLOAT16", "blocks") else (scales[:, 0], 0))
    file.constant(scales.astype(np.float16))
    file.add("FULLY_CONNECTED", [file.input((2, LENGTH)), weights], None, "FullyConnected")
    model = tflite.ModelT.InitFromPackedBuf(packed(file.model))
    tensor = model.subgraphs[0].tensors[weights]
    tensor.shape, tensor.type = [ROWS, LENGTH], getattr(tflite.TensorType, kind, tflite.TensorType.INT4)
    if kind == "blocks":
        details = tflite.BlockwiseQuantizationT(scales=weights + 1, zeroPoints=-1, blockSize=32)
        tensor.quantization = tflite.QuantizationParametersT(detailsType=2, details=details)
    return packed(model), reals, stored.nbytes


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("kind", ["INT8", "INT4", "blocks", "BFLOAT16"])
def test_tflites_weights_beside_floats_stay_small(kind, fast_math, tmp_path, acl_gen):
    content, reals, size = stored_weights(kind)
    (path := tmp_path / "m.tflite").write_bytes(content)
    model, x = generator.load_model(path, fast_math=fast_math), floats(2, LENGTH)
    found = generator.backend("qemu", cpu="neoverse-n1").run(model, x)
    assert_agree(found, [x @ reals.T], 1e-2 if fast_math else 1e-5)  # fast math rounds the rows to bytes
    assert weight_bytes(acl_gen, path, fast_math) < 1.3 * size


@pytest.mark.parametrize("axis", [0, 1])
def test_onnxs_blocks_of_four_bits_stay_small(axis, tmp_path, acl_gen):
    steps = np.random.default_rng(0).integers(0, 16, (LENGTH, LENGTH), np.uint8)
    product = "MatMul (x, w)" if axis == 0 else "Gemm <transB = 1> (x, w)"
    dequantize = f"DequantizeLinear <axis = {axis}, block_size = 64> (steps, scales)"
    text = f"(float[2, {LENGTH}] x) => (float[] y) {{ w = {dequantize}  y = {product} }}"
    path = saved(tmp_path / "m.onnx", text, scales=(LENGTH, 4) if axis else (4, LENGTH))
    file = onnx.load(path)
    file.graph.initializer.append(
        onnx.helper.make_tensor(
            "steps", onnx.TensorProto.UINT4, steps.shape, paired(steps).tobytes(), raw=True
        )
    )
    onnx.save(file, path)
    x = floats(2, LENGTH)
    found = generator.backend("neon").run(generator.load_model(path), x)
    assert_agree(found, reference(path, [x]), 1e-5)
    assert weight_bytes(acl_gen, path, False) < 1.3 * steps.size / 2


def weight_bytes(acl_gen, path, fast_math):
    folder = path.with_name("library")
    acl_gen("compile", path, "-o", folder, "--external-weights", *["--fast-math"] * fast_math)
    return next(folder.glob("*.weights")).stat().st_size
