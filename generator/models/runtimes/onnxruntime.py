"""ONNX Runtime, with its rewriting turned off so that every tensor of the file is computed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped,unused-ignore]

from acl_gen.dsl.dtypes import Array

from ..importers import Importer
from ..importers.onnx.nodes import captured
from ..importers.wiring import Wires, Wiring
from .runtime import Observed, Runtime, refusal

_ONLY_FATAL = 4  # its errors arrive as exceptions too
_PRODUCTS = ("QLinearConv", "QLinearMatMul", "QGemm")
_INPUT_ZERO_POINT, _WEIGHTS, _WEIGHTS_ZERO_POINT = 2, 3, 5  # their places in each of those


def _run(path: Path, importer: Importer, inputs: Sequence[Array]) -> Observed:
    model = onnx.load_model_from_string(path.read_bytes())
    graph = model.graph
    if importer.output_tensors:
        _cut(graph, importer.output_tensors)
    feeds = _feed(graph, dict(importer.with_constants(inputs)))
    names = [name for node in graph.node for name in node.output if name]
    _unsign_weights(graph)
    # The shapes that the file declares may be those of other inputs.
    del graph.output[:], graph.value_info[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return Observed(dict(zip(names, session.run(names, feeds), strict=True)))
    except Exception as error:  # its errors share no other base
        raise refusal("ONNX Runtime", error) from None


def _cut(graph: Any, outputs: Sequence[str]) -> None:
    """The importer's own nodes will not do, as it has put functions' bodies in the place of their calls."""
    nodes = {at: Wires([*node.input, *captured(node)], node.output) for at, node in enumerate(graph.node)}
    names = {name: name for node in graph.node for name in node.output if name}
    kept = Wiring(names, nodes).cut_at([name for name in outputs if name in names]).nodes
    for at in sorted(nodes.keys() - kept.keys(), reverse=True):
        del graph.node[at]


def _unsign_weights(graph: Any) -> None:
    """On x86-64 without VNNI, its sums of u8 times s8 saturate at 16 bits, and those of u8 times u8 do not.

    Adding 128 to the weights and to their zero point changes no real value.
    """
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    make, nodes = onnx.helper.make_node, []
    for position, node in enumerate(graph.node):
        if node.op_type in _PRODUCTS and len(node.input) > _WEIGHTS_ZERO_POINT:
            kinds = [types.get(node.input[at]) for at in (_INPUT_ZERO_POINT, _WEIGHTS_ZERO_POINT)]
            is_mixed = kinds == [onnx.TensorProto.UINT8, onnx.TensorProto.INT8]
            for at in (_WEIGHTS, _WEIGHTS_ZERO_POINT) if is_mixed else ():
                offset, wide, moved, unsigned = (f"acl-gen {position} {at} {step}" for step in range(4))
                nodes += [
                    make(
                        "Constant", [], [offset], value=onnx.numpy_helper.from_array(np.array(128, np.int32))
                    ),
                    make("Cast", [node.input[at]], [wide], to=onnx.TensorProto.INT32),
                    make("Add", [wide, offset], [moved]),
                    make("Cast", [moved], [unsigned], to=onnx.TensorProto.UINT8),
                ]
                node.input[at] = unsigned
    graph.node.extend(nodes)  # it sorts the nodes itself


def _feed(graph: Any, inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs in the file's types, which has booleans. The file gets their shapes."""
    feeds = {}
    for value in graph.input:
        if (array := inputs.get(value.name)) is not None:
            code = value.type.tensor_type.elem_type
            value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, code, array.shape))
            feeds[value.name] = array.astype(onnx.helper.tensor_dtype_to_np_dtype(code))
    return feeds


RUNTIME = Runtime(f"ONNX Runtime {onnxruntime.__version__}", _run, rounds_alike=False)
