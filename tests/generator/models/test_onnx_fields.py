"""Every field of every imported operator, in each opset that changed it, is honoured or refused by name."""

import functools
import os
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi._pybind_state import get_all_operator_schema

from acl_gen import dsl, generator
from acl_gen.generator.models.importers.onnx import CONVERTERS, EXTENSIONS, schemas

from . import onnx_samples
from .files import Onnx, floats, trimmed
from .onnx_samples import OUTPUT, Constant
from .test_bad_models import refusal

OLDEST_OPSET = 6
UNDEFINED = "SimplifiedLayerNormalization"  # no definition of it is in ONNX
STEERING = ("inputs", "since", "before", "right", "same_as")

# The fields that are refused, with the value where only some are, and the words that name them.
REFUSED = {
    ("BatchNormalization", "training_mode", None): "training_mode",
    **{
        ("BatchNormalization", name, None): "outputs of a mean and a variance"
        for name in ("mean", "var", "saved_mean", "saved_var", "running_mean", "running_var")
    },
    **{
        (kind, name, None): name
        for kind, names in {
            "Attention": "qk_matmul_output do_rotary rotary_embedding_dim "
            "past_present_share_buffer past_sequence_length",
            "FusedMatMul": "transBatchA transBatchB",
            "GroupQueryAttention": "smooth_softmax output_qk query_seqlens head_sink k_scale v_scale "
            "q_norm_weight "
            "k_norm_weight k_norm_epsilon q_norm_epsilon qk_norm_epsilon kv_cache_bit_width qk_output "
            "sliding_window_cache k_quant_type v_quant_type",
            "MatMulNBits": "g_idx weight_prepacked",
            "MultiHeadAttention": "past_sequence_length cache_indirection qk",
            "RotaryEmbedding": "is_packed_batching scale",
        }.items()
        for name in names.split()
    },
    ("Constant", "value_string", None): "value_string",
    ("Constant", "value_strings", None): "value_strings",
    ("Dropout", "is_test", 0): "is_test",
    ("Dropout", "training_mode", True): "training_mode",
    ("GroupNormalization", "stash_type", onnx.TensorProto.DOUBLE): "stash_type",
    ("LayerNormalization", "stash_type", onnx.TensorProto.DOUBLE): "stash_type",
    ("QuantizeLinear", "precision", onnx.TensorProto.DOUBLE): "precision",
    ("RMSNormalization", "stash_type", onnx.TensorProto.DOUBLE): "stash_type",
}


class Version(NamedTuple):
    """An operator's definition, as ONNX or ONNX Runtime holds it."""

    domain: str
    kind: str
    opset: int
    schema: object

    def __str__(self):
        return f"{self.kind}-{self.domain or self.opset}"

    @property
    def sample(self):
        return (onnx_samples.MICROSOFT if self.domain else onnx_samples.STANDARD)[self.kind]

    @property
    def fields(self):
        formals = (*self.schema.inputs, *self.schema.outputs)
        return {*self.schema.attributes, *(formal.name for formal in formals)}

    def variations(self):
        for variation in self.sample.variations:
            is_in_time = variation.get("since", 0) <= self.opset < variation.get("before", 1000)
            if is_in_time and variation.keys() - {*STEERING} <= self.fields:
                yield variation


@functools.cache
def versions():
    found = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        is_withdrawn = (schema.name, schema.since_version) in (("Upsample", 10), ("Scan", 8))
        if not schema.domain and schema.name in CONVERTERS and not is_withdrawn:
            opset = max(schema.since_version, OLDEST_OPSET)
            found[schema.name, opset] = Version("", schema.name, opset, schema)
    for schema in get_all_operator_schema():
        if schema.domain == schemas.MICROSOFT and schema.name in EXTENSIONS:
            found[schema.name, schema.domain] = Version(schema.domain, schema.name, 17, schema)
    return list(found.values())


def distinct_versions():
    """Most versions only add a type. Without ACL_GEN_SLOW the newest stands for those of the same nodes."""
    if "ACL_GEN_SLOW" in os.environ:
        return versions()
    newest = {}
    for version in versions():
        defaults = {
            name: str(getattr(each, "default_value", "")) for name, each in version.schema.attributes.items()
        }
        variations = tuple(map(id, version.variations()))
        newest[
            version.domain,
            version.kind,
            str(sorted(defaults.items())),
            len(version.schema.inputs),
            variations,
        ] = version
    return list(newest.values())


def as_array(value):
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def built(version, variation):
    """A model of one node, and its inputs by name."""
    schema, sample = version.schema, version.sample
    fields = {name: value for name, value in (sample.fields | variation).items() if value is not None}
    operands = dict(enumerate(variation.get("inputs", sample.inputs)))
    for at, formal in enumerate(schema.inputs):
        if formal.name in fields and formal.name not in STEERING and fields[formal.name] is not OUTPUT:
            operands[at] = Constant(as_array(fields[formal.name]))
    asked = [at for at, formal in enumerate(schema.outputs) if fields.get(formal.name) is OUTPUT]
    output_count = 2 if asked == [0] else 1 + max(asked, default=0)
    node = helper.make_node(
        version.kind,
        [f"x{at}" if at in operands else "" for at in range(1 + max(operands, default=-1))],
        [f"y{at}" for at in range(output_count)],
        domain=version.domain,
        **{name: value for name, value in fields.items() if name in schema.attributes},
    )
    feeds = {f"x{at}": x for at, x in operands.items() if not isinstance(x, Constant)}
    stored = [
        numpy_helper.from_array(x.value, f"x{at}") for at, x in operands.items() if isinstance(x, Constant)
    ]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph(
        [node], "sample", inputs, [onnx.ValueInfoProto(name=y) for y in node.output], stored
    )
    opsets = [helper.make_opsetid("", version.opset), helper.make_opsetid(schemas.MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def expected(version, variation):
    """From ONNX Runtime, which starts at opset 7, or from ONNX's reference where it has no kernel."""
    if "right" in variation:
        return variation["right"]
    if version.opset == OLDEST_OPSET:
        version = version._replace(opset=7, schema=onnx.defs.get_schema(version.kind, 7))
    model, feeds = built(version, variation.get("same_as", variation))
    if version.kind in ("DFT", "STFT"):  # ONNX Runtime's own error there is above what these tests allow
        return ReferenceEvaluator(model).run(None, feeds)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception:  # its errors have no common base
        return ReferenceEvaluator(model).run(None, feeds)
    return session.run(None, feeds)


def refusal_words(kind, variation):
    for (refused_kind, name, value), words in REFUSED.items():
        if kind == refused_kind and name in variation and value in (None, variation[name]):
            return words
    return None


def assert_same(version, found, wanted):
    """Operators that blend integers may round another way."""
    rounds = version.kind.startswith(("QLinear", "QGemm", "Resize"))
    for got, right in zip(found, map(np.asarray, wanted), strict=True):
        right = right.view(np.uint8) if right.dtype == bool else right
        assert (got.shape, got.dtype) == (right.shape, right.dtype)
        tolerance = {"float32": 1e-5, "float16": 2e-3}.get(got.dtype.name, 0)
        np.testing.assert_allclose(got.astype(float), right, tolerance, tolerance or int(rounds))


def test_each_field_has_a_sample():
    """A new opset that brings a field fails here, until someone decides what the importer does with it."""
    assert {version.kind for version in versions()} == {*CONVERTERS, *EXTENSIONS} - {UNDEFINED}
    for version in versions():
        schema, sample = version.schema, version.sample
        decided = {*sample.fields, schema.outputs[0].name}
        decided.update(formal.name for formal in schema.inputs[: len(sample.inputs)])
        decided.update(*version.variations())
        assert not version.fields - decided, f"{version} has fields that no sample sets"


def test_each_sample_gives_the_right_values_or_is_refused_by_name(tmp_path):
    path, backend, faults = tmp_path / "sample.onnx", generator.backend("numpy"), []
    for version in distinct_versions():
        for variation in version.variations():
            model, feeds = built(version, variation)
            path.write_bytes(model.SerializeToString())
            try:
                if words := refusal_words(version.kind, variation):
                    assert words in refusal(path)
                else:
                    found = trimmed(version.kind, backend.run(generator.load_model(path), *feeds.values()))
                    assert_same(version, found, expected(version, variation))
            except (AssertionError, dsl.Error) as error:
                faults.append(f"{version} with {[*variation]}: {error}")
    assert not faults, "\n".join(faults)


def test_the_definitions_of_onnx_runtimes_operators_are_its_own():
    for version in versions():
        if version.domain:
            ours, theirs = schemas.schema_of(version.domain, version.kind, 0), version.schema
            assert len(ours.inputs) == len(theirs.inputs)
            kinds = {name: (int(each.type), each.required) for name, each in theirs.attributes.items()}
            assert {name: (each.type, each.required) for name, each in ours.attributes.items()} == kinds


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "cause"),
    [
        ("Tanh", [], {"alpha": 2.0}, "Tanh has no attribute alpha"),
        ("Add", [floats(4)], {"axis": 1}, "its attribute axis is not supported"),
        ("ReduceSum", [np.int64([0])], {"axes": [1]}, "its attribute axes is not supported"),
        ("Relu", [floats(4)], {}, "its operand 1 is not supported"),
        (
            "Gelu",
            [],
            {"approximate": "sigmoid"},
            "its approximate sigmoid is not supported; use one of none, tanh",
        ),
        ("DepthToSpace", [], {"blocksize": 2, "mode": "RDC"}, "its mode RDC"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "auto_pad": "SAME"}, "its auto_pad SAME"),
        (
            "MaxPool",
            [],
            {"kernel_shape": [2, 2], "auto_pad": "VALID", "pads": [1] * 4},
            "its pads contradict",
        ),
        ("Conv", [floats(1, 4, 2, 2)], {"kernel_shape": [3, 3]}, "its kernel_shape"),
        ("Split", [], {"axis": 1, "num_outputs": 2}, "its num_outputs"),
    ],
)
def test_a_field_that_is_not_honoured_is_named(kind, operands, attributes, cause, tmp_path):
    file = Onnx(20)
    file.add(kind, file.input((1, 4, 4, 4)), *operands, **attributes)
    assert cause in refusal(file.save(tmp_path / "m.onnx"))


def test_a_field_that_a_converter_forgets_is_refused_unless_it_has_its_default(tmp_path, monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Elu", lambda op: op[0])
    for alpha in (1.0, 0.5):
        file = Onnx()
        file.add("Elu", file.input((4,)), alpha=alpha)
        file.save(tmp_path / f"{alpha}.onnx")
    assert generator.load_model(tmp_path / "1.0.onnx").outputs
    assert "its attribute alpha is not supported" in refusal(tmp_path / "0.5.onnx")
