"""LiteRT's reference kernels. Its optimized ones round otherwise."""

from __future__ import annotations

import contextlib
import importlib.metadata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers  # type: ignore[import-untyped,unused-ignore]
import numpy as np
from ai_edge_litert import interpreter, schema_py_generated  # type: ignore[import-untyped,unused-ignore]

from acl_gen.dsl.dtypes import Array

from ..importers import Importer
from ..importers.wiring import Wiring
from .runtime import Observed, Runtime, refusal

_NOT_COMPARED = (schema_py_generated.TensorType.COMPLEX64, schema_py_generated.TensorType.RESOURCE)


def _run(path: Path, importer: Importer, inputs: Sequence[Array]) -> Observed:
    wiring, content = importer.wiring, path.read_bytes()
    model = schema_py_generated.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    _adapt(model, content, wiring)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    try:
        session = _invoked(
            bytes(builder.Output()), graph.inputs, [array for _, array in importer.with_constants(inputs)]
        )
    except (RuntimeError, ValueError) as error:
        raise refusal("LiteRT", error) from None
    tensors: dict[int, Array] = {}
    approximate: set[int] = set()
    for node in wiring.nodes.values():
        for index in (each for each in node.outputs if graph.tensors[each].type not in _NOT_COMPARED):
            with contextlib.suppress(ValueError):  # an empty tensor has no memory
                tensors[index] = session.get_tensor(index)
        if _is_hybrid([graph.tensors[index] for index in node.inputs if index >= 0]):
            approximate.update(node.outputs)
    return Observed(tensors, approximate)


def _adapt(model: Any, content: bytes, wiring: Wiring) -> None:
    """Keep the nodes that were read, and change what LiteRT would refuse though it means nothing."""
    graph, model.signatureDefs = model.subgraphs[0], None
    graph.operators = [graph.operators[position] for position in wiring.nodes]
    graph.outputs = list(dict.fromkeys(wiring.outputs))
    for tensor in graph.tensors:
        if tensor.quantization and np.size(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0  # TFLite Micro's biases name an axis of the weights
    for buffer in model.buffers:
        if buffer.offset > 1:  # its data lies after the FlatBuffer, which is about to change its size
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0


def _invoked(content: bytes, indices: Sequence[int], inputs: Sequence[Array]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that keeping all tensors takes memory
        session = interpreter.Interpreter(
            model_content=content,
            experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
    for index, array in zip(indices, inputs, strict=True):
        session.resize_tensor_input(int(index), array.shape)
    session.allocate_tensors()
    for port, array in zip(session.get_input_details(), inputs, strict=True):
        session.set_tensor(port["index"], array.astype(port["dtype"]))
    session.invoke()
    return session


def _is_hybrid(operands: Sequence[Any]) -> bool:
    """Whether floats meet quantized weights. LiteRT then quantizes the floats, and acl-gen does not."""
    types = schema_py_generated.TensorType
    scaled = [each for each in operands if each.quantization and each.quantization.scale is not None]
    has_weights = any(each.type in (types.INT8, types.UINT8) for each in scaled)
    return has_weights and any(each.type == types.FLOAT32 for each in operands)


RUNTIME = Runtime(
    f"LiteRT {importlib.metadata.version('ai-edge-litert')}, with its reference kernels",
    _run,
    rounds_alike=True,
)
