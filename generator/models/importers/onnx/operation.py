"""One node of an ONNX file, as its converter sees it.

It notes which attributes and operands the converter reads. One that is left unread, and is not at its
default, might change the result, so the node is refused.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Sequence
from typing import Any

import onnx

from acl_gen.dsl import Kernel, Operator, TensorInfo, f16, f32

from ...errors import ModelError, need, printable
from ...graph import Graph, GraphTensor
from .. import movement
from ..operands import Operands
from .formals import NodeSchema
from .nodes import FileNode
from .schemas import is_boolean_output
from .tensors import TensorStore

Converter = Callable[["Operation"], GraphTensor | Sequence[GraphTensor]]

# It takes a graph of the file, its inputs, and which of them are booleans. It gives the same of the outputs.
BodyRunner = Callable[[Any, Sequence[GraphTensor], Sequence[bool]], tuple[list[GraphTensor], list[bool]]]
FOR_INFERENCE = "export the model in evaluation mode"

_PRIVATE_PREFIX = "__"  # ONNX leaves such attributes to tools, and gives them no meaning


class Operation(Operands):
    def __init__(
        self,
        graph: Graph,
        node: FileNode,
        operands: list[GraphTensor | None],
        booleans: Sequence[bool],
        store: TensorStore,
        run_body: BodyRunner,
    ) -> None:
        super().__init__(graph, operands)
        self.node, self.opset, self.booleans, self._store = node, node.opset, booleans, store
        self.output_count = max((at + 1 for at, name in enumerate(node.outputs) if name), default=0)
        self.makes_booleans = False  # set by a converter whose result's type does not follow from the schema
        self.run_body, self.result_booleans = run_body, list[bool]()  # the same, for the results of a body
        self._read_attributes: set[str] = set()
        self._read_operands: set[int] = set()

    def optional(self, position: int) -> GraphTensor | None:
        self._read_operands.add(position)
        return super().optional(position)

    def attribute(self, name: str, default: Any = None) -> Any:
        self._read_attributes.add(name)
        if name not in self.node.attributes:
            return default
        value = onnx.helper.get_attribute_value(self.node.attributes[name])
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return self._store.tensor(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change this node's result. The caller says why."""
        self._read_attributes.update(names)

    def choice(self, name: str, known: Collection[Any], default: Any) -> Any:
        value, listed = self.attribute(name, default), ", ".join(map(str, known))
        need(value in known, f"its {name} {printable(str(value))} is not supported; use one of {listed}")
        return value

    def setting(self, name: str, position: int, default: Any = None, count: int | None = None) -> Any:
        """A list of numbers that is an attribute in old opsets and an operand in new ones."""
        if self.optional(position):
            value = movement.numbers(self[position], name)
        else:
            value = self.attribute(name, default)
        numbers = [value] if isinstance(value, int | float) else value
        return numbers if count is None else movement.counted(numbers or (), count, name)

    def per_axis(self, name: str, count: int, default: int) -> tuple[int, ...]:
        return tuple(movement.counted(self.attribute(name, [default] * count), count, name))

    def axis(self, default: int) -> int:
        return movement.axis_of(self.attribute("axis", default), self[0].rank)

    def on(self, operands: list[GraphTensor | None]) -> Operation:
        """The same attributes with other operands, for another operator's converter."""
        other = copy.copy(self)
        other.operands, other.booleans, other._read_operands = operands, [False] * len(operands), set()
        return other

    def run(self, converter: Converter) -> list[GraphTensor]:
        made = converter(self)
        return [made] if isinstance(made, GraphTensor) else list(made)

    def gives_booleans(self, schema: NodeSchema, position: int) -> bool:
        if self.result_booleans:
            return any(self.result_booleans[position : position + 1])
        return self.makes_booleans or is_boolean_output(schema, position, self.booleans)

    def unread_attributes(self) -> list[str]:
        unread = (name for name in self.node.attributes if name not in self._read_attributes)
        return [name for name in unread if not str(name).startswith(_PRIVATE_PREFIX)]

    def refuse_unread(self, schema: NodeSchema, results: Sequence[GraphTensor]) -> None:
        advice = "export the model without it"
        for name in self.unread_attributes():
            value, formal = (
                onnx.helper.get_attribute_value(self.node.attributes[name]),
                schema.attributes.get(name),
            )
            need(formal, f"{self.node.kind} has no attribute {printable(str(name))}; {advice}")
            need(formal and value == formal.default, f"its attribute {name} is not supported here; {advice}")
        for at, operand in enumerate(self.operands):
            if operand and at not in self._read_operands:
                name = given.name if (given := schema.input(at)) else str(at)
                raise ModelError(f"its operand {name} is not supported here; {advice}")
        for at in range(len(results), self.output_count):
            if self.node.outputs[at]:
                name = given.name if (given := schema.output(at)) else str(at)
                raise ModelError(f"its output {name} is not supported; {advice}")


def widened(graph: Graph, x: GraphTensor) -> GraphTensor:
    return movement.cast(graph, x, f32) if x.dtype == f16 else x


def in_f32(converter: Converter, op: Operation) -> list[GraphTensor]:
    """For a formula of several steps, whose squares and sums would overflow or round away in f16."""
    dtype = op[0].dtype
    op.operands = [x and widened(op.graph, x) for x in op.operands]
    result, *statistics = op.run(converter)
    return [movement.cast(op.graph, result, f16) if dtype == f16 else result, *statistics]


def custom(subject: Kernel | Operator, declared: list[TensorInfo | None], op: Operation) -> list[GraphTensor]:
    """Attributes go to the parameters of the same name."""
    arguments = {name: op.attribute(name) for name in op.node.attributes if name in subject.parameters}
    for name in op.unread_attributes():
        raise ModelError(
            f"its attribute {printable(str(name))} would be lost; "
            f"give {subject.name} a parameter of that name"
        )
    results = op.graph.add(subject, op.operands, arguments, declared)
    need(
        len(results) >= op.output_count,
        f"it has {op.output_count} outputs, but {subject.name} has {len(results)}",
    )
    return results
