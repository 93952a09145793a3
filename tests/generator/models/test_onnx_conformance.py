"""ONNX's own node cases: each gives the right values or is refused."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from acl_gen import dsl, generator
from acl_gen.generator.models.importers.onnx import CONVERTERS

# These operands shape the code, so real models hold them as constants. The cases pass them as inputs.
SETTINGS = {"Dropout": 1, "Pad": 1, "Range": 0, "Resize": 1, "Upsample": 1}
SHAPING = "ConstantOfShape Expand Reshape Slice Split Squeeze Tile Unsqueeze"


def is_setting(kind, position, value):
    shapes = kind in SHAPING.split() or kind.startswith("Reduce")
    return position >= SETTINGS.get(kind, 99) or (
        shapes and value.dtype == np.int64 and (position or kind[0] == "C")
    )


@pytest.fixture(scope="module")
def cases():
    """Those of one supported node, whose data is float32."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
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


def outcomes(cases, backend, folder):
    """The names of the cases that pass, the reasons of those refused, and the errors of the rest."""
    passed, refused, wrong = [], {}, {}
    for case, inputs, expected in cases:
        path, given = prepared(case, inputs, folder)
        try:
            model = generator.load_model(path)
        except dsl.Error as error:
            refused[case.name] = str(error)
            continue
        try:
            for found, wanted in zip(backend.run(model, *given), map(np.asarray, expected), strict=True):
                wanted = wanted.view(np.uint8) if wanted.dtype == bool else wanted
                np.testing.assert_allclose(found, wanted, case.rtol, case.atol, strict=True)
            passed.append(case.name)
        except AssertionError as error:
            wrong[case.name] = str(error)
    return passed, refused, wrong


def test_cases_pass_or_are_refused(cases, tmp_path):
    passed, refused, wrong = outcomes(cases, generator.backend("numpy"), tmp_path)
    assert not wrong
    assert all("not supported" in reason for reason in refused.values()), refused
    assert len(passed) >= 0.95 * len(cases) > 400
