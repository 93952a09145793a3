"""The benchmarks need peers or a GPU. What they need of acl-gen is held here."""

import importlib
import math
from pathlib import Path

import pytest

from acl_gen import generator

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


def test_the_scripts_choose_their_cases():
    assert importlib.import_module("neon").chosen_cases(["pw_c7_*", "range"]) == [
        "range",
        "pw_c7_f32",
        "pw_c7_s8",
    ]


def test_each_neon_layer_is_the_same_work_as_a_model_and_as_a_call(tmp_path):
    ours = importlib.import_module("neon_ours")
    for name, layer in importlib.import_module("neon_layers").COMMON.items():
        (path := tmp_path / f"{name}.tflite").write_bytes(layer.tflite())
        model, call = generator.load_model(path).program, ours.invocation(layer, fast_math=False)
        assert sum(each.multiply_adds for each in model.layers) == sum(
            each.multiply_adds for each in call.layers
        )
        assert model.outputs[0].info.size == call.plan.outputs[0].size == math.prod(layer.result_shape)


def test_each_gpu_case_is_a_valid_call():
    catalogue, kinds, everyday = (
        importlib.import_module(f"gpu_{name}") for name in ("cases", "kinds", "everyday")
    )
    assert everyday.CASES.keys() == {case.name for case in everyday.EVERYDAY}
    for name, case in (catalogue.CASES | kinds.CASES | everyday.CASES | everyday.VISION).items():
        assert generator.backend("numpy").validate(case.subject, *case.inputs, **case.arguments), name
