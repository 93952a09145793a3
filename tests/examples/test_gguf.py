"""The example of a user's own block format, against the gguf package."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType, quants

from acl_gen import generator

from ..conftest import NAMES

EXAMPLE = Path(__file__).parents[2] / "examples/gguf_q4_0.py"


def rounded(values, kind):
    return quants.dequantize(quants.quantize(values, kind), kind)


@pytest.mark.parametrize("backend", NAMES)
@pytest.mark.parametrize("rows", [1, 7])
def test_it_multiplies_what_gguf_stores(backend, rows):
    rng = np.random.default_rng(rows)
    src, weights = rng.standard_normal((rows, 160), np.float32), rng.standard_normal((37, 160), np.float32)
    blocks = quants.quantize(weights, GGMLQuantizationType.Q4_0).reshape(37, 5, 18)
    runner = generator.backend(backend, **{"cpu": "neoverse-n1"} if backend == "qemu" else {})
    found = runner.run(runpy.run_path(EXAMPLE)["gguf_q4_0"], src, blocks)
    expected = rounded(src, GGMLQuantizationType.Q8_0) @ rounded(weights, GGMLQuantizationType.Q4_0).T
    # GGUF rounds the scale of a row's block to f16, and the example keeps it in f32.
    np.testing.assert_allclose(found, expected, rtol=0, atol=2**-10 * np.abs(expected).max())


def test_it_gets_dot_products(tmp_path):
    emit = ["emit", EXAMPLE, "-o", tmp_path, "--target", "neon", "--cpu", "neoverse-n1"]
    subprocess.run([sys.executable, "-m", "acl_gen.generator.cli", *emit], check=True)
    assert any("vdotq_laneq_s32" in path.read_text() for path in tmp_path.rglob("*.c"))
