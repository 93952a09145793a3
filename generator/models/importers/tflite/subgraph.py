"""Converts the nodes of a graph, and knows its tensors by their indices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from acl_gen import dsl

from ...errors import ModelError, need
from ...graph import GraphTensor, Origin
from ..importer import Importer
from ..variables import Variables
from . import branching, runtimes, schema, signals, supplied
from .converters import BY_NAME, CONVERTERS
from .operation import Converter, TfliteOperation
from .schema import entries, entry, text
from .tensors import COMPLEX, Declaration, Tensors


class Subgraph:
    def __init__(self, importer: Importer, contents: schema.Contents, variables: Variables | None) -> None:
        self.importer, self.graph, self.contents = importer, importer.graph, contents
        self.main, self.tensors, self._variables = contents.main, Tensors(contents), variables
        self.values: dict[int, GraphTensor] = {}
        self.declarations: dict[int, Declaration] = {}  # of the values
        self.unknown: set[int] = set()  # the outputs of refused nodes that the file does not describe

    @property
    def variables(self) -> Variables:
        if self._variables is None:
            raise ModelError(
                "variables inside a loop or a branch are not supported; read and assign them outside it"
            )
        return self._variables

    def run_body(
        self, index: int, inputs: Sequence[GraphTensor], variables: Variables | None = None
    ) -> list[GraphTensor]:
        """Adds the nodes of another graph of the file."""
        with self.importer.of_body() as importer:
            body = Subgraph(importer, self.contents.of_subgraph(index), variables)
            indices = entries(body.main.inputs)
            need(
                len(indices) == len(inputs),
                f"its body takes {len(indices)} inputs, but would get {len(inputs)}",
            )
            for own, tensor in zip(indices, inputs, strict=True):
                body.declarations[own], body.values[own] = body.tensors.computed(own), tensor
            for position, operator in enumerate(body.main.operators or ()):
                body.node(position, operator)
        return [*map(body.tensor, entries(body.main.outputs))]

    def update(self, index: int, value: GraphTensor) -> None:
        """Of a tensor that is a variable."""
        self.values[index] = self.graph.reshape(value, self.values[index].shape)
        self.variables.write(index, self.values[index])

    def placeholder(self, index: int, shape: tuple[int, ...] | None = None) -> GraphTensor:
        """A tensor that no node of the graph gives."""
        declaration = self.declarations[index] = self.tensors.computed(index, shape)
        self.values[index] = GraphTensor(declaration.name, declaration.info)
        return self.values[index]

    def tensor(self, index: int) -> GraphTensor:
        if index not in self.values and self.tensors.is_variable(index):
            declaration = self.declarations[index] = self.tensors.computed(index)
            self.values[index] = self.variables.read(index, declaration.name, declaration.info)
        if index not in self.values:
            self.declarations[index], tensor = self.tensors.constant(index)
            assert tensor.data is not None
            self.graph.folding.allow_for(tensor.data)
            self.values[index] = tensor
        return self.values[index]

    def converter(self, kind: str, is_builtin: bool) -> Converter:
        if is_builtin and kind in CONVERTERS:
            return CONVERTERS[kind]
        if kind in BY_NAME and not self.importer.has_custom(kind):
            return BY_NAME[kind]
        refusal = runtimes.builtin_refusal(kind) if is_builtin else runtimes.runtime_refusal(kind)
        if refusal and not self.importer.has_custom(kind):
            raise ModelError(refusal)
        return partial(supplied.builtin if is_builtin else supplied.custom, self.importer.custom(kind))

    def node(self, position: int, operator: Any) -> None:
        code = entry(self.contents.codes, operator.opcodeIndex, "operator code")
        number = code.builtinCode or code.deprecatedBuiltinCode
        builtin = schema.OPERATORS.get(number, f"operator {number}")
        kind = text(code.customCode) if builtin == "CUSTOM" else builtin
        inputs, outputs = entries(operator.inputs), entries(operator.outputs)

        def convert() -> list[GraphTensor]:
            converter = self.converter(kind, builtin != "CUSTOM")
            need(outputs or kind in branching.WITHOUT_OUTPUTS, "it has no output")
            if self.unknown.intersection(inputs):
                return []
            operands = [None if index == -1 else self.tensor(index) for index in inputs]
            given = [self.declarations.get(index) for index in inputs]
            wanted = [self.tensors.computed(index) for index in outputs]
            if any(each and each.kind == COMPLEX for each in (*given, *wanted)):
                need(
                    kind in signals.CONVERTERS or kind in signals.MOVEMENTS,
                    "complex numbers are not supported here; export the model with their parts as real "
                    "tensors",
                )
            results = TfliteOperation(self, builtin, operator, operands, given, wanted).run(converter)
            self.declarations.update(zip(outputs, wanted, strict=True))
            return results

        origin = Origin(kind, self.tensors.name(outputs[0]) if outputs else "")
        results = self.importer.attempt(position, origin, convert)
        self.values.update(zip(outputs, results or (), strict=False))
        for index in () if results else outputs:
            # Later nodes are still checked, against what the file says of this one's outputs.
            try:
                self.placeholder(index)
            except dsl.Error:
                self.unknown.add(index)
