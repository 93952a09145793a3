"""What exporters put around attention, masks and sizes, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

from acl_gen import dsl, generator

from .files import Onnx, assert_agree, floats, reference

EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 3, 5, 4), (2, 3, 6, 4)],
    "bqc,bchw->bqhw": [(1, 3, 4), (1, 4, 2, 5)],
    "i,j->ji": [(3,), (5,)],
    "ij,jk": [(3, 4), (4, 2)],
    "ba": [(3, 4)],
    "ijk->j": [(2, 3, 4)],
    "i, i": [(7,), (7,)],
    "...ij,...jk->...ik": [(2, 1, 3, 4), (1, 5, 4, 2)],
    "...i,i": [(2, 3, 4), (4,)],
    "ab,bcx,cd->da": [(2, 3), (3, 4, 2), (4, 5)],
    "iJ,iJ->Ji": [(3, 1), (3, 4)],
}


def agree(backend, path, *inputs):
    assert_agree(backend.run(generator.load_model(path), *inputs), reference(path, inputs), 1e-6)


def test_sizes_and_indices_from_maths_functions_are_exact(tmp_path):
    file, counts = Onnx(), np.arange(1, 300)
    roots = file.add("Cast", file.add("Pow", np.float32(counts**2), np.float32(0.5)), to=7)
    logs = file.add("Log", np.float32(counts))
    path = file.save(tmp_path / "m.onnx", roots, logs)
    found = generator.backend("numpy").run(generator.load_model(path))
    assert [x.tolist() for x in found] == [counts.tolist(), np.float32(np.log(counts)).tolist()]


def test_masks_and_gathers(backend, tmp_path):
    file, scores = Onnx(), floats(2, 3, 7)
    scores[0, 1], scores[1, 2, 3] = -np.inf, -np.inf
    places, points = np.int64([[[0, -1], [6, 2]]]), np.int64([[[2, -7], [0, 3]], [[-1, 6], [1, 1]]])
    x, at, point = file.input(scores.shape), *(file.input(i.shape, "int64") for i in (places, points))
    shares = file.add("Softmax", x)
    shares = file.add("Where", file.add("IsNaN", shares), np.float32(0), shares)
    outputs = [
        shares,
        file.add("IsInf", x, detect_positive=0),
        file.add("IsInf", x, detect_negative=0),
        file.add("GatherElements", shares, at, axis=2),
        file.add("GatherND", shares, point, batch_dims=1),
        file.add("ScatterND", shares, np.int64([[1, -1], [0, 0]]), floats(2, 7)),
        file.add("Trilu", shares, np.int64(2)),
        file.add("Trilu", shares, np.int64(-1), upper=0),
        file.add("CumSum", shares, np.int32(-1)),
        file.add("CumSum", at, np.int32(1)),
    ]
    agree(backend, file.save(tmp_path / "m.onnx", *outputs), scores, places, points)


def test_cumulative_sums(tmp_path):
    file, inputs = Onnx(), [floats(length, 2) for length in (1, 2, 8, 9)]
    for x, exclusive, reverse in itertools.product([file.input(x.shape) for x in inputs], (0, 1), (0, 1)):
        file.add("CumSum", x, np.int64(0), exclusive=exclusive, reverse=reverse)
    path = file.save(tmp_path / "m.onnx", *(node.output[0] for node in file.nodes))
    agree(generator.backend("numpy"), path, *inputs)


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation, tmp_path):
    file, inputs = Onnx(), [floats(*shape, seed=at) for at, shape in enumerate(EQUATIONS[equation])]
    file.add("Einsum", *(file.input(x.shape) for x in inputs), equation=equation)
    found = generator.backend("numpy").run(generator.load_model(file.save(tmp_path / "m.onnx")), *inputs)
    assert_agree(found, [np.einsum(equation, *inputs)], 1e-6)


@pytest.mark.parametrize(
    ("equation", "reason"),
    [
        ("i*", "cannot be read"),
        ("ij,jk", "2 operands, not 1"),
        ("ijk", "does not suit"),
        ("ij->ik", "must name axes"),
        ("ij->ii", "each once"),
    ],
)
def test_a_bad_einsum(equation, reason, tmp_path):
    file = Onnx()
    file.add("Einsum", file.input((3, 3)), equation=equation)
    with pytest.raises(dsl.Error, match=reason):
        generator.load_model(file.save(tmp_path / "m.onnx"))


def test_f16_formulas_do_not_overflow_on_the_way(tmp_path):
    x, found = np.float16(floats(1, 4, 4) * 1000), []
    for dtype in (np.float16, np.float32):
        file, ones = Onnx(), np.ones(4, dtype)
        source = file.input(x.shape, dtype)
        outputs = [
            file.add("LayerNormalization", source, ones),
            file.add("InstanceNormalization", source, ones, ones),
            file.add("LRN", source, size=3),
            file.add("ReduceL2", source, axes=[2]),
            file.add("Mean", *[source] * 64),
        ]
        model = generator.load_model(file.save(tmp_path / "m.onnx", *outputs))
        found.append(generator.backend("numpy").run(model, x))
    assert_agree(found[0], [*map(np.float16, found[1])], 0)


def test_a_cut_goes_on_into_the_padding(tmp_path):
    file = Onnx()
    cuts = [file.add("Pad", np.float32([1, 2]), np.int64(sides)) for sides in ([-3, 2], [4, -3], [-1, 1])]
    found = generator.backend("numpy").run(generator.load_model(file.save(tmp_path / "m.onnx", *cuts)))
    assert [x.tolist() for x in found] == [[0], [0, 0, 0], [2, 0]]
