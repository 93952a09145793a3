"""Every field of the TFLite and Circle schemas is honoured, known to change no result, or refused by name."""

import inspect
import re
import struct

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite
from circle_schema import circle

from acl_gen import dsl, generator
from acl_gen.generator.models import importers
from acl_gen.generator.models.importers.tflite import CONVERTERS, fields, schema

from .files import Tflite, floats, packed
from .test_tflite_operators import CASES, X, case, larger_files, one_operator

# Tables that belong to no one node. The reader takes these fields itself.
OF_THE_FILE = {
    "BlockwiseQuantization": "scales zeroPoints blockSize blockShape",
    "Buffer": "data offset size",
    "DimensionMetadata": "format denseSize arraySegmentsType arraySegments arrayIndicesType arrayIndices",
    "Int32Vector": "values",
    "Model": "operatorCodes subgraphs buffers signatureDefs",
    "OperatorCode": "deprecatedBuiltinCode customCode builtinCode",
    "SignatureDef": "inputs outputs subgraphIndex",
    "SparsityParameters": "traversalOrder blockMap dimMetadata",
    "SubGraph": "tensors inputs outputs operators",
    "TensorMap": "name tensorIndex",
    "Uint16Vector": "values",
    "Uint8Vector": "values",
}
# These describe the file, or say what its other fields already say.
DESCRIPTIVE = {
    "Metadata": "name buffer",
    "Model": "version description metadataBuffer metadata externalBufferGroups externalBuffers",
    "OperatorCode": "version",
    "SignatureDef": "signatureKey",
    "SubGraph": "name debugMetadataIndex",
}
# Only a field that is refused leads to these tables.
BEHIND_REFUSALS = (
    "CustomQuantization ExternalBuffer ExternalBufferGroup MXQuantization "
    "MultiAxisQuantization VariantSubType"
)
CIRCLES_OWN = [
    case("INSTANCE_NORM", [X, (8,), (8,)], "InstanceNorm"),
    case("RMS_NORM", [X, (8,)], "RmsNorm"),
]


def slots_of(module, table):
    """The fields of a table by slot, from the functions that write them."""
    found = {}
    for name, function in vars(module).items():
        if re.fullmatch(f"{table}Add[A-Z].*", name):
            field = name.removeprefix(f"{table}Add")
            found[int(re.search(r"Slot\((\d+)", inspect.getsource(function))[1])] = (
                field[0].lower() + field[1:]
            )
    return found


def circle_tables():
    return {name for name in dir(circle) if hasattr(getattr(circle, name), f"{name}T")}


def tables_to_decide():
    """All but the options of operators that are refused."""
    every = circle_tables() | {name[:-1] for name in dir(tflite) if name.endswith("T")}
    options = {name for name in every if name.endswith("Options")}
    used = {table for table in options if any(schema.is_options_of(kind, table) for kind in CONVERTERS)}
    return sorted((every - options - set(BEHIND_REFUSALS.split())) | used)


def fields_of(table):
    """Of both schemas, which spell a few of them differently."""
    own = slots_of(getattr(circle, table), table) if table in circle_tables() else {}
    theirs = slots_of(tflite, table)
    if table == "BatchMatMulOptions":
        theirs = {slot: name for slot, name in theirs.items() if name not in ("adjX", "adjY")}
    return {*own.values(), *theirs.values()}


def test_each_field_of_the_schemas_is_decided(monkeypatch, tmp_path):
    read, original = set(), fields.Fields.read

    def noting(self, name, default=0):
        read.add((schema.table_name(self._table), name))
        return original(self, name, default)

    monkeypatch.setattr(fields.Fields, "read", noting)
    for file in (*(one_operator(*each.values) for each in (*CASES, *CIRCLES_OWN)), *larger_files()):
        file.graph.tensors[0].quantization = circle.QuantizationParameters.QuantizationParametersT()
        assert not importers.read(file.save(tmp_path / "m.circle"), {}, (), False).unsupported
    decided = read | {
        (table, name)
        for decisions in (fields.NO_EFFECT, fields.REFUSED, OF_THE_FILE, DESCRIPTIVE)
        for table, names in decisions.items()
        for name in (names.split() if isinstance(names, str) else names)
    }
    present = {(table, name) for table in tables_to_decide() for name in fields_of(table)}
    assert present - decided == set()
    for table, names in (*fields.NO_EFFECT.items(), *fields.REFUSED.items()):
        assert {(table, name) for name in names} <= present - read


def test_the_fields_that_only_tflite_has_are_known():
    found = {}
    for table in set(tables_to_decide()) - OF_THE_FILE.keys() - {"BatchMatMulOptions"}:
        own = slots_of(getattr(circle, table), table)
        found |= {
            (table, slot): name for slot, name in slots_of(tflite, table).items() if own.get(slot) != name
        }
    assert found == schema.TFLITE_ONLY


def refusal(path, **options):
    with pytest.raises(dsl.Error) as caught:
        generator.load_model(path, **options)
    return str(caught.value)


def product():
    file = Tflite()
    weights = file.constant(np.ones((2, 32), np.int8), (0.5, 0))
    file.add("FULLY_CONNECTED", [file.input((1, 32)), weights], None, "FullyConnected")
    return file


def in_tflites_schema():
    return tflite.ModelT.InitFromPackedBuf(packed(product().model))


def blocks(model):
    parameters = model.subgraphs[0].tensors[0].quantization
    parameters.detailsType = tflite.QuantizationDetails.BlockwiseQuantization
    parameters.details = tflite.BlockwiseQuantizationT(blockShape=[2, 16])


def several_axes(model):
    parameters = model.subgraphs[0].tensors[0].quantization
    parameters.detailsType = tflite.QuantizationDetails.MultiAxisQuantization
    parameters.details = tflite.MultiAxisQuantizationT()


def setting(part, **values):
    def change(model):
        operator, weights = model.subgraphs[0].operators[0], model.subgraphs[0].tensors[0]
        vars({"options": operator.builtinOptions, "operator": operator, "weights": weights}[part]).update(
            values
        )

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (blocks, "along its last axis"),
        (several_axes, "details"),
        (setting("options", weightsFormat=1), "weights_format"),
        (setting("options", quantSpec=[1, 2]), "quant_spec"),
        (setting("options", fusedActivationFunction=5), "SIGN_BIT"),
        (setting("options", fusedActivationFunction=9), "fused_activation_function is 9"),
        (setting("weights", externalBuffer=256), "external_buffer"),
        (setting("weights", type=tflite.TensorType.INT2), "INT2"),
        (setting("operator", mutatingVariableInputs=[False, True]), "mutating_variable_inputs"),
        (setting("operator", inputs=[1, 0, -1, 1]), "operand 3"),
        (
            setting(
                "operator",
                builtinOptionsType=tflite.BuiltinOptions.MulOptions,
                builtinOptions=tflite.MulOptionsT(fusedActivationFunction=1),
            ),
            "fused_activation_function of MulOptions",
        ),
    ],
)
def test_a_field_that_is_not_honoured_is_named(change, cause, tmp_path):
    model = in_tflites_schema()
    change(model)
    (tmp_path / "m.tflite").write_bytes(packed(model))
    line = refusal(tmp_path / "m.tflite").splitlines()[1]
    assert line.startswith("  node 0 (FULLY_CONNECTED")
    assert cause in line


def test_fields_that_change_nothing_are_accepted(tmp_path):
    model = in_tflites_schema()
    setting("options", asymmetricQuantizeInputs=True, quantizedBiasType=2)(model)
    setting("operator", mutatingVariableInputs=[False, False], debugMetadataIndex=3, intermediates=[])(model)
    setting("weights", hasRank=True, shapeSignature=[2, 32])(model)
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)
    builder.Finish(model.Pack(builder), b"TFL3")
    (tmp_path / "m.tflite").write_bytes(builder.Output())
    assert generator.load_model(tmp_path / "m.tflite").outputs[0][1].shape == (1, 2)


def test_a_converter_that_forgets_an_option_refuses_the_node(monkeypatch, tmp_path):
    monkeypatch.setitem(CONVERTERS, "GELU", CONVERTERS["RELU"])
    for approximate in (False, True):
        file = one_operator("GELU", [X], "Gelu", ["float32"], {"approximate": approximate})
        refused = importers.read(file.save(tmp_path / "m.tflite"), {}, (), False).unsupported
        assert ["approximate of GeluOptions" in node.reason for node in refused] == (
            [True] if approximate else []
        )


def test_a_field_of_a_schema_that_is_yet_to_come(tmp_path):
    class Newer:
        def Pack(self, builder):
            builder.StartObject(3)
            builder.PrependInt32Slot(2, 7, 0)
            return builder.EndObject()

    file = one_operator("GELU", [X], "Gelu", ["float32"], {})
    file.graph.operators[0].builtinOptions = Newer()
    assert "field number 2, from a newer schema, of GeluOptions" in refusal(file.save(tmp_path / "m.tflite"))


def test_an_old_circle_file_with_its_channels_first(monkeypatch, tmp_path):
    def end(builder):
        builder.PrependInt8Slot(5, 1, 0)
        return builder.EndObject()

    monkeypatch.setattr(circle.SubGraph, "SubGraphEnd", end)
    assert "data_format is CHANNELS_FIRST" in refusal(product().save(tmp_path / "m.circle"))


@pytest.mark.parametrize(
    ("kind", "operands", "options", "out", "changed", "cause"),
    [
        ("ARG_MAX", [X, [1]], "ArgMax", ["int32"], {"outputType": 4}, "output_type is INT64"),
        ("SHAPE", [X], "Shape", ["int64"], {"outType": 2}, "out_type is INT32"),
        ("PACK", [X, X], "Pack", ["float32"], {"valuesCount": 3}, "values_count is 3"),
        ("SPLIT", [[1], X], "Split", ["float32"] * 2, {"numSplits": 3}, "num_splits is 3"),
        ("MIRROR_PAD", [(3,), [[1, 1]]], "MirrorPad", ["float32"], {"mode": 2}, "mode is 2"),
        ("MAX_POOL_2D", [X], "Pool2D", ["float32"], {"padding": 2}, "padding is 2"),
    ],
)
def test_an_option_that_contradicts_its_node(kind, operands, options, out, changed, cause, tmp_path):
    assert cause in refusal(one_operator(kind, operands, options, out, changed).save(tmp_path / "m.tflite"))


def test_zero_points_that_an_operator_would_not_see(tmp_path):
    file = Tflite()
    other = file.constant(np.uint8([1, 2]), ([0.1, 0.2], 0))
    file.graph.tensors[other].quantization.zeroPoint = [3, 4]
    file.add("ADD", [other, other], [file.tensor((), "uint8")])
    assert "a zero_point for each channel" in refusal(file.save(tmp_path / "m.circle"))


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("AudioSpectrogram", "operator of LiteRT.*--output-tensor"),
        ("FlexErf", "TensorFlow's Erf.*SELECT_TF_OPS"),
        ("MaxUnpooling2D", "operator of MediaPipe.*--custom"),
        ("edgetpu-custom-op", "Edge TPU; use the model as it was before"),
        ("BIDIRECTIONAL_SEQUENCE_LSTM", "not supported.*unrolled"),
        ("UNIQUE", "not supported.*--output-tensor"),
    ],
)
def test_a_known_operator_is_not_called_custom(kind, advice, tmp_path):
    file = Tflite()
    file.add(kind, [file.input((3,))])
    reason = refusal(file.save(tmp_path / "m.tflite")).split("): ")[1]
    assert re.search(advice, reason)
    assert "custom" not in reason.replace("--custom", "")


@dsl.kernel(operands={"src": dsl.Input("i"), "dst": dsl.Output("i")})
def fake_quant(src, dst, min: float = 0.0, max: float = 0.0):
    dst[...] = dsl.clip(src[...], min, max)


def test_a_kernel_may_stand_for_a_builtin_operator(tmp_path):
    file = Tflite()
    file.add("FAKE_QUANT", [file.input((3,))], [file.tensor((3,))], "FakeQuant", min=-1, max=2)
    model = generator.load_model(file.save(tmp_path / "m.tflite"), custom=[fake_quant])
    assert generator.backend("numpy").run(model, np.float32([-5, 1, 5]))[0].tolist() == [-1, 1, 2]
    file.graph.operators[0].builtinOptions.numBits = 8
    assert "num_bits" in refusal(file.save(tmp_path / "m.tflite"), custom=[fake_quant])


def test_custom_options_that_lie_after_the_tables(tmp_path):
    @dsl.operator()
    def scale(plan, src, *, options: bytes):
        plan.launch(fake_quant, src, plan.output(src.shape, src.dtype), max=struct.unpack("<f", options)[0])

    file = Tflite()
    file.add("Scale", [file.input((3,))], [file.tensor((3,))])
    vars(file.graph.operators[0]).update(largeCustomOptionsOffset=4096, largeCustomOptionsSize=4)
    (tmp_path / "m.tflite").write_bytes(packed(file.model).ljust(4096, b"\0") + struct.pack("<f", 0.25))
    model = generator.load_model(tmp_path / "m.tflite", custom=[scale])
    x = floats(3)
    assert (generator.backend("numpy").run(model, x)[0] == x.clip(0, 0.25)).all()
