"""The parts of an ONNX file around its nodes: functions, types, stored tensors and domains."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from acl_gen import dsl, generator

from .files import Onnx, assert_agree, floats, reference
from .test_bad_models import refusal

HEADER = '<ir_version: 10, opset_import: ["": 22, "my": 1]>'
LEAK = """<domain: "my", opset_import: ["": 22]>
Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"""


def parsed(folder, *parts):
    onnx.save(onnx.parser.parse_model("\n".join([HEADER, *parts])), folder / "m.onnx")
    return folder / "m.onnx"


def run(path, *inputs, **options):
    return generator.backend("numpy").run(generator.load_model(path, **options), *inputs)


@pytest.mark.parametrize(
    ("call", "slope"),
    [
        ("Leak", 0.5),
        ("Leak <slope = 0.25>", 0.25),
        ("Outer", 0.125),
        ("Outer <gain = 2.0>", 2),
        ("Plain", 0.5),
        ("Plain <gain = 3.0>", 3),
        ("Bare", 0.01),
    ],
)
def test_a_function_keeps_its_default_attributes(call, slope, tmp_path):
    mine = '<domain: "my", opset_import: ["": 22, "my": 1]>'
    path = parsed(
        tmp_path,
        f"g (float[2] x) => (float[2] y) {{ y = my.{call} (x) }}",
        LEAK,
        mine + "Outer <gain: float = 0.125> (a) => (b) { b = my.Leak <slope: float = @gain> (a) }",
        mine + "Plain <gain> (a) => (b) { b = my.Leak <slope: float = @gain> (a) }",
        mine + "Bare <gain> (a) => (b) { b = LeakyRelu <alpha: float = @gain> (a) }",
    )
    np.testing.assert_allclose(run(path, np.float32([-4, 4]))[0], [-4 * slope, 4])


def test_a_function_means_what_its_own_opset_says(tmp_path):
    path = parsed(
        tmp_path,
        "g (float[1, 2, 2] x) => (float[1, 2, 2] y, float[1, 2, 2] z) { y = my.Old (x) z = Softmax (x) }",
        '<domain: "my", opset_import: ["": 11]> Old (a) => (b) { b = Softmax (a) }',
    )
    old, new = run(path, np.float32([[[0, 1], [2, 3]]]))
    np.testing.assert_allclose(old.ravel(), [0.0320586, 0.08714432, 0.2368828, 0.6439143], rtol=1e-6)
    np.testing.assert_allclose(new.ravel(), [0.26894143, 0.7310586] * 2, rtol=1e-6)


def test_calls_keep_their_tensors_apart_and_may_leave_some_out(tmp_path):
    path = parsed(
        tmp_path,
        """g (float[3] x) => (float[3] y, float[3] same, float[3] t) {
          t = Neg (x)  low = Constant <value = float {1}> ()
          u, same = my.Bound (x, low)  y = my.Bound (u) }""",
        """<domain: "my", opset_import: ["": 22]>
        Bound (x, low) => (y, x) { t = Add (x, x)  y = Clip (t, low) }""",
    )
    assert [y.tolist() for y in run(path, np.float32([-1, 0, 2]))] == [[2, 2, 8], [-1, 0, 2], [1, 0, -2]]


def test_overloads_are_told_apart(tmp_path):
    graph = "g (float[1] x) => (float[1] y, float[1] z) { y = my.F:minus (x) z = my.F (x) }"
    minus = '<domain: "my", overload: "minus", opset_import: ["": 22]> F (a) => (b) { b = Neg (a) }'
    plain = '<domain: "my", opset_import: ["": 22]> F (a) => (b) { b = Add (a, a) }'
    assert np.ravel(run(parsed(tmp_path, graph, minus, plain), np.float32([3]))).tolist() == [-3, 6]


@pytest.mark.parametrize(
    ("making", "wanted"),
    [
        ("like = Identity (flags)", [1, 0, 1]),
        ("like = Greater (x, x)", [1, 0, 1]),
        ("like = Constant <value = bool {1}> ()", [1, 0, 1]),
        ("n = Shape (x)  like = ConstantOfShape <value = bool[1] {0}> (n)", [1, 0, 1]),
        ("b = Cast <to = 9> (x)  c = Concat <axis = 0> (b, flags)  like = Transpose (c)", [1, 0, 1]),
        ("like = Where (flags, flags, flags)", [1, 0, 1]),
        ("unused, like = Dropout (x)", [1, 0, 1]),
        ("like = Cast <to = 2> (flags)", [0, 0, 255]),
        ("like = Where (flags, x, x)", [0.5, 0, 256]),
    ],
)
def test_booleans_are_not_taken_for_bytes(making, wanted, tmp_path):
    nodes = f"{making}  cast = CastLike (x, like)  y = Cast <to = 1> (cast)"
    path = parsed(tmp_path, f"g (float[3] x, bool[3] flags) => (float[3] y) {{ {nodes} }}")
    assert run(path, np.float32([0.5, 0, 256]), np.ones(3, bool))[0].tolist() == wanted


def test_any_byte_but_0_is_true(tmp_path):
    file = Onnx()
    file.add("Cast", file.add("Xor", file.input((4,), "bool"), np.ones(4, bool)), to=TensorProto.INT32)
    file.initializers[0].raw_data = bytes([1, 7, 7, 0])
    assert run(file.save(tmp_path / "m.onnx"), np.uint8([255, 1, 0, 2]))[0].tolist() == [0, 0, 1, 1]


def test_the_least_of_no_booleans_is_true(tmp_path):
    file = Onnx(20)
    file.add("ReduceMin", file.input((2, 0), "bool"), np.int64([1]), keepdims=0)
    assert run(file.save(tmp_path / "m.onnx"), np.ones((2, 0), bool))[0].tolist() == [1, 1]


def with_sparse_addend(folder, indices):
    model = onnx.load(parsed(folder, "g (float[2, 3] x) => (float[2, 3] y) { y = Add (x, w) }"))
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_is_made_dense(indices, tmp_path):
    assert run(with_sparse_addend(tmp_path, indices), np.ones((2, 3)))[0].tolist() == [[1, 6, 1], [1, 1, 8]]


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 2]], [1], [[0], [1]]])
def test_sparse_indices_must_lie_inside(indices, tmp_path):
    assert "the indices of the sparse tensor w" in refusal(with_sparse_addend(tmp_path, indices))


@pytest.fixture
def snapshot(tmp_path):
    """A hub's cache: the model and its data are links to files that are named by their hashes."""
    file, blobs, folder = Onnx(), tmp_path / "blobs", tmp_path / "snapshots" / "main"
    for made in (blobs, folder):
        made.mkdir(parents=True)
    file.add("Add", file.input((4,)), floats(4))
    file.save(folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    for name, blob in (("m.onnx", "a1"), ("m.data", "b2")):
        (folder / name).rename(blobs / blob)
        (folder / name).symlink_to(f"../../blobs/{blob}")
    return folder


def test_a_hubs_cache_loads(snapshot):
    assert np.array_equal(run(snapshot / "m.onnx", np.zeros(4))[0], floats(4))


def test_a_link_to_anywhere_else_is_named_with_the_fix(snapshot, tmp_path):
    elsewhere = (tmp_path / "blobs" / "b2").rename(tmp_path / "elsewhere")
    (snapshot / "m.data").unlink()
    (snapshot / "m.data").symlink_to(elsewhere)
    message = refusal(snapshot / "m.onnx")
    assert f"m.data, is a link to {elsewhere.resolve()}" in message
    assert "cp -L" in message


def test_the_length_of_external_data_must_suit_its_shape(snapshot):
    model = onnx.load(snapshot / "m.onnx", load_external_data=False)
    model.graph.initializer[0].dims[0] = 1
    (snapshot / "m.onnx").write_bytes(model.SerializeToString())
    assert "has the length 16, but its shape needs 4" in refusal(snapshot / "m.onnx")


@pytest.mark.parametrize(
    ("domain", "kind", "owner"),
    [
        ("com.microsoft", "FusedConv", "ONNX Runtime"),
        ("com.microsoft.nchwc", "Conv", "ONNX Runtime"),
        ("ai.onnx.ml", "Scaler", "ONNX"),
        ("", "Det", "ONNX"),
    ],
)
def test_a_known_operator_is_not_called_custom(domain, kind, owner, tmp_path):
    file = Onnx()
    file.add(kind, file.input((2, 2)), domain=domain)
    reason = refusal(file.save(tmp_path / "m.onnx")).splitlines()[1]
    assert owner in reason
    assert "--output-tensor" in reason
    assert "custom" not in reason.replace("--custom", "")


def test_a_kernel_stands_for_a_standard_operator_and_loses_no_attribute(tmp_path):
    @dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.Output("...")})
    def shrink(src, dst, lambd: float = 0.5):
        dst[...] = dsl.where(abs(src[...]) > lambd, src[...], 0)

    file = Onnx()
    file.add("Shrink", file.input((9,)), lambd=1.0)
    path = file.save(tmp_path / "m.onnx")
    assert_agree(run(path, floats(9), custom=[shrink]), reference(path, [floats(9)]))
    file.add("Shrink", "x0", bias=1.0)
    assert "its attribute bias would be lost" in refusal(file.save(path), custom=[shrink])
