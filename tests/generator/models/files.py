"""Writes small model files, finds the real ones, and runs the reference engines."""

import contextlib
import os
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from circle_schema import circle
from onnx import helper, numpy_helper

from acl_gen.generator.models import Model
from acl_gen.generator.program.arena import plan_arena
from acl_gen.generator.program.layers import Program

EXAMPLES = Path(__file__).parents[3] / "examples"


def real_model(name):
    if "ACL_GEN_MODELS" not in os.environ:
        pytest.skip("set ACL_GEN_MODELS to the folder of real models")
    return Path(os.environ["ACL_GEN_MODELS"], name)


def packed(model, identifier=b"TFL3"):
    model.version = 3 if identifier == b"TFL3" else 0
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def unpacked(content):
    return circle.Model.ModelT.InitFromPackedBuf(content)


class Tflite:
    """Tensors are indices. `q` is (scale or scales, zero point) or (scales, zero point, axis)."""

    def __init__(self):
        self.model = circle.Model.ModelT()
        self.model.subgraphs, self.model.operatorCodes = [], []
        self.model.buffers = [circle.Buffer.BufferT()]
        self._start_graph()

    def _start_graph(self):
        self.graph = circle.SubGraph.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.model.subgraphs.append(self.graph)

    @contextlib.contextmanager
    def subgraph(self):
        """What is added meanwhile goes into another graph, whose index this gives."""
        outer = self.graph
        self._start_graph()
        yield len(self.model.subgraphs) - 1
        self.graph = outer

    def tensor(self, shape=(), dtype="float32", q=None, name=None):
        tensor = circle.Tensor.TensorT()
        tensor.shape, tensor.name = list(shape), name or f"t{len(self.graph.tensors)}"
        tensor.type = getattr(circle.TensorType.TensorType, str(dtype).upper())
        if q:
            parameters = tensor.quantization = circle.QuantizationParameters.QuantizationParametersT()
            parameters.scale = np.ravel(q[0]).tolist()
            parameters.zeroPoint, parameters.quantizedDimension = [q[1]] * np.size(q[0]), (*q, 0)[2]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *description, **more):
        self.graph.inputs.append(self.tensor(*description, **more))
        return self.graph.inputs[-1]

    def constant(self, values, q=None):
        array = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        index, buffer = self.tensor(array.shape, array.dtype, q), circle.Buffer.BufferT()
        buffer.data, self.graph.tensors[index].buffer = (
            np.frombuffer(array.tobytes(), np.uint8),
            len(self.model.buffers),
        )
        self.model.buffers.append(buffer)
        return index

    def add(self, kind, inputs, outputs=None, options=None, **fields):
        """By default there is one f32 output. The last node's outputs are the model's."""
        code, operator = circle.OperatorCode.OperatorCodeT(), circle.Operator.OperatorT()
        code.builtinCode = getattr(circle.BuiltinOperator.BuiltinOperator, kind, 32)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1
        code.customCode = kind if code.builtinCode == 32 else None
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), inputs
        operator.outputs = self.graph.outputs = [self.tensor()] if outputs is None else outputs
        if options:
            operator.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(getattr(circle, f"{options}Options"), f"{options}OptionsT")()
            vars(operator.builtinOptions).update(fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return next(iter(operator.outputs), None)

    def save(self, path):
        path.write_bytes(packed(self.model, b"CIR0" if path.suffix == ".circle" else b"TFL3"))
        return path


class Onnx:
    """Tensors are names. Arrays among a node's inputs become initializers."""

    def __init__(self, opset=17):
        self.opset, self.nodes, self.inputs, self.initializers = opset, [], [], []

    def input(self, shape, dtype="float32", name=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name or f"x{len(self.inputs)}", code, shape))
        return self.inputs[-1].name

    def add(self, kind, *inputs, name=None, **attributes):
        names = []
        for given in inputs:
            if not isinstance(given, str):
                self.initializers.append(
                    numpy_helper.from_array(np.asarray(given), f"c{len(self.initializers)}")
                )
            names.append(given if isinstance(given, str) else self.initializers[-1].name)
        self.nodes.append(helper.make_node(kind, names, [name or f"y{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def save(self, path, *outputs, **options):
        described = [onnx.ValueInfoProto(name=name) for name in outputs or self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, described, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path, **options)
        return path


def reference(path, inputs, resolver=OpResolverType.BUILTIN_REF):
    """The outputs of ONNX Runtime with no rewriting, or of LiteRT."""
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(path, options)
        return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
    return litert_stream(path, resolver)(inputs)


def litert_stream(path, resolver=OpResolverType.BUILTIN_REF):
    """A function from inputs to outputs, which keeps the model's variables from call to call."""
    model = unpacked(path.read_bytes())
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization and np.size(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0  # LiteRT refuses any other, and TFLite Micro does not
    interpreter = Interpreter(model_content=packed(model), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()

    def run(inputs):
        for port, x in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]

    return run


def together(models):
    """One model that runs all of these, so that one compilation serves them."""
    parts = (sum((getattr(m.program, part) for m in models), ()) for part in ("inputs", "outputs", "layers"))
    return Model([Path("together")], plan_arena(Program(*parts)))


def trimmed(kind, outputs):
    """The outputs of one node, without the rows that fill up a bounded output, and without its count."""
    return [outputs[0][: outputs[1].item()]] if kind == "NonMaxSuppression" else outputs


def assert_agree(found, expected, of_largest=1e-4):
    """Integers are equal, and floats within a share of the largest."""
    for got, wanted in zip(found, expected, strict=True):
        wanted = wanted.view(np.uint8) if wanted.dtype == bool else wanted
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=of_largest * largest)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
