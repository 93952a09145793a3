"""One library for every size in a range."""

import numpy as np
import pytest

from acl_gen import dsl, generator

from ...conftest import NAMES
from .texts import assert_close, expected_of, floats, saved

NUMPY = generator.backend("numpy")
BACKENDS = [name for name in NAMES if name != "neon"]
WEIGHTS = {
    "w": (24, 24),
    "b": (24,),
    "table": (40, 24),
    "k1": (5, 24, 3),
    "zero": np.int64([0]),
    "one": np.int64([1]),
    "two": np.int64([2]),
    "last": np.int64([-1]),
    "heads": np.int64([3, 8]),
    "first": np.int64(0),
    "second": np.int64(1),
    "scales": np.float32([1, 1, 2]),
    "pads": np.int64([0, 1, 0, 0, 2, 0]),
}
LENGTH = "s = Shape (x)  length = Gather (s, second)  lengths = Gather (s, one)"
# Each computes y from x, of shape (2, n, 24).
SEQUENCES = {
    "dense": "p = MatMul (x, w)  q = Add (p, b)  y = Gelu (q)",
    "norms": "p = LayerNormalization (x, b, b)  q = Softmax <axis = 1> (p)  y = LogSoftmax (q)",
    "pooled": "p = ReduceMean (x, one)  q = ReduceMax (x, one)  r = ReduceSum (x, one)  y = Sum (p, q, r)",
    "attention": """s = Shape (x)  rows = Slice (s, zero, two)  split = Concat <axis = 0> (rows, heads)
        p = Reshape (x, split)  q = Transpose <perm = [0, 2, 1, 3]> (p)  k = Transpose <perm = [0, 2, 3, 1]>
        (p) scores = MatMul (q, k)  causal = Trilu <upper = 0> (scores)  soft = Softmax (causal)  v = MatMul
        (soft, q) back = Transpose <perm = [0, 2, 1, 3]> (v)  y = Reshape (back, s)""",
    "positions": f"""{LENGTH}  p = Slice (table, zero, lengths)  at = Range (first, length, second)
        q = Gather (table, at)  count = Cast <to = 1> (length)  r = Sum (x, p, q)  y = Div (r, count)""",
    "moved": """p = Concat <axis = 1> (x, x)  q = Pad (p, pads)  r = Slice (q, one, last, one, two)
        t = Gather <axis = 1> (r, last)  y = Sub (r, t)""",
    "expanded": f"""{LENGTH}  ones = ConstantOfShape <value = float[1] {{1}}> (s)  p = Expand (b, s)
        q = Sum (x, p, ones)  flat = Flatten <axis = 2> (q)  y = CumSum (flat, first)""",
    "convolved": "p = Transpose <perm = [0, 2, 1]> (x)  q = Conv <pads = [1, 1]> (p, k1)  y = Relu (q)",
    "norm over the range": """p = Transpose <perm = [0, 2, 1]> (x)  y = InstanceNormalization (p, b, b)""",
    "enlarged": """y = Resize <mode = "linear"> (x, , scales)""",
    "best": "p = ArgMax <axis = 1> (x)  y = Cast <to = 1> (p)",
}
IMAGES = """(float[1, 3, h, w] x) => (float y) {
    a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, k3)  r = Relu (a)
    d = Conv <pads = [1, 1, 1, 1], group = 8> (r, deep)  p = MaxPool <kernel_shape = [2, 2]> (d)
    q = Conv (p, k1)  y = GlobalAveragePool (q)
}"""


def loose(text):
    """With no shape for the result."""
    return text.replace("float y", "float[] y")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", SEQUENCES)
def test_sequences(name, backend, tmp_path):
    path = saved(
        tmp_path / "m.onnx", f"(float[2, n, 24] x) => (float[] y) {{ {SEQUENCES[name]} }}", **WEIGHTS
    )
    model = generator.load_model(path, dims={"n": (1, 40)})
    runner = generator.backend(backend, threads=3 if backend == "qemu" else 1)
    for length in (1, 7, 16, 40):
        x = floats(2, length, 24)
        assert_close(runner.run(model, x), expected_of(path, x))


@pytest.mark.parametrize("backend", BACKENDS)
def test_images(backend, tmp_path):
    path = saved(tmp_path / "m.onnx", loose(IMAGES), k3=(8, 3, 3, 3), deep=(8, 1, 3, 3), k1=(5, 8, 1, 1))
    model = generator.load_model(path, dims={"h": (4, 30), "w": (4, 50)})
    runner = generator.backend(backend, threads=2 if backend == "qemu" else 1)
    for shape in ((4, 4), (9, 50), (30, 17)):
        x = floats(1, 3, *shape)
        assert_close(runner.run(model, x), expected_of(path, x))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_size_may_be_zero(backend, tmp_path):
    text = "(float[n, 3] x) => (float[] y, float[] z) { y = Neg (x)  z = ReduceSum (x, zero) }"
    model = generator.load_model(saved(tmp_path / "m.onnx", text, zero=np.int64([0])), dims={"n": (0, 5)})
    y, z = generator.backend(backend).run(model, floats(0, 3))
    assert (y.shape, z.tolist()) == ((0, 3), [[0, 0, 0]])


def test_a_size_outside_its_range_and_a_broken_relation_are_errors(tmp_path):
    path = saved(tmp_path / "m.onnx", "(float[n, 3] a, float[m, 3] b) => (float[] y) { y = Add (a, b) }")
    model = generator.load_model(path, dims={"n": (1, 8), "m": (1, 16)})
    assert NUMPY.run(model, floats(5, 3), floats(5, 3))[0].shape == (5, 3)
    with pytest.raises(dsl.ArgumentError, match="n is 9, but must be from 1 to 8"):
        NUMPY.run(model, floats(9, 3), floats(9, 3))
    with pytest.raises(dsl.ArgumentError, match=r"must have (n == m|m == n), but m = 4, n = 5"):
        NUMPY.run(model, floats(5, 3), floats(4, 3))


def test_a_range_that_needs_two_kinds_of_code_is_refused(tmp_path):
    text = "(float[1, 1, n] x) => (float[] y) { y = Conv (x, k) }"
    with pytest.raises(dsl.Error, match=r"it matters whether .*n.*narrow the range"):
        generator.load_model(saved(tmp_path / "m.onnx", text, k=(1, 1, 5)), dims={"n": (1, 20)})


def test_the_weights_are_the_same_for_any_range(tmp_path):
    from acl_gen.generator.models.output import Settings, library_of

    path = saved(
        tmp_path / "m.onnx", f"(float[2, n, 24] x) => (float[] y) {{ {SEQUENCES['dense']} }}", **WEIGHTS
    )
    program = generator.load_model(path, dims={"n": (1, 4000)}).program
    weights = library_of(program, Settings(external_weights=True)).files["model.weights"]
    assert len(weights) < 1.2 * 4 * (24 * 24 + 24)
