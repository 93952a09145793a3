"""Runs one operator through LiteRT's reference kernels."""

import platform

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

ACTIVATIONS = {None: 0, "relu": 1, "relu6": 3}
PADDINGS = {"same": 0, "valid": 1}


def require_rounded_products():
    """For kernels that compute bytes through f32 products which are not exact."""
    if platform.machine() != "x86_64":
        pytest.skip("only LiteRT's build for x86-64 rounds each product; others fuse it with the sum")


def interpreter(content, **options):
    made = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF, **options
    )
    made.allocate_tensors()
    return made


def run(name, operands, result, options=None, *, varying=0, **fields):
    """`operands` are (array, quantization) pairs, all constant but the one at `varying`. `result` is the
    output's description, and `fields` fill in the table of `options`."""
    graph, model = schema.SubGraphT(), schema.ModelT()
    model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
    graph.tensors = [_tensor(array.shape, array.dtype, quantization) for array, quantization in operands]
    for at, (array, _) in enumerate(operands):
        if at != varying:
            graph.tensors[at].buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
    graph.tensors.append(_tensor(result.shape, result.dtype.numpy, result.quantization))
    graph.inputs, graph.outputs = [varying], [len(operands)]

    code = getattr(schema.BuiltinOperator, name)
    model.operatorCodes = [schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))]
    operator = schema.OperatorT(inputs=list(range(len(operands))), outputs=graph.outputs)
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        operator.builtinOptions = getattr(schema, options + "T")(**fields)
    graph.operators = [operator]

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    running = interpreter(bytes(builder.Output()))
    running.set_tensor(varying, operands[varying][0])
    running.invoke()
    return running.get_tensor(len(operands))


def _tensor(shape, dtype, quantization):
    tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, dtype.name.upper()))
    if quantization:
        tensor.quantization = schema.QuantizationParametersT(
            scale=list(quantization.scales),
            zeroPoint=[quantization.zero_point] * len(quantization.scales),
            quantizedDimension=quantization.axis % len(shape) if shape else 0,
        )
    return tensor
