"""ONNX files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

from acl_gen import dsl
from acl_gen.dsl.ops.matmul import to_bf16

from ....progress import counted
from ...errors import ModelError, need, printable
from ...graph import GraphTensor, Origin
from ...transformer_kernels import from_bf16
from ..importer import CONTROL_FLOW, Importer
from ..wiring import Wires, Wiring
from . import (
    arithmetic,
    attending,
    block_weights,
    dynamic,
    einsum,
    fused_layers,
    layers,
    pooling,
    quantizing,
    rearranging,
    reducing,
    resizing,
    scattering,
    schemas,
)
from .nodes import STANDARD, FileNode, flattened, standard_opset
from .operation import Converter, Operation, custom
from .tensors import BOOL, FORMATS, TensorStore, element_type, elements_of

CONVERTERS: dict[str, Converter] = {
    name: converter
    for module in (
        arithmetic,
        attending,
        dynamic,
        fused_layers,
        einsum,
        layers,
        quantizing,
        rearranging,
        pooling,
        reducing,
        resizing,
        scattering,
    )
    for name, converter in module.CONVERTERS.items()
}

# ONNX Runtime's own, in the domain com.microsoft.
EXTENSIONS: dict[str, Converter] = {
    name: converter
    for module in (attending, block_weights, dynamic, fused_layers, quantizing)
    for name, converter in module.EXTENSIONS.items()
}
_OLDEST_OPSET = 6
_DOMAINS = {STANDARD: CONVERTERS, schemas.MICROSOFT: EXTENSIONS}
# By the start of a domain.
_OWNERS = {
    "ai.onnx.contrib": "ONNX Runtime's extensions",
    "ai.onnx": "ONNX",
    "com.microsoft": "ONNX Runtime",
    "com.ms.internal": "ONNX Runtime",
    "org.openvinotoolkit": "OpenVINO",
    "org.pytorch": "PyTorch",
    "pkg.onnxscript": "PyTorch's exporter",
    "trt": "TensorRT",
}
_CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")


def parse(content: bytes) -> Any:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except DecodeError:
        model.Clear()
    if not (model.ir_version and model.HasField("graph") and model.opset_import):
        # An ONNX file opens with the field ir_version.
        cause = (
            "the file is cut off or damaged" if content[0] == 8 else "this is no TFLite, Circle or ONNX model"
        )
        raise ModelError(cause)
    return model


def read(importer: Importer, model: Any, path: Path) -> None:
    _Reader(importer, model, path).read()


class _Reader:
    def __init__(self, importer: Importer, model: Any, path: Path) -> None:
        self.importer, self.graph, self.main = importer, importer.graph, model.graph
        self.store = TensorStore(importer, path)
        if opset := standard_opset(model):
            _check_opset(opset)
        stored = (*self.main.initializer, *self.main.sparse_initializer)
        self.initializers = {elements_of(proto).name: proto for proto in stored}
        self.described = {value.name: value for value in (*self.main.value_info, *self.main.output)}
        self.nodes = flattened(
            model, {*self.initializers, *self.described, *(x.name for x in self.main.input)}
        )
        self.values: dict[str, GraphTensor] = {}
        self.unknown: set[str] = set()  # the outputs of refused nodes that the file does not describe
        # A boolean is held as a u8, so only its name tells it from one.
        self.booleans = {
            name for name, proto in self.initializers.items() if elements_of(proto).data_type == BOOL
        }

    def read(self) -> None:
        inputs = [value for value in self.main.input if value.name not in self.initializers]
        shapes = self.importer.input_shapes.of([(str(value.name), _shape(value)) for value in inputs])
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
        nodes = {at: Wires(node.inputs, node.outputs) for at, node in enumerate(self.nodes)}
        names = [*self.values, *self.initializers, *(name for n in nodes.values() for name in n.outputs)]
        outputs = [value.name for value in self.main.output]
        return Wiring({name: str(name) for name in names if name}, nodes, outputs)

    def tensor(self, name: str) -> GraphTensor:
        if name not in self.values:
            need(name in self.initializers, f"nothing before it computes the tensor {printable(str(name))}")
            self.values[name] = self.store.tensor(self.initializers[name])
        return self.values[name]

    def declared(self, name: str) -> dsl.TensorInfo | None:
        value = self.described.get(name)
        with contextlib.suppress(dsl.Error):
            if value and (shape := _shape(value)) is not None and all(isinstance(n, int) for n in shape):
                return dsl.TensorInfo(shape, element_type(value.type.tensor_type.elem_type))  # type: ignore[arg-type]
        return None

    def node(self, position: int, node: FileNode) -> None:
        origin = Origin(node.kind, str(next(iter(node.outputs), node.name))[:200])
        results = self.importer.attempt(position, origin, partial(self.convert, node))
        self.values.update(zip(node.outputs, results or (), strict=False))
        for name in () if results else filter(None, node.outputs):
            # Later nodes are still checked, as far as the file describes this one's outputs.
            if info := self.declared(name):
                self.values[name] = GraphTensor(origin.name, info)
            else:
                self.unknown.add(name)

    def convert(self, node: FileNode) -> Sequence[GraphTensor]:
        need(node.kind not in _CONTROL_FLOW, CONTROL_FLOW)
        converter = _DOMAINS.get(node.domain, {}).get(node.kind)
        if converter is None:
            return self.convert_custom(node)
        if self.unknown.intersection(node.inputs):
            return []
        if node.domain == STANDARD:
            _check_opset(node.opset)
        op, schema = self.operation(node), schemas.schema_of(node.domain, node.kind, node.opset)
        schemas.check(schema, node, op.operands, op.booleans)
        try:
            results = op.run(converter)
        except dsl.ArgumentError as error:
            if any(x and x.dtype == dsl.f64 for x in op.operands):
                raise ModelError(f"{error}; export the model with FLOAT in the place of DOUBLE") from None
            raise
        op.refuse_unread(schema, results)
        self.booleans.update(name for at, name in enumerate(node.outputs) if op.gives_booleans(schema, at))
        return results

    def convert_custom(self, node: FileNode) -> Sequence[GraphTensor]:
        """A kernel of the user's may stand for any operator that has no converter."""
        owner = _owner(node)
        if owner and not self.importer.has_custom(node.kind):
            raise ModelError(
                f"this operator is not supported ({owner}); export the model without it, stop before it "
                "with --output-tensor, or declare a kernel of this name and pass its file as --custom"
            )
        subject = self.importer.custom(node.kind)
        if self.unknown.intersection(node.inputs):
            return []
        described = (self.described[name] for name in node.outputs if name in self.described)
        self.booleans.update(value.name for value in described if value.type.tensor_type.elem_type == BOOL)
        return custom(subject, [self.declared(name) for name in node.outputs], self.operation(node))

    def operation(self, node: FileNode) -> Operation:
        operands = [self.tensor(name) if name else None for name in node.inputs]
        booleans = [bool(name) and name in self.booleans for name in node.inputs]
        return Operation(self.graph, node, operands, booleans, self.store)


def _port_type(value: Any) -> dsl.DType:
    """The caller passes bf16 as its bits."""
    code = value.type.tensor_type.elem_type
    return dsl.u16 if code == onnx.TensorProto.BFLOAT16 else element_type(code)


def _check_opset(opset: int) -> None:
    newest = onnx.defs.onnx_opset_version()
    need(
        _OLDEST_OPSET <= opset <= newest,
        f"it uses opset {opset}; convert it to one from {_OLDEST_OPSET} to {newest}",
    )


def _owner(node: FileNode) -> str | None:
    """Words on who defines the operator, or None if that is the model's author."""
    if node.domain == STANDARD:
        return "it is ONNX's" if schemas.is_standard(node.kind) else "ONNX does not define it"
    for prefix, owner in _OWNERS.items():
        if f"{node.domain}.".startswith(f"{prefix}."):
            return f"it belongs to {owner}, in the domain {printable(str(node.domain))}"
    return None


def _shape(value: Any) -> list[int | str | None] | None:
    kind = value.type.tensor_type
    if not kind.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param) or None
        for dim in kind.shape.dim
    ]
