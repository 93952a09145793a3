"""An ONNX file comes in, and a `Graph` goes out. Each module converts one family of ONNX's operators."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

from acl_gen import dsl
from acl_gen.dsl.ops.matmul import to_bf16

from ....progress import counted
from ...errors import ModelError
from ...graph import GraphTensor, Origin
from ...transformer_kernels import from_bf16
from ..importer import Importer
from ..wiring import Wires, Wiring
from . import arithmetic, quantizing
from .converters import CONVERTERS, EXTENSIONS
from .nodes import standard_opset
from .scope import OnnxScope, check_opset, declared_shape
from .tensors import BOOL, FORMATS, TensorStore, element_type

_IR_VERSION_TAG = 8
__all__ = ["CONVERTERS", "EXTENSIONS", "parse", "read"]


def parse(content: bytes) -> Any:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except DecodeError:
        model.Clear()
    if not (model.ir_version and model.HasField("graph") and model.opset_import):
        # An ONNX file opens with the field ir_version.
        cause = (
            "the file is cut off or damaged"
            if content[0] == _IR_VERSION_TAG
            else "this is no TFLite, Circle or ONNX model"
        )
        raise ModelError(cause)
    return model


def read(importer: Importer, model: Any, path: Path) -> None:
    if opset := standard_opset(model):
        check_opset(opset)
    _Reader(importer, model, TensorStore(importer, path), model.graph, opset).read()


class _Reader(OnnxScope):
    """Of the model's own graph."""

    def read(self) -> None:
        inputs = [value for value in self.proto.input if value.name not in self.initializers]
        shapes = self.importer.input_shapes.of([(str(value.name), declared_shape(value)) for value in inputs])
        tensors = [
            GraphTensor(str(value.name), dsl.TensorInfo(shape, _port_type(value)))
            for value, shape in zip(inputs, shapes, strict=True)
        ]
        for value, tensor in zip(inputs, self.importer.inputs(tensors, {}), strict=True):
            self.add_input(value, tensor)
        wiring = self.importer.cut(self.wiring())
        for position in counted("reading nodes", wiring.nodes):
            self.node(position, self.nodes[position])
        if not self.importer.unsupported:
            self.graph.outputs = [self.output(name) for name in wiring.outputs]
            self.graph.output_names = [str(name) for name in wiring.outputs]
            quantizing.describe_ports(self.graph)

    def add_input(self, value: Any, tensor: GraphTensor) -> None:
        if value.type.tensor_type.elem_type == BOOL:  # a caller may pass any byte but 0 for true
            self.booleans.add(value.name)
            self.graph.origins = (Origin("Cast", tensor.name),)
            tensor = arithmetic.as_booleans(self.graph, tensor)
        if value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
            self.graph.origins = (Origin("Cast", tensor.name),)
            tensor = self.graph.apply(from_bf16, tensor)
        tensor.format = FORMATS.get(value.type.tensor_type.elem_type)
        self.values[value.name] = tensor

    def output(self, name: str) -> GraphTensor:
        value = self.described.get(name)
        if not value or value.type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16:
            return self.tensor(name)
        self.graph.origins = (Origin("Cast", str(name)),)
        return self.graph.apply(to_bf16, self.tensor(name))

    def wiring(self) -> Wiring:
        nodes = {at: Wires(node.reads, node.outputs) for at, node in enumerate(self.nodes)}
        names = [*self.values, *self.initializers, *(name for n in nodes.values() for name in n.outputs)]
        outputs = [value.name for value in self.proto.output]
        return Wiring({name: str(name) for name in names if name}, nodes, outputs)


def _port_type(value: Any) -> dsl.DType:
    """The caller passes bf16 as its bits."""
    code = value.type.tensor_type.elem_type
    return dsl.u16 if code == onnx.TensorProto.BFLOAT16 else element_type(code)
