"""Inputs that become constants, and outputs that are inputs of the next run."""

import numpy as np
import pytest

from acl_gen import dsl, generator

from ...conftest import NAMES
from .texts import assert_close, expected_of, floats, saved

BACKENDS = [name for name in NAMES if name != "neon"]
INDICES = {"zero": np.int64([0]), "one": np.int64([1]), "four": np.int64([4])}
# Each computes y and the next a and b, which have the shape (4, 6), from those and x.
CELLS = {
    "in place": "a2 = Add (a, x)  b2 = Mul (b, x)  y = Sub (a2, b2)",
    "read after it is written": "p = MatMul (a, w)  a2 = Tanh (p)  b2 = Add (b, x)  y = Sum (a, b, a2)",
    "swapped": "a2 = Add (b, x)  b2 = Identity (a)  y = Sub (a, b)",
    "sliding": "p = Slice (a, one, four)  a2 = Concat <axis = 0> (p, x)  b2 = Identity (b)  y = Add (a2, b)",
}
DECODER = """(float[1, 2, n, 8] x, float[1, 2, past, 8] past_key, float[1, 2, past, 8] past_value)
    => (float[] y, float[] present_key, float[] present_value) {
    key = Tanh (x)  present_key = Concat <axis = 2> (past_key, key)  present_value = Concat <axis = 2>
    (past_value, x) turned = Transpose <perm = [0, 1, 3, 2]> (present_key)  scores = MatMul (x, turned)  soft
    = Softmax (scores) y = MatMul (soft, present_value)
}"""
RING = """(float[1, 2, 1, 8] x, int64[1] at, float[1, 2, 500, 8] cache) => (float[] y, float[] next) {
    next = TensorScatter (cache, x, at)  y = Gather <axis = 2> (next, zero)
}"""


def decoder(tmp_path, highest=6):
    path = saved(tmp_path / "m.onnx", DECODER)
    return path, generator.load_model(
        path, dims={"n": (1, 4), "past": (0, highest)}, state={"present_*": "past_*"}
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CELLS)
def test_state_of_a_fixed_shape(name, backend, tmp_path):
    ports = "(float[1, 6] x, float[4, 6] a, float[4, 6] b) => (float[] y, float[] a2, float[] b2)"
    text = f"{ports} {{ {CELLS[name]} }}"
    path = saved(tmp_path / "m.onnx", text, w=(6, 6), **INDICES)
    model, runner = generator.load_model(path, state=["*2=*"]), generator.backend(backend)
    assert ([name for name, _ in model.inputs], [name for name, _ in model.outputs]) == (["x"], ["y"])
    state, kept = model.new_state(), [np.zeros((4, 6), np.float32)] * 2
    for x in floats(4, 1, 6):
        y, *kept = expected_of(path, x, *kept)
        assert_close(runner.run(model, x, state=state), [y])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_cache_grows_until_it_is_full(backend, tmp_path):
    (path, model), runner = decoder(tmp_path), generator.backend(backend)
    state, kept = model.new_state(), [floats(1, 2, 0, 8)] * 2
    for length in (3, 1, 2, 4):
        x, before = floats(1, 2, length, 8), state.copy()
        y, *kept = expected_of(path, x, *kept)
        assert_close(runner.run(model, x, state=state), [y])
    assert (state.sizes, before.sizes) == ({"past": 10}, {"past": 6})
    assert_close(runner.run(model, x, state=before), [y])
    with pytest.raises(dsl.ArgumentError, match="past is 10, but must be from 0 to 6; the state is full"):
        runner.run(model, x, state=state)
    state.reset()
    assert_close(runner.run(model, x, state=state), runner.run(model, x))


def test_appending_costs_the_new_rows(tmp_path):
    program = decoder(tmp_path, 5000)[1].program
    writers = [layer for layer in program.layers if layer.writes[0].kind == "state"]
    assert [str(layer.points) for layer in writers] == ["16 * n"] * 2
    assert all(layer.operator.startswith("attention") for layer in program.layers if layer not in writers)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_scatter_updates_its_cache_in_place(backend, tmp_path):
    model = generator.load_model(
        saved(tmp_path / "m.onnx", RING, opset=24, **INDICES), state={"next": "cache"}
    )
    assert model.program.arena_bytes < 1000
    assert max(layer.points for layer in model.program.layers if layer.result.role == "output") <= 16
    state, (first, second), runner = model.new_state(), floats(2, 1, 2, 1, 8), generator.backend(backend)
    runner.run(model, first, np.int64([0]), state=state)
    assert_close(runner.run(model, second, np.int64([499]), state=state), [first])
    with pytest.raises(dsl.ArgumentError, match="got 500, but takes 0 to 499"):
        runner.run(model, second, np.int64([500]), state=state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"dims": {"n": 1, "past": 5}},
            r"it has shape \(1, 2, 6, 8\), not \(1, 2, 5, 8\); give an axis that grows",
        ),
        ({"dims": {"n": 1, "past": (1, 5)}}, "a state starts empty, so use --dim past=0:5"),
        ({"state": {"y": "past_key"}}, "must grow by a Concat"),
        ({"state": {"present_*": "old_*"}}, "names the input old_key; use one of x, past_key"),
        ({"state": ["present_key"]}, "a state is OUTPUT=INPUT"),
        ({"state": ["present_*=past_key"]}, r"one \* on each side"),
        ({"constants": {"z": 1}}, "--constant must name one of the inputs x, "),
        ({"constants": {"x": "text"}}, "must be a number or an array"),
    ],
)
def test_mistakes(options, message, tmp_path):
    usual = {"dims": {"n": 1, "past": (0, 5)}, "state": {"present_*": "past_*"}}
    with pytest.raises(dsl.Error, match=message):
        generator.load_model(saved(tmp_path / "m.onnx", DECODER), **usual | options)


def test_a_constant_leaves_the_inputs_and_may_shape_the_code(tmp_path):
    text = """(float[n, 6] x, int64[2] shape, float[n, 6] gain) => (float[] y) {
        p = Mul (x, gain)  y = Reshape (p, shape)
    }"""
    path = saved(tmp_path / "m.onnx", text)
    model = generator.load_model(path, dims={"n": (1, 9)}, constants={"shape": [-1, 3], "gain": 2})
    x = floats(4, 6)
    assert_close(generator.backend("numpy").run(model, x), [2 * x.reshape(-1, 3)])
    with pytest.raises(dsl.Error, match="the input shape is s64, which cannot hold its constant"):
        generator.load_model(path, dims={"n": 2}, constants={"shape": 1.5})
