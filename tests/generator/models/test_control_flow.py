"""Branches and loops that the inputs decide, against each format's runtime."""

import numpy as np
import pytest

from acl_gen import dsl, generator

from ...conftest import NAMES
from .files import Tflite, assert_agree, reference
from .texts import assert_close, expected_of, floats, saved

BACKENDS = pytest.mark.parametrize("backend", [name for name in NAMES if name != "neon"])
NUMBERS = {"zero": np.float32(0), "limit": np.float32(40), "nine": np.int64(9), "yes": np.True_}

# A branch that reads tensors from outside, with a loop in one of its sides.
NESTED = """(float[2, 6] x) => (float[] y) {
    sum = ReduceSum <keepdims = 0> (x)  positive = Greater (sum, zero)  t = Tanh (x)
    chosen = If (positive) <
        then_branch = a () => (float[2, 6] p) { p = MatMul (t, w) },
        else_branch = b () => (float[2, 6] q) {
            q = Loop (nine, yes, x) <body = c (int64 i, bool go, float[2, 6] v) => (bool on, float[2, 6] u) {
                on = Identity (go)  m = MatMul (v, w)  s = Add (m, t)  u = Tanh (s)
            }>
        }>
    y = Add (chosen, t)
}"""
# Its two values change places, and it ends at a count or when they have grown enough.
SWAPPING = """(float[5] x, int64 count) => (float[] a, float[] b, float[] turns) {
    first = Abs (x)
    a, b, turns = Loop (count, yes, first, first, zero) <body = c
        (int64 i, bool go, float[5] p, float[5] q, float n) => (bool on, float[5] r, float[5] s, float m) {
            r = Add (p, q)  s = Identity (p)  m = Cast <to = 1> (i)
            most = ReduceMax <keepdims = 0> (r)  on = Less (most, limit)
        }>
}"""
SCAN = """(float[n, 6] x, float[6] start) => (float[] last, float[] all) {
    last, all = Scan <num_scan_inputs = 1, body = c (float[6] h, float[6] row) => (float[6] g, float[6] e) {
        m = MatMul (h, w)  s = Add (m, row)  g = Tanh (s)  e = Neg (h)
    }> (start, x)
}"""
LOOKUP = """(float[6, 6] table, int64 count) => (float[] y) {
    start = Gather (table, first)
    y = Loop (count, yes, start) <body = c (int64 i, bool go, float[6] v) => (bool on, float[6] u) {
        on = Identity (go)  at = Sub (three, i)  twice = Mul (at, at)  row = Gather (table, twice)
        u = Add (v, row)
    }>
}"""


def check(backend, path, runs, **options):
    model = generator.load_model(path, **options)
    for inputs in runs:
        assert_close(generator.backend(backend).run(model, *inputs), expected_of(path, *inputs))
    return model


@BACKENDS
def test_a_loop_in_a_branch(backend, tmp_path):
    path, x = saved(tmp_path / "m.onnx", NESTED, w=(6, 6), **NUMBERS), floats(2, 6)
    model = check(backend, path, [[x], [-x], [x]])
    assert any(loop.extent == 9 for layer in model.program.layers for loop in layer.loops)


@BACKENDS
def test_a_loop_ends_at_its_count_or_its_condition(backend, tmp_path):
    path = saved(tmp_path / "m.onnx", SWAPPING, **NUMBERS)
    check(backend, path, [[floats(5), np.array(count)] for count in (0, 1, 2, 5, 1000, -1)])


@BACKENDS
def test_a_scan_over_an_axis_with_a_range(backend, tmp_path):
    path = saved(tmp_path / "m.onnx", SCAN, w=(6, 6))
    check(backend, path, [[floats(n, 6), floats(6)] for n in (1, 2, 20)], dims={"n": (1, 20)})


@BACKENDS
def test_an_index_out_of_range_in_an_early_turn_is_reported(backend, tmp_path):
    path = saved(tmp_path / "m.onnx", LOOKUP, first=np.int64(0), three=np.int64(3), **NUMBERS)
    model = check(backend, path, [[floats(6, 6), np.array(0)]])
    with pytest.raises(dsl.ArgumentError, match="got 9, but takes -6 to 5"):
        generator.backend(backend).run(model, floats(6, 6), np.array(4))


def test_a_constant_folds_a_branch_and_its_other_side_is_not_read(tmp_path):
    text = """(float[4] x, int64 rate) => (float[] y) {
        is_usual = Equal (rate, nine)
        y = If (is_usual) <then_branch = a () => (float[4] p) { p = Tanh (x) },
                           else_branch = b () => (float[4] q) { q = Atanh (x) }>
    }"""
    path = saved(tmp_path / "m.onnx", text, **NUMBERS)
    assert len(generator.load_model(path, constants={"rate": 9}).program.layers) == 1
    with pytest.raises(dsl.Error, match="Atanh"):
        generator.load_model(path)


def test_every_reason_is_given_at_once(tmp_path):
    text = """(float[4] x, bool c) => (float[] y, float[] z) {
        y = If (c) <then_branch = a () => (float[4] p) { p = Acos (x) },
                    else_branch = b () => (float[4] q) { q = Atanh (x) }>
        z = Sinh (x)
    }"""
    with pytest.raises(dsl.Error, match=r"(?s)Acos.*Atanh.*Sinh"):
        generator.load_model(saved(tmp_path / "m.onnx", text))


GROWING = """(float[2] x, int64 count) => (float[] y) {
    y = Loop (count, yes, x) <body = c (int64 i, bool go, float[] v) => (bool on, float[] u) {
        on = Identity (go)  u = Concat <axis = 0> (v, x)
    }>
}"""
STACKING = """(float[2] x, int64 count) => (float[] y) {
    y = Loop (count, yes) <body = c (int64 i, bool go) => (bool on, float[2] u) {
        on = Identity (go)  u = Neg (x)
    }>
}"""


@pytest.mark.parametrize(
    ("text", "message"), [(GROWING, "shapes that stay the same"), (STACKING, "fix its count and condition")]
)
def test_a_shape_that_follows_the_turns_needs_a_constant_count(text, message, tmp_path):
    path, x = saved(tmp_path / "m.onnx", text, **NUMBERS), floats(2)
    with pytest.raises(dsl.Error, match=message):
        generator.load_model(path)
    model = generator.load_model(path, constants={"count": 7})
    assert_close(generator.backend("numpy").run(model, x), expected_of(path, x, np.array(7)))


def tflite_with_bodies():
    """Doubles x so many times. After more than two it takes the tanh, and otherwise negates it."""
    file = Tflite()
    x, count = file.input((2, 5)), file.input((), "int32")

    def carried():
        return [file.input((), "int32"), file.input((2, 5)), file.input((), "int32")]

    with file.subgraph() as condition:
        turn, _, last = carried()
        file.add("LESS", [turn, last], [file.tensor((), "bool")])
    with file.subgraph() as body:
        turn, value, last = carried()
        following = file.add("ADD", [turn, file.constant(1)], [file.tensor((), "int32")], "Add")
        doubled = file.add("ADD", [value, value], [file.tensor((2, 5))], "Add")
        file.graph.outputs = [following, doubled, last]
    sides = []
    for kind in ("TANH", "NEG"):
        with file.subgraph() as side:
            file.add(kind, [file.input((2, 5))], [file.tensor((2, 5))])
        sides.append(side)
    results = [file.tensor((), "int32"), file.tensor((2, 5)), file.tensor((), "int32")]
    indices = {"condSubgraphIndex": condition, "bodySubgraphIndex": body}
    file.add("WHILE", [file.constant(0), x, count], results, "While", **indices)
    many = file.add("GREATER", [results[0], file.constant(2)], [file.tensor((), "bool")])
    indices = {"thenSubgraphIndex": sides[0], "elseSubgraphIndex": sides[1]}
    file.add("IF", [many, results[1]], [file.tensor((2, 5))], "If", **indices)
    return file


@BACKENDS
def test_while_and_if_of_tflite(backend, tmp_path):
    path = tflite_with_bodies().save(tmp_path / "m.tflite")
    model = generator.load_model(path)
    for count in (0, 2, 7):
        inputs = [floats(2, 5) / 99, np.array(count, np.int32)]
        assert_agree(generator.backend(backend).run(model, *inputs), reference(path, inputs))
