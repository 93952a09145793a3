"""ONNX files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from onnx.inliner import inline_local_functions

from acl_gen import dsl

from ....runtime.progress import counted
from ...errors import MAX_NODES, ModelError, need, printable
from ...graph import Origin, Tensor
from ..importer import CONTROL_FLOW, Importer
from ..wiring import Wires, Wiring
from . import arithmetic, einsum, layers, quantizing, rearranging, reducing, resizing, schemas
from .operation import Converter, Operation, custom
from .tensors import element_type, stored

CONVERTERS: dict[str, Converter] = {
    name: converter
    for module in (arithmetic, einsum, layers, quantizing, rearranging, reducing, resizing)
    for name, converter in module.CONVERTERS.items()
}

_OLDEST_OPSET = 6
_STANDARD = ("", "ai.onnx")
_CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")


def read(importer: Importer, content: bytes, folder: Path) -> None:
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
    model = _inlined(model) if model.functions else model
    need(len(model.graph.node) <= MAX_NODES, f"a model has at most {MAX_NODES} nodes")
    _Reader(importer, model, folder).read()


def _inlined(model: Any) -> Any:
    """The model with the calls of its own functions replaced by their bodies."""
    bodies = {(function.domain, function.name): function.node for function in model.functions}
    nodes, count = list(model.graph.node), 0
    while nodes:
        node, count = nodes.pop(), count + 1
        need(count <= MAX_NODES, f"its functions call themselves, or make more than {MAX_NODES} nodes")
        nodes += bodies.get((node.domain, node.op_type), ())
    try:
        return inline_local_functions(model)
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its functions are damaged: {printable(str(error))}") from None


class _Reader:
    def __init__(self, importer: Importer, model: Any, folder: Path) -> None:
        self.importer, self.graph, self.main, self.folder = importer, importer.graph, model.graph, folder
        self.opset = max((each.version for each in model.opset_import if each.domain in _STANDARD), default=0)
        newest = onnx.defs.onnx_opset_version()
        known = _OLDEST_OPSET <= self.opset <= newest or not self.opset
        need(known, f"it uses opset {self.opset}; convert it to one from {_OLDEST_OPSET} to {newest}")
        self.initializers = {tensor.name: tensor for tensor in self.main.initializer}
        self.described = {value.name: value for value in (*self.main.value_info, *self.main.output)}
        self.values: dict[str, Tensor] = {}
        self.unknown: set[str] = set()  # the outputs of refused nodes that the file does not describe

    def read(self) -> None:
        inputs = [value for value in self.main.input if value.name not in self.initializers]
        shapes = self.importer.shapes_of([(str(value.name), _shape(value)) for value in inputs])
        for value, shape in zip(inputs, shapes, strict=True):
            info = dsl.TensorInfo(shape, element_type(value.type.tensor_type.elem_type))
            self.values[value.name] = Tensor(str(value.name), info)
            self.graph.inputs.append(self.values[value.name])
        wiring = self.importer.cut(self.wiring())
        for position in counted("reading nodes", wiring.nodes):
            self.node(position, self.main.node[position])
        if not self.importer.unsupported:
            self.graph.outputs = [self.tensor(name) for name in wiring.outputs]
            self.graph.output_names = [str(name) for name in wiring.outputs]
            quantizing.describe_ports(self.graph)

    def wiring(self) -> Wiring:
        nodes = {at: Wires(list(node.input), list(node.output)) for at, node in enumerate(self.main.node)}
        names = [*self.values, *self.initializers, *(name for n in nodes.values() for name in n.outputs)]
        outputs = [value.name for value in self.main.output]
        return Wiring({name: str(name) for name in names if name}, nodes, outputs)

    def tensor(self, name: str) -> Tensor:
        if name not in self.values:
            need(name in self.initializers, f"nothing before it computes the tensor {printable(str(name))}")
            proto = self.initializers[name]
            self.values[name] = stored(proto, self.importer, self.folder)
        return self.values[name]

    def declared(self, name: str) -> dsl.TensorInfo | None:
        value = self.described.get(name)
        with contextlib.suppress(dsl.Error):
            if value and (shape := _shape(value)) is not None and None not in shape:
                return dsl.TensorInfo(shape, element_type(value.type.tensor_type.elem_type))  # type: ignore[arg-type]
        return None

    def node(self, position: int, node: Any) -> None:
        kind = str(node.op_type)

        def convert() -> Sequence[Tensor]:
            need(kind not in _CONTROL_FLOW, CONTROL_FLOW)
            converter = CONVERTERS.get(kind)
            if node.domain == "com.microsoft" and kind in quantizing.EXTENSIONS:
                schemas.check_extension(node)
                converter = quantizing.EXTENSIONS[kind]
            elif node.domain not in _STANDARD:
                converter = partial(custom, self.importer.custom(kind), [*map(self.declared, node.output)])
            if converter is None:
                raise ModelError("this operator is not supported")
            if self.unknown.intersection(node.input):
                return []
            operands = [self.tensor(name) if name else None for name in node.input]
            if node.domain in _STANDARD:
                schemas.check_standard(node, operands, self.opset)
            return Operation(self.importer, node, operands, self.opset, self.folder).run(converter)

        origin = Origin(kind, str(next(iter(node.output), node.name))[:200])
        results = self.importer.attempt(position, origin, convert)
        self.values.update(zip(node.output, results or (), strict=False))
        for name in () if results else filter(None, node.output):
            # Later nodes are still checked, as far as the file describes this one's outputs.
            if info := self.declared(name):
                self.values[name] = Tensor(origin.name, info)
            else:
                self.unknown.add(name)


def _shape(value: Any) -> list[int | None] | None:
    kind = value.type.tensor_type
    if not kind.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in kind.shape.dim
    ]
