"""examples/app, built as its user would build it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def test_it_gives_the_scores_of_onnx_runtime_on_aarch64(tmp_path):
    (tmp_path / "examples").symlink_to(Path(__file__).parents[2] / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CFLAGS": "-Wall -Wextra -Werror"}
    ran = subprocess.run("examples/app/run.sh", cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    scores = np.float32(re.findall(r"^class \d+: (.*)", ran.stdout, re.M))

    _, c, y, x = np.indices((1, 3, 32, 32))
    image = np.float32(((5 * y + 3 * x + 70 * c) % 256 - 128) / 64)
    (expected,) = onnxruntime.InferenceSession(tmp_path / "build/net.onnx").run(None, {"image": image})
    np.testing.assert_allclose(scores, expected[0], atol=2e-6)

    encoder = onnxruntime.InferenceSession(tmp_path / "build/encoder.onnx")
    lines = re.findall(r'^"(.*)": (\S+) (\S+), in \d+ layers', ran.stdout, re.M)
    assert [len(sentence) for sentence, *_ in lines] == [2, 23]
    for sentence, *found in lines:
        (embedding,) = encoder.run(None, {"tokens": np.int32([*sentence.encode()])})
        np.testing.assert_allclose(np.float32(found), embedding[0, :2], atol=2e-6)
    assert ran.stdout.endswith("55 tokens: status 4\n")
