"""Custom operators."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from acl_gen import dsl, generator

from .files import Tflite

UNARY = {"src": dsl.Input("i"), "dst": dsl.Output("i")}


@dsl.kernel(operands=UNARY)
def shift(src, dst, by: float = 0.0):
    dst[...] = src[...] + by


@dsl.kernel(operands={"tensor": dsl.InOut("i")})
def double(tensor):
    tensor[...] = tensor[...] * 2


@dsl.operator()
def copy_and_double(plan, src):
    dst = plan.output(src.shape, src.dtype)
    plan.launch(shift, src, dst)
    plan.launch(double, dst)


@dsl.kernel(operands=UNARY, leftover="padded")
def padded(src, dst):
    dst[...] = src[...]


def model_with(name, folder, options=None):
    file = Tflite()
    x = file.add("NEG", [file.input((3,))])
    y = file.add(name, [x], [file.tensor((3,))])
    file.graph.operators[-1].customOptions = options and list(flexbuffers.Dumps(options))
    file.add("ADD", [x, y])
    return generator.load_model(
        file.save(folder / "m.tflite"), custom=[shift, double, copy_and_double, padded]
    )


def test_options_become_parameters_and_the_kernel_is_fused(backend, tmp_path):
    model = model_with("Shift", tmp_path, {"by": 10.0, "unused": 1})
    assert backend.run(model, np.arange(3.0))[0].tolist() == [10, 8, 6]
    assert [layer.kinds for layer in model.program.layers] == ["NEG + Shift + ADD"]


def test_an_operator_may_update_its_own_output(backend, tmp_path):
    assert backend.run(model_with("CopyAndDouble", tmp_path), np.arange(3.0))[0].tolist() == [0, -3, -6]


@pytest.mark.parametrize(("name", "cause"), [("Double", "output"), ("Padded", "no padding")])
def test_kernels_that_a_model_cannot_hold(name, cause, tmp_path):
    with pytest.raises(dsl.Error, match=cause):
        model_with(name, tmp_path)
