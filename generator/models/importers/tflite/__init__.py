"""TFLite and Circle files."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from acl_gen import dsl

from ....progress import counted
from ...errors import ModelError, need
from ...graph import GraphTensor, Origin, Signature
from ..importer import CONTROL_FLOW, Importer
from ..wiring import Wires, Wiring
from . import arithmetic, layers, rearranging, runtimes, schema, supplied
from .operation import Converter, TfliteOperation
from .schema import entries, entry, text
from .tensors import Declaration, Tensors

CONVERTERS: dict[str, Converter] = arithmetic.CONVERTERS | layers.CONVERTERS | rearranging.CONVERTERS

_CONTROL_FLOW = ("IF", "WHILE", "CALL", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_CASE")


def parse(content: bytes) -> schema.Contents:
    return schema.unpacked(content)


def read(importer: Importer, contents: schema.Contents, path: Path) -> None:
    _TfliteReader(importer, contents).read()


class _TfliteReader:
    def __init__(self, importer: Importer, contents: schema.Contents) -> None:
        self.importer, self.graph, self.contents = importer, importer.graph, contents
        self.main, self.tensors = contents.main, Tensors(contents)
        self.values: dict[int, GraphTensor] = {}
        self.declarations: dict[int, Declaration] = {}  # of the values
        self.unknown: set[int] = set()  # the outputs of refused nodes that the file does not describe

    def read(self) -> None:
        inputs = entries(self.main.inputs)
        input_names, output_names = self.signature_names("inputs"), self.signature_names("outputs")
        declared = [(self.tensors.name(index), self.tensors.input_shape(index)) for index in inputs]
        shapes = self.importer.input_shapes.of(declared, _positions(input_names, inputs))
        tensors = [self.placeholder(index, shape) for index, shape in zip(inputs, shapes, strict=True)]
        self.values.update(
            zip(inputs, self.importer.inputs(tensors, _positions(input_names, inputs)), strict=True)
        )
        inputs = [index for index in inputs if self.values[index] in self.graph.inputs]
        wiring = self.importer.cut(self.wiring(output_names))
        for position in counted("reading nodes", wiring.nodes):
            self.node(position, self.main.operators[position])
        if not self.importer.unsupported:
            self.graph.outputs = [self.tensor(index) for index in wiring.outputs]
            self.graph.output_names = [self.tensors.name(index) for index in wiring.outputs]
            self.graph.signature = Signature(
                _positions(input_names, inputs), _positions(output_names, wiring.outputs)
            )

    def signature_names(self, side: str) -> dict[str, int]:
        """The tensor that each name of a signature stands for. Of two signatures, the first keeps a name."""
        found: dict[str, int] = {}
        for signature in self.contents.signatures:
            for pair in getattr(signature, side) or ():
                if pair.name:
                    found.setdefault(text(pair.name), pair.tensorIndex)
        return found

    def wiring(self, output_names: dict[str, int]) -> Wiring:
        names = {index: self.tensors.name(index) for index in range(len(self.main.tensors or ()))}
        nodes = [Wires(entries(each.inputs), entries(each.outputs)) for each in self.main.operators or ()]
        return Wiring(names, dict(enumerate(nodes)), entries(self.main.outputs), output_names)

    def placeholder(self, index: int, shape: tuple[int, ...] | None = None) -> GraphTensor:
        """A tensor that no node of the graph gives."""
        declaration = self.declarations[index] = self.tensors.computed(index, shape)
        self.values[index] = GraphTensor(declaration.name, declaration.info)
        return self.values[index]

    def tensor(self, index: int) -> GraphTensor:
        if index not in self.values:
            self.declarations[index], tensor = self.tensors.constant(index)
            assert tensor.data is not None
            self.graph.folding.allow_for(tensor.data)
            self.values[index] = tensor
        return self.values[index]

    def converter(self, kind: str, is_builtin: bool) -> Converter:
        if is_builtin:
            need(kind not in _CONTROL_FLOW, CONTROL_FLOW)
            if kind in CONVERTERS:
                return CONVERTERS[kind]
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
            need(outputs, "it has no output")
            if self.unknown.intersection(inputs):
                return []
            operands = [None if index == -1 else self.tensor(index) for index in inputs]
            given = [self.declarations.get(index) for index in inputs]
            wanted = [self.tensors.computed(index) for index in outputs]
            results = TfliteOperation(
                self.graph, self.contents, builtin, operator, operands, given, wanted
            ).run(converter)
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


def _positions(names: dict[str, int], tensors: Sequence[int]) -> dict[str, int]:
    positions = {index: at for at, index in enumerate(tensors)}
    return {name: positions[index] for name, index in names.items() if index in positions}
