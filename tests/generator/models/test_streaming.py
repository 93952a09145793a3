"""Published streaming models, frame after frame with the state carried, against their formats' runtimes."""

import os

import numpy as np
import onnxruntime
import pytest
from circle_schema import circle

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs

from .files import assert_agree, litert_stream, packed, real_model, reference, unpacked

FRAMES = 200
SILERO = {
    "input_shapes": {"input": (1, 576), "state": (2, 1, 128)},
    "constants": {"sr": 16000},
    "state": {"stateN": "state"},
}
ONNX = {"silero_vad.onnx": SILERO, "dtln_1.onnx": {"state": {"tf_op_layer_stack_2": "input_3"}}}
BACKENDS = ["qemu"]
if "ACL_GEN_SLOW" in os.environ:  # the test of examples/denoise always runs GTCRN
    ONNX["gtcrn.onnx"] = {"state": {"*_out": "*"}}
    BACKENDS += ["neon", "opencl"]


def frames(model):
    for seed in range(FRAMES):
        yield random_inputs(model.program.inputs, seed)


def assert_streams_agree(found, expected):
    assert_agree(*([*map(np.stack, zip(*each, strict=True))] for each in (found, expected)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ONNX)
def test_onnx(name, backend):
    path, runner = real_model(f"streaming/{name}"), generator.backend(backend)
    model, session = generator.load_model(path, **ONNX[name]), onnxruntime.InferenceSession(path)
    first, *kept = (port for port in session.get_inputs() if port.name != "sr")
    shapes = ONNX[name].get("input_shapes", {})
    feeds = {port.name: np.zeros(shapes.get(port.name, port.shape), np.float32) for port in kept}
    feeds |= {key: np.array(value) for key, value in ONNX[name].get("constants", {}).items()}
    state, found, expected = model.new_state(), [], []
    for (x,) in frames(model):
        y, *following = session.run(None, feeds | {first.name: x})
        feeds |= {port.name: value for port, value in zip(kept, following, strict=True)}
        expected.append([y])
        found.append(runner.run(model, x, state=state))
    assert_streams_agree(found, expected)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["lstm_f32", "lstm_int8", "conv_16x8"])
def test_tflite(name, backend):
    path, runner = real_model(f"streaming/{name}.tflite"), generator.backend(backend)
    model, theirs = generator.load_model(path), litert_stream(path)
    kept = {"state": model.new_state()} if model.program.state_bytes else {}
    found = [runner.run(model, *inputs, **kept) for inputs in frames(model)]
    assert_streams_agree(found, map(theirs, frames(model)))


def with_float_weights(path, copy):
    model = unpacked(path.read_bytes())
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == circle.TensorType.TensorType.INT8:
            buffer = model.buffers[tensor.buffer]
            buffer.data = (buffer.data.view(np.int8) * np.float32(tensor.quantization.scale)).view(np.uint8)
            tensor.type, tensor.quantization = circle.TensorType.TensorType.FLOAT32, None
    copy.write_bytes(packed(model))
    return copy


@pytest.mark.parametrize("backend", BACKENDS)
def test_int8_weights_beside_floats(backend, tmp_path):
    """LiteRT would round the floats to bytes too, and we do not. So it gets the same weights as floats."""
    path, runner = real_model("streaming/dtln_hybrid.tflite"), generator.backend(backend)
    model, theirs = (
        generator.load_model(path, state={"Identity_1": "input_5"}),
        litert_stream(with_float_weights(path, tmp_path / "m.tflite")),
    )
    stored = {block for layer in model.program.layers for block in layer.reads if block.kind == "constant"}
    assert 0 < sum(block.nbytes for block in stored) < path.stat().st_size
    state, kept, found, expected = model.new_state(), np.zeros((1, 2, 128, 2), np.float32), [], []
    for (x,) in frames(model):
        y, kept = theirs([x, kept])
        expected.append([y])
        found.append(runner.run(model, x, state=state))
    assert_streams_agree(found, expected)


def test_a_detector_with_its_post_processing():
    path = real_model("streaming/traffic_ssd.tflite")
    model = generator.load_model(path)
    inputs = random_inputs(model.program.inputs)
    assert_agree(generator.backend("numpy").run(model, *inputs), reference(path, inputs))


def test_silero_against_its_runtime_with_its_rate_as_a_constant(acl_gen):
    flags = "--input-shape input=1,576 --input-shape state=2,1,128 --constant sr=16000 --backend numpy"
    outcome = acl_gen(
        "run", real_model("streaming/silero_vad.onnx"), *flags.split(), "--against", "onnxruntime"
    )
    assert outcome.status == 0
    assert "tensors agree with ONNX Runtime" in outcome.out
