"""Slices and scatters whose places come with the inputs."""

import numpy as np
import pytest

from acl_gen import dsl, generator

from ...conftest import NAMES
from .files import Tflite
from .texts import assert_close, expected_of, floats, saved

BACKENDS = [name for name in NAMES if name != "neon"]
NUMBERS = {"one": np.int64([1]), "three": np.int64([3])}
# The nodes, the shapes of the indices and the updates, indices that work, and some that do not.
CASES = {
    "slice": ("end = Add (at, three)  p = Slice (x, at, end, one)  y = Add (p, new)", (1,), (1,), [-5], [5]),
    "points": ("y = ScatterND (x, at, new)", (2, 1), (2, 7), [[3], [-4]], [[0], [4]]),
    "added points": (
        'y = ScatterND <reduction = "add"> (x, at, new)',
        (2, 2),
        (2,),
        [[3, 6], [3, -1]],
        [[0, 7], [0, 0]],
    ),
    "elements": ("y = ScatterElements <axis = 1> (x, at, new)", (2, 1), (2, 1), [[6], [-7]], [[-8], [0]]),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_inside_and_outside(name, backend, tmp_path):
    nodes, indices, updates, inside, outside = CASES[name]
    text = f"(float[4, 7] x, int64{list(indices)} at, float{list(updates)} new) => (float[] y) {{ {nodes} }}"
    path, runner = saved(tmp_path / "m.onnx", text, **NUMBERS), generator.backend(backend)
    model, x, new = generator.load_model(path), floats(4, 7), floats(*updates)
    assert_close(runner.run(model, x, np.int64(inside), new), expected_of(path, x, np.int64(inside), new))
    with pytest.raises(dsl.ArgumentError, match="an index is out of range"):
        runner.run(model, x, np.int64(outside), new)


def test_a_slice_whose_length_comes_with_the_inputs_is_refused(tmp_path):
    text = "(float[9] x, int64[1] start, int64[1] end) => (float[] y) { y = Slice (x, start, end) }"
    with pytest.raises(dsl.Error, match="its start plus a constant, or fix its bounds with --constant"):
        generator.load_model(saved(tmp_path / "m.onnx", text))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_tflite_slice_from_a_start_among_the_inputs(backend, tmp_path):
    file, x, runner = Tflite(), floats(4, 7), generator.backend(backend)
    file.add("SLICE", [file.input((4, 7)), file.input((2,), "int32"), file.constant([2, 3])])
    model = generator.load_model(file.save(tmp_path / "m.tflite"))
    assert_close(runner.run(model, x, np.int32([1, 4])), [x[1:3, 4:]])
    with pytest.raises(dsl.ArgumentError, match="an index is out of range"):
        runner.run(model, x, np.int32([1, 5]))
