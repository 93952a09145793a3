import functools
import subprocess

import pytest

from acl_gen.generator.bench import measuring, recording
from acl_gen.generator.runtime.errors import MissingToolError


@functools.cache
def qemu_loads_plugins():
    """Asked in another way than the product asks."""
    done = subprocess.run(["qemu-aarch64", "-plugin", "absent.so", "absent"], capture_output=True, text=True)
    return "unknown option" not in done.stderr


@pytest.fixture
def can_model(monkeypatch):
    """Makes Arm hosts model too. Where qemu loads no plugins it checks the refusal, and is False."""
    monkeypatch.setattr(measuring, "is_modelled", lambda: True)
    if not qemu_loads_plugins():
        with pytest.raises(MissingToolError, match=r"loads no plugins.*--executable"):
            recording.plugin()
    return qemu_loads_plugins()


@pytest.fixture
def model_file(tmp_path):
    """Two equal matrix products, then a smaller one. Its names are awkward for C and for a terminal."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    rng, names = np.random.default_rng(0), ["x", 'a"*/%s\x1b', "b", "y"]
    shapes = [(8, 8), (8, 8), (8, 3)]
    weights = [numpy_helper.from_array(rng.random(s, np.float32), f"w{at}") for at, s in enumerate(shapes)]
    nodes = [helper.make_node("MatMul", [names[at], f"w{at}"], [names[at + 1]]) for at in range(3)]
    ports = [
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [600, c]) for n, c in (("x", 8), ("y", 3))
    ]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "net", ports[:1], ports[1:], weights)),
        path := tmp_path / 'a "net" %s.onnx',
    )
    return path
