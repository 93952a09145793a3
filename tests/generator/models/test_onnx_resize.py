"""Resize decides its ties as ONNX defines them."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from acl_gen import generator

from .files import Onnx, assert_agree, reference, together

HALF = Fraction(1, 2)
POSITIONS = {
    "asymmetric": lambda at, old, new: Fraction(at * old, new),
    "align_corners": lambda at, old, new: Fraction(at * (old - 1), max(new - 1, 1)),
    "half_pixel": lambda at, old, new: (at + HALF) * old / new - HALF,
    "half_pixel_symmetric": lambda at, old, new: (at + HALF) * old / new - HALF,
    "pytorch_half_pixel": lambda at, old, new: (at + HALF) * old / new - HALF if new > 1 else 0,
    "tf_half_pixel_for_nn": lambda at, old, new: (at + HALF) * old / new,
    "tf_crop_and_resize": lambda at, old, new: (
        Fraction(at, new - 1) * (old - 1) if new > 1 else HALF * (old - 1)
    ),
}
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
# Between them they have ties that f32 or f64 puts on the wrong side.
EXTENTS = [(14, 19), (20, 6), (28, 16), (22, 26), (29, 21), (28, 4), (2, 50), (6, 1)]


def ramp(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def test_the_known_ties_and_the_old_rule_for_each_axis(backend, tmp_path):
    new, old = Onnx(22), Onnx(10)
    wider = new.add("Resize", new.input((1, 1, 1, 14)), "", "", np.int64([1, 1, 1, 19]))
    narrower = new.add(
        "Resize", new.input((1, 1, 1, 20)), "", "", np.int64([1, 1, 1, 6]), nearest_mode="round_prefer_ceil"
    )
    blended = new.add("Resize", "x0", "", "", np.int64([1, 1, 1, 19]), mode="linear")
    old.add("Resize", old.input((1, 1, 4, 2)), np.float32([1, 1, 0.75, 2]))
    paths = new.save(tmp_path / "new.onnx", wider, narrower, blended), old.save(tmp_path / "old.onnx")
    model = together([generator.load_model(path) for path in paths])
    found = backend.run(model, ramp(1, 1, 1, 14), ramp(1, 1, 1, 20), ramp(1, 1, 4, 2))
    assert [y.ravel()[at] for y, at in zip(found, (9, 4, 9), strict=False)] == [6, 15, 6.5]
    assert found[3][0, 0].tolist() == [[0, 0, 1, 1], [4, 4, 5, 5], [6, 6, 7, 7]]


@pytest.mark.parametrize("coordinates", POSITIONS)
@pytest.mark.parametrize("before", [(1, 1, 1), ()], ids=["image", "vector"])
def test_sizes_give_the_exact_positions(coordinates, before, tmp_path):
    file, wanted = Onnx(19), []
    region = np.float32([0] * (len(before) + 1) + [1] * (len(before) + 1))
    inputs = [file.input((*before, old)) for old, _ in EXTENTS]
    for (x, (old, new)), rounding in itertools.product(zip(inputs, EXTENTS, strict=True), ROUNDINGS):
        options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        file.add("Resize", x, region, "", np.int64([*before, new]), **options)
        positions = (POSITIONS[coordinates](at, old, new) for at in range(new))
        wanted.append([min(max(ROUNDINGS[rounding](position), 0), old - 1) for position in positions])
    model = generator.load_model(file.save(tmp_path / "m.onnx", *(node.output[0] for node in file.nodes)))
    found = generator.backend("numpy").run(model, *(ramp(*before, old) for old, _ in EXTENTS))
    assert [y.ravel().tolist() for y in found] == wanted


@pytest.mark.parametrize("before", [(1, 1, 1), ()], ids=["image", "vector"])
def test_rounded_scales_give_the_ties_of_onnx_runtime(before, tmp_path):
    file = Onnx(19)
    x = file.input((*before, 14))
    for scale, rounding in itertools.product((19 / 14, 0.3, 0.6, 1.2), ROUNDINGS):
        file.add("Resize", x, "", np.float32([*before, scale]), nearest_mode=rounding)
    path, inputs = (
        file.save(tmp_path / "m.onnx", *(node.output[0] for node in file.nodes)),
        [ramp(*before, 14)],
    )
    assert_agree(
        generator.backend("numpy").run(generator.load_model(path), *inputs), reference(path, inputs), 0
    )
