"""examples/chat, on a model of two layers, built as its user would build it."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from .building import CROSS, output

EXAMPLES = Path(__file__).parents[2] / "examples"
PROMPT = np.random.default_rng(0).integers(0, 200, 70).tolist()  # more than one run takes
ENGINES = {
    "qemu": ([CROSS], ["qemu-aarch64", "-cpu", "neoverse-n1"]),
    "opencl": (["-DENGINE=opencl"], []),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_token_is_the_likeliest_by_onnx_runtime(engine, tmp_path):
    (settings, runner), whole, model = ENGINES[engine], tmp_path / "whole.onnx", tmp_path / "chat.onnx"
    output(sys.executable, EXAMPLES / "chat/make_model.py", whole)
    output(sys.executable, EXAMPLES / "chat/last_logits.py", whole, model)
    output("cmake", "-S", EXAMPLES / "chat", "-B", tmp_path, f"-DMODEL={model}", "-DHEAD_SIZE=16", *settings)
    output("cmake", "--build", tmp_path)
    answer = [*map(int, output(*runner, tmp_path / "chat", 12, -1, *PROMPT).split())]
    assert len(answer) == 12

    session, ids = onnxruntime.InferenceSession(whole), np.int64([PROMPT + answer[:-1]])
    caches = {port.name: np.zeros((1, 2, 0, 16), np.float32) for port in session.get_inputs()[2:]}
    logits = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids), **caches})[0][0, -12:]
    # Both round the rows to bytes, so two tokens that are nearly as likely may change places.
    assert (logits[range(12), answer] >= logits.max(1) - 0.1 * logits.std()).all()
    assert len({*answer}) > 3
