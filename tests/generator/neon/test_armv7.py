"""Code for 32-bit Arm, under qemu-arm and against guard pages."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops

from ...fuzz import running
from ..models.files import Onnx, real_model, reference
from .layers import CALLS, assert_right

CORES = [("cortex-a7", "gcc"), ("cortex-a9", "clang")]
STRICT = "-Wall -Wextra -Werror"


@pytest.fixture(scope="module", params=CORES, ids="-".join)
def core(request):
    cpu, compiler = request.param
    return generator.backend("qemu", cpu=cpu, compiler=compiler, flags=STRICT)


@pytest.mark.parametrize("name", CALLS)
def test_products(core, name):
    assert_right(core, name)


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n", dsl.s32)}, dtypes=[dsl.f32])
def what_armv7_lacks(src, dst):
    x = src[...]
    dst[...] = dsl.rint(x).astype(dsl.s32) + (dsl.sqrt(abs(x)) / 3 * 2**16).astype(dsl.s32)


def test_integers_keep_their_bits_at_ties(core):
    x = np.arange(-400, 401, dtype=np.float32) / 2
    expected = np.rint(x).astype(np.int32) + (np.sqrt(abs(x)) / np.float32(3) * 2**16).astype(np.int32)
    assert np.array_equal(core.run(what_armv7_lacks, x), expected)


@dsl.kernel(operands={"src": dsl.Input("w c", dsl.s32), "dst": dsl.Output("w c", dsl.s32)})
def whole_vectors_of_a_tile(src, dst):
    (w, c), k, edged = src.axes, dsl.axis(9), src.border("edge")
    pairs = dsl.stage(place="tile")(lambda w, c: edged[w + 3, c + 1] + edged[w + 4, c + 2])
    blur = dsl.stage(place="tile")(lambda w, c: 2 * pairs[w, c - 1] + pairs[w, c] + pairs[w, c + 1])
    box = dsl.stage(lambda w, c: dsl.sum(blur[w, c + k - 4], k))
    y, x = 2 * w, 2 * c
    dst[w, c] = box[y, x - 1] - box[y - 1, x] - box[y - 1, x + 1] - box[y, x + 1]


def test_a_loop_over_leftovers_that_never_runs_gives_no_warning():
    tensor = {"dtype": "s32", "shape": [2, 8]}
    calls = [{"tensors": {"src": tensor, "dst": tensor}, "parts": 7}]
    case = running.Case(whole_vectors_of_a_tile, calls, "cortex-a7", specialize=True)
    running.run([case], "qemu", flags="-O2")
    running.assert_right(case)


def test_an_int8_model_has_the_bits_of_litert(core):
    path = real_model("kws_int8.tflite")
    x = np.random.default_rng(0).integers(-128, 128, (1, 49, 10, 1), np.int8)
    assert np.array_equal(core.run(generator.load_model(path), x), reference(path, [x]))


def test_a_parameter_beyond_32_bits_is_refused(core):
    with pytest.raises(dsl.ArgumentError, match="32 bits"):
        core.run(ops.range, start=2**32 - 3, end=2**32 - 1, dtype=dsl.u32)


@pytest.mark.parametrize(
    "words",
    [
        "block_matmul --type f32 --set fast_math=True --case specialized,width=99",  # few registers
        "range --type f32 --type s32 --quick",  # an unfused product, and parameters that do not fit
    ],
)
def test_check_knows_what_a_cortex_a9_lacks(acl_gen, words):
    outcome = acl_gen("check", *words.split(), "--backend", "qemu", "--cpu", "cortex-a9")
    assert outcome.status == 0, outcome.out


def test_a_model_whose_offsets_would_wrap_is_refused(acl_gen, tmp_path):
    file = Onnx()
    file.add("Relu", file.input((1024, 1024, 512)))
    outcome = acl_gen("compile", file.save(tmp_path / "m.onnx"), "--cpu", "cortex-a7", "-o", "out")
    assert outcome.status == 2
    assert "reach only 2 GiB" in outcome.err
    assert not (tmp_path / "out").exists()
