"""The vision examples give what OpenCV gives, on the data of the benchmark."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from acl_gen import generator

from ..conftest import NAMES

ROOT = Path(__file__).parents[2]
EXAMPLES = [*sorted(path.stem for path in ROOT.glob("examples/vision/*.py")), "camera_input"]
STEPS_OFF = {"nv12_to_rgb": 2, "box_15": 1, "resize_224": 2, "warp_affine": 2, "camera_input": 4}


def unpacked_spectrum(packed):
    """OpenCV leaves out the two imaginary parts that are always zero."""
    return np.insert(packed, [1, packed.shape[1]], 0, axis=1)


@pytest.mark.parametrize("backend", [name for name in NAMES if name != "neon"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_it_agrees_with_opencv(name, backend, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    opencv, ours = importlib.import_module("neon_drivers.opencv"), importlib.import_module("neon_ours")
    found = np.asarray(generator.backend(backend).run(ours.example_called(name), *opencv.inputs_of(name)))
    expected = opencv.call_of(name)(None)
    if name == "rfft_512":
        expected = unpacked_spectrum(expected)
    allowed = 1e-4 * np.abs(expected).max() if found.dtype.kind == "f" else STEPS_OFF.get(name, 0)
    assert np.abs(found.astype(float) - expected.reshape(found.shape)).max() <= allowed
