"""ONNX's own node cases: each gives the right values or is refused."""

import os
import sys
import warnings
from itertools import chain
from types import ModuleType

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from acl_gen import dsl, generator
from acl_gen.generator.models.importers.onnx import CONVERTERS

from .files import together, trimmed

# These operands shape the code, so real models hold them as constants. The cases pass them as inputs.
SETTINGS = {"CumSum": 1, "Dropout": 1, "Pad": 1, "Range": 0, "Resize": 1, "Upsample": 1}
SETTINGS |= {"BlackmanWindow": 0, "HammingWindow": 0, "HannWindow": 0, "DFT": 1, "STFT": 1}
SETTINGS |= {"NonMaxSuppression": 2, "TopK": 1}
SHAPING = "ConstantOfShape Expand Reshape ScatterND Slice Split Squeeze Tile Trilu Unsqueeze"


def is_setting(kind, position, value):
    shapes = kind in SHAPING.split() or kind.startswith("Reduce")
    is_index = value.dtype == np.int64 or (kind, position) == ("ScatterND", 1)
    is_count = kind == "Loop" and position < 2
    return (
        is_count
        or position >= SETTINGS.get(kind, 99)
        or (shapes and is_index and (position or kind[0] == "C"))
    )


def collect():
    """Those of one supported node, whose data is float32."""
    for name in ("lppool",):  # it is not supported, and its cases take seconds to compute
        sys.modules.setdefault(f"onnx.backend.test.case.node.{name}", ModuleType(name))
    with warnings.catch_warnings(action="ignore"):
        collected = collect_testcases(None)
    chosen = []
    for case in collected:
        nodes, ((inputs, outputs),) = case.model.graph.node, case.data_sets[:1]
        if len(nodes) == 1 and nodes[0].op_type in CONVERTERS and "_expanded" not in case.name:
            values = [
                onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v
                for v in (*inputs, *outputs)
            ]
            types = {str(getattr(value, "dtype", None)) for value in values}
            if "float32" in types and types <= {"float32", "int64", "int32", "int8", "uint8", "bool"}:
                chosen.append((case, values[: len(inputs)], values[len(inputs) :]))
    return chosen


@pytest.fixture(scope="session")
def cases():
    return collect()


def prepared(case, inputs, folder):
    model, given = onnx.ModelProto(), []
    model.CopyFrom(case.model)
    (node,) = model.graph.node
    for port, value in zip(model.graph.input, inputs, strict=True):
        if is_setting(node.op_type, list(node.input).index(port.name), value):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), port.name))
        else:
            given.append(value)
    onnx.save(model, folder / f"{case.name}.onnx")
    return folder / f"{case.name}.onnx", given


@pytest.fixture(scope="session")
def loaded(cases, tmp_path_factory):
    """By name, the model of each case with its inputs, or else the reason for refusing it."""
    found, folder = {}, tmp_path_factory.mktemp("cases")
    for case, inputs, _ in cases:
        path, given = prepared(case, inputs, folder)
        try:
            found[case.name] = generator.load_model(path), given
        except dsl.Error as error:
            found[case.name] = str(error)
    return found


def test_few_cases_are_refused_and_each_with_a_reason(loaded):
    refused = {name: reason for name, reason in loaded.items() if isinstance(reason, str)}
    assert all("not supported" in reason for reason in refused.values()), refused
    assert len(loaded) - len(refused) >= 0.95 * len(loaded) > 500


def test_the_rest_give_the_right_values(backend, cases, loaded):
    """Those that are compiled run as one model. Without ACL_GEN_SLOW they are a sample."""
    accepted = [(case, expected) for case, _, expected in cases if not isinstance(loaded[case.name], str)]
    accepted = accepted if backend.name == "numpy" or "ACL_GEN_SLOW" in os.environ else accepted[::32]
    models, inputs = zip(*(loaded[case.name] for case, _ in accepted), strict=True)
    results, wrong = iter(backend.run(together(models), *chain(*inputs))), {}
    for case, expected in accepted:
        own = [next(results) for _ in loaded[case.name][0].outputs]
        kind = case.model.graph.node[0].op_type
        for found, wanted in zip(trimmed(kind, own), expected, strict=True):
            wanted = np.asarray(wanted)
            wanted = wanted.view(np.uint8) if wanted.dtype == bool else wanted
            # Where a transform's terms cancel, the cases hold their own rounding error, and not 0.
            noise = np.spacing(abs(wanted).max()) if kind in ("DFT", "STFT") else 0
            try:
                np.testing.assert_allclose(found, wanted, case.rtol, case.atol + noise, strict=True)
            except AssertionError as error:
                wrong[case.name] = str(error)
    assert not wrong
