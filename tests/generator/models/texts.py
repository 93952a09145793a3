"""Small ONNX models from their text, with ONNX Runtime's results."""

import numpy as np
import onnx
import onnxruntime

RNG = np.random.default_rng(0)


def saved(path, text, opset=21, **weights):
    """Each weight is an array, or the shape of a random one."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> model {text}')
    for name, given in weights.items():
        array = floats(*given) if isinstance(given, tuple) else np.asarray(given)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def expected_of(path, *inputs):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})


def assert_close(found, expected):
    assert [each.shape for each in found] == [each.shape for each in expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5 * max(1, np.abs(theirs).max(initial=0)), rtol=0)
