"""Axes that are given by name."""

import onnx
import pytest

from acl_gen import dsl, generator

CACHE = """
<ir_version: 10, opset_import: ["": 17]>
cache (float[batch, past, 4] old, float[batch, length, 4] new, float[batch, "past + length", 4] gain)
  => (float[batch, ?, 4] y) { both = Concat <axis = 1> (old, new)  y = Mul (both, gain) }
"""
SIZES = {"batch": 2, "past": 3, "length": 1}


@pytest.fixture
def cache(tmp_path):
    onnx.save(onnx.parser.parse_model(CACHE), tmp_path / "cache.onnx")
    return tmp_path / "cache.onnx"


def test_a_name_fixes_its_axis_in_every_input(cache):
    model = generator.load_model(cache, dims=SIZES)
    assert [info.shape for _, info in model.inputs] == [(2, 3, 4), (2, 1, 4), (2, 4, 4)]


def test_a_shape_may_name_its_axes(cache):
    shapes = {"old": ("n", 3, 4), "new": ("n", 1, 4), "gain": (1, 1, 4)}
    assert generator.load_model(cache, input_shapes=shapes, dims={"n": 5}).outputs[0][1].shape == (5, 4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"batch": 2}}, "--dim past=N"),
        ({"dims": SIZES | {"bacth": 2}}, "no axis of an input is called 'bacth'; use one of batch, past"),
        ({"dims": SIZES | {"batch": -1}}, "whole number"),
        ({"dims": SIZES | {"batch": 1.5}}, "whole number"),
        ({"dims": SIZES, "input_shapes": {"old": (1, 3, 4)}}, "leave one out"),
    ],
)
def test_bad_sizes_are_refused(cache, options, message):
    with pytest.raises(dsl.Error, match=message):
        generator.load_model(cache, **options)
