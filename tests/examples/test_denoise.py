"""examples/denoise, built as its user would build it."""

import runpy
import subprocess

import numpy as np

from ..generator.models.files import EXAMPLES, real_model
from .building import CROSS, output

MEASURE = runpy.run_path(str(EXAMPLES / "denoise/measure.py"))


def test_it_gives_the_samples_that_onnx_runtime_does(tmp_path):
    model, program = real_model("streaming/gtcrn.onnx"), ["qemu-aarch64", str(tmp_path / "denoise")]
    output(EXAMPLES / "denoise/build.sh", model, tmp_path, CROSS)
    time = np.arange(200 * 256 + 77) / 16000
    pitch = 2 * np.pi * (120 * time + 6 * np.sin(5 * time))
    voice = sum(np.sin(n * pitch) / n for n in range(1, 20)) * np.maximum(np.sin(9 * time), 0) / 9
    noisy = voice + np.random.default_rng(0).standard_normal(len(time)) / 50
    ours, theirs = MEASURE["by_program"](program, noisy), MEASURE["by_onnx_runtime"](model, noisy)
    assert abs(ours - theirs).max() <= 2**-15 < abs(theirs).max() / 1000

    refused = subprocess.run([*program, model, tmp_path / "out.wav"], capture_output=True, text=True)
    assert (refused.returncode, (tmp_path / "out.wav").exists()) == (2, False)
    assert "must be a WAV file" in refused.stderr
