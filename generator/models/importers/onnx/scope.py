"""Converts the nodes of a graph, and knows its tensors by their names."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import onnx

from acl_gen import dsl

from ...errors import ModelError, need, printable
from ...graph import GraphTensor, Origin
from ..importer import Importer
from . import (
    schemas,
)
from .converters import CONVERTERS, EXTENSIONS
from .nodes import STANDARD, FileNode, flattened
from .operation import Operation, custom
from .tensors import BOOL, TensorStore, element_type, elements_of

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


class OnnxScope:
    """One graph of the file: the model's own, or the body of a loop or a branch."""

    def __init__(self, importer: Importer, model: Any, store: TensorStore, proto: Any, opset: int) -> None:
        self.importer, self.graph, self.model, self.store, self.proto = (
            importer,
            importer.graph,
            model,
            store,
            proto,
        )
        stored = (*proto.initializer, *proto.sparse_initializer)
        self.initializers = {elements_of(each).name: each for each in stored}
        self.described = {value.name: value for value in (*proto.value_info, *proto.output)}
        self.nodes = flattened(
            model, proto, opset, {*self.initializers, *self.described, *(x.name for x in proto.input)}
        )
        self.values: dict[str, GraphTensor] = {}
        self.unknown: set[str] = set()  # the outputs of refused nodes that the file does not describe
        # A boolean is held as a u8, so only its name tells it from one.
        self.booleans = {
            name for name, each in self.initializers.items() if elements_of(each).data_type == BOOL
        }

    def tensor(self, name: str) -> GraphTensor:
        if name not in self.values:
            need(name in self.initializers, f"nothing before it computes the tensor {printable(str(name))}")
            self.values[name] = self.store.tensor(self.initializers[name])
        return self.values[name]

    def declared(self, name: str) -> dsl.TensorInfo | None:
        value = self.described.get(name)
        with contextlib.suppress(dsl.Error):
            if (
                value
                and (shape := declared_shape(value)) is not None
                and all(isinstance(n, int) for n in shape)
            ):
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
        converter = _DOMAINS.get(node.domain, {}).get(node.kind)
        if converter is None:
            return self.convert_custom(node)
        if self.unknown.intersection(node.reads):
            return []
        if node.domain == STANDARD:
            check_opset(node.opset)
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
        if self.unknown.intersection(node.reads):
            return []
        described = (self.described[name] for name in node.outputs if name in self.described)
        self.booleans.update(value.name for value in described if value.type.tensor_type.elem_type == BOOL)
        return custom(subject, [self.declared(name) for name in node.outputs], self.operation(node))

    def operation(self, node: FileNode) -> Operation:
        operands = [self.tensor(name) if name else None for name in node.inputs]
        booleans = [bool(name) and name in self.booleans for name in node.inputs]
        return Operation(self.graph, node, operands, booleans, self.store, partial(self.run_body, node))

    def run_body(
        self, node: FileNode, proto: Any, inputs: Sequence[GraphTensor], booleans: Sequence[bool]
    ) -> tuple[list[GraphTensor], list[bool]]:
        """Adds the nodes of a graph that lies inside `node`."""
        with self.importer.of_body() as importer:
            body = OnnxScope(importer, self.model, self.store, proto, node.opset)
            names = [value.name for value in proto.input if value.name not in body.initializers]
            need(
                len(names) == len(inputs), f"its body takes {len(names)} inputs, but would get {len(inputs)}"
            )
            outer = {
                inner: name
                for inner, name in node.captures.items()
                if name and inner not in {*names, *body.initializers}
            }
            body.values = {inner: self.tensor(name) for inner, name in outer.items()} | dict(
                zip(names, inputs, strict=True)
            )
            body.booleans.update(inner for inner, name in outer.items() if name in self.booleans)
            body.booleans.update(compress(names, booleans))
            for position, inner_node in enumerate(body.nodes):
                body.node(position, inner_node)
        outputs = [value.name for value in proto.output]
        return [*map(body.tensor, outputs)], [name in body.booleans for name in outputs]


def check_opset(opset: int) -> None:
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


def declared_shape(value: Any) -> list[int | str | None] | None:
    kind = value.type.tensor_type
    if not kind.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param) or None
        for dim in kind.shape.dim
    ]
