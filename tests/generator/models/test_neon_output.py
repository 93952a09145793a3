"""The C that a model becomes, built and linked as its user would."""

import re
import subprocess
import sys

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.harness.audit import audit
from acl_gen.generator.models.output import Settings, library_of
from acl_gen.generator.project.folder import write_folder

from .files import EXAMPLES, Onnx, Tflite, assert_agree, floats, reference

STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic"]
COMPILERS = [["aarch64-linux-gnu-gcc"], ["clang", "--target=aarch64-linux-gnu"]]

TWO_MODELS = """
#include "first.h"
#include "second.h"
alignas(64) static unsigned char arena[FIRST_ARENA_SIZE + SECOND_ARENA_SIZE + 1];
int main() {
  const int shape[] = FIRST_INPUT_0_SHAPE;
  FIRST_INPUT_0_TYPE q[FIRST_INPUT_0_ELEMENTS] = {-3, 1, 5, 7, 9, 11};
  float real[6], result[6];
  const void *quantized[] = {q}, *middle[] = {real}, *missing[] = {nullptr};
  void *to_real[] = {real}, *to_result[] = {result};
  if (first_run(missing, to_real, arena) != FIRST_NULL_POINTER) return 1;
  if (first_run(quantized, to_real, arena + 1) != FIRST_MISALIGNED_ARENA) return 2;
  if (first_run(quantized, to_real, arena) || second_run(middle, to_result, arena)) return 3;
  return shape[1] != 3 || result[0] != -(q[0] - FIRST_INPUT_0_ZERO_POINT) * FIRST_INPUT_0_SCALE;
}
"""


def shell(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled(path, name):
    library = library_of(generator.load_model(path).program, Settings(name, pool=True))
    write_folder(path.parent / "out", library, name)
    return [f"out/{file}" for file in library.files if file.endswith(".c")]


@pytest.mark.parametrize("compiler", COMPILERS, ids=["gcc", "clang"])
def test_the_example_gives_the_same_on_threads(compiler, tmp_path):
    shell(sys.executable, EXAMPLES / "model/make_model.py", "net.onnx", cwd=tmp_path)
    sources = [EXAMPLES / "model/threads.c", *compiled(tmp_path / "net.onnx", "net")]
    shell(*compiler, *STRICT, "-static", "-pthread", "-Iout", *sources, "-o", "threads", cwd=tmp_path)
    scores = np.float32(shell("qemu-aarch64", "-cpu", "cortex-a53", "threads", cwd=tmp_path).split())
    image = np.float32(np.arange(3072) ** 2 % 7).reshape(1, 3, 32, 32)
    assert scores == pytest.approx(reference(tmp_path / "net.onnx", [image])[0][0], abs=1e-5)


@pytest.mark.parametrize("name", ["neon", "qemu"])
def test_a_backends_threads_share_each_layer(name, tmp_path):
    file = Onnx()
    file.add("Softmax", file.add("MatMul", file.input((70, 8)), floats(8, 5)), axis=0)
    model, x = generator.load_model(path := file.save(tmp_path / "m.onnx")), floats(70, 8)
    backend, called = generator.backend(name, threads=3), []
    call = backend.machine.call
    backend.machine.call = lambda request: called.append(request.symbol) or call(request)
    assert_agree(backend.run(model, x), reference(path, [x]))
    assert called == ["model_entry"]


def test_the_header_has_the_scales_that_onnx_keeps_in_nodes(tmp_path):
    file = Onnx()
    real = file.add("DequantizeLinear", file.input((2, 3), "uint8"), np.float32(0.5), np.uint8(7))
    stored = file.add("QuantizeLinear", file.add("Neg", real), np.float32(0.25), np.int8(-3))
    model = generator.load_model(file.save(tmp_path / "m.onnx", stored, file.add("Transpose", stored)))
    macros = dict(
        re.findall(r"#define MODEL_(\w+) (.*)", library_of(model.program, Settings()).files["model.h"])
    )
    for port, values in {
        "INPUT_0": "5.0e-01f (7)",
        "OUTPUT_0": "2.5e-01f (-3)",
        "OUTPUT_1": "2.5e-01f (-3)",
    }.items():
        assert f"{macros[f'{port}_SCALE']} {macros[f'{port}_ZERO_POINT']}" == values
    assert generator.backend("numpy").run(model, np.full((2, 3), 9, np.uint8))[1].tolist() == [[-7, -7]] * 3


def test_plain_integers_get_no_scale(tmp_path):
    file = Onnx()
    file.add("MaxPool", file.input((1, 1, 4), "uint8"), kernel_shape=[2])
    model = generator.load_model(file.save(tmp_path / "m.onnx"))
    assert [info.quantization for _, info in model.inputs + model.outputs] == [None, None]


def test_a_header_of_another_version_is_refused(tmp_path):
    file = Onnx()
    file.add("Neg", file.input((3,)))
    compiled(file.save(tmp_path / "m.onnx"), "net")
    header = tmp_path / "out/net.h"
    header.write_text(header.read_text().replace("NET_ABI_VERSION 1", "NET_ABI_VERSION 2"))
    done = subprocess.run([*COMPILERS[0], "-E", tmp_path / "out/net.c"], capture_output=True, text=True)
    assert "from another version of acl-gen" in done.stderr


def test_two_models_link_and_need_no_library_nor_mutable_data(tmp_path):
    first, second = Tflite(), Tflite()
    first.add("DEQUANTIZE", [first.input((2, 3), "int8", (0.25, -7), name="x*/y")])
    second.add("NEG", [second.input((2, 3), name="int")])
    sources = compiled(first.save(tmp_path / "a.tflite"), "first") + compiled(
        second.save(tmp_path / "b.tflite"), "second"
    )
    shell(*COMPILERS[0], *STRICT, "-c", *sources, cwd=tmp_path)
    for name in ("first", "second"):
        symbols = [
            line.split()[-2:]
            for line in shell("aarch64-linux-gnu-nm", f"{name}.o", cwd=tmp_path).splitlines()
        ]
        assert all(kind in "tTrRU" for kind, _ in symbols)
        assert all(re.match(f"{name}_|memcpy$|memset$", symbol) for kind, symbol in symbols if kind.isupper())
    (tmp_path / "main.cpp").write_text(TWO_MODELS)
    shell(
        *COMPILERS[1],
        "-Wall",
        "-Werror",
        "-static",
        "-Iout",
        "main.cpp",
        *tmp_path.glob("*.o"),
        "-o",
        "both",
        cwd=tmp_path,
    )
    shell("qemu-aarch64", "-cpu", "cortex-a53", "both", cwd=tmp_path)


def test_equal_layers_share_a_kernel_and_the_text_repeats(tmp_path):
    file = Onnx()
    x = file.input((3, 8))
    for seed in (0, 1, 2, 0):
        x = file.add("Relu", file.add("MatMul", x, floats(8, 8, seed=seed)))
    path = file.save(tmp_path / "m.onnx")
    files, again = (library_of(generator.load_model(path).program, Settings()).files for _ in range(2))
    assert files == again
    assert audit(files) == []
    assert len(set(re.findall(r"model_fully_connected_\d+", files["model.c"]))) == 1
    assert files["model_weights.c"].count("/* layer") == 3


def test_gcc_drops_no_layer_whose_tensors_are_a_fixed_distance_apart(tmp_path):
    """Without templates/project/gcc_addresses, GCC 12 leaves out the transposes of the values."""
    file, source = Onnx(), floats(4, 16, 8)
    x = file.input(source.shape)
    for _ in range(2):
        projections = (file.add("MatMul", x, floats(8, 8, seed=seed)) for seed in range(3))
        values, queries, keys = (file.add("Reshape", each, np.int64([4, 16, 2, 4])) for each in projections)
        queries = file.add("Neg", file.add("Transpose", queries, perm=[0, 2, 1, 3]))
        shares = file.add(
            "Softmax", file.add("MatMul", queries, file.add("Transpose", keys, perm=[0, 2, 3, 1]))
        )
        mixed = file.add("MatMul", shares, file.add("Transpose", values, perm=[0, 2, 1, 3]))
        x = file.add("Reshape", mixed, np.int64(source.shape))
    path = file.save(tmp_path / "m.onnx")
    assert_agree(generator.backend("qemu").run(generator.load_model(path), source), reference(path, [source]))


def test_layers_that_differ_only_in_their_scales_share_their_code(backend, tmp_path):
    file, rng = Tflite(), np.random.default_rng(0)
    x = file.input((1, 9, 9, 16), "uint8", (0.05, 100))
    for at in range(1, 4):
        weights = file.constant(rng.integers(0, 256, (1, 3, 3, 16), np.uint8), (0.002, 120 + at))
        bias = file.constant(rng.integers(-999, 999, 16, np.int32), (0.002 * (0.05 + (at - 1) / 500), 0))
        result, steps = file.tensor((), "uint8", (0.05 + at / 500, 100 + at)), {"strideH": 1, "strideW": 1}
        x = file.add(
            "DEPTHWISE_CONV_2D", [x, weights, bias], [result], "DepthwiseConv2D", depthMultiplier=1, **steps
        )
    path, inputs = file.save(tmp_path / "m.tflite"), [rng.integers(0, 256, (1, 9, 9, 16), np.uint8)]
    model = generator.load_model(path)
    source = library_of(model.program, Settings("net")).files["net.c"]
    assert source.count("net_depthwise_0(") == 4  # its definition, and a call for each layer
    assert_agree(backend.run(model, *inputs), reference(path, inputs))
