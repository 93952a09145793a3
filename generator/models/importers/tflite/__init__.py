"""A TFLite or Circle file comes in, and a `Graph` goes out. Each module converts one family of operators."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....progress import counted
from ...errors import need
from ...graph import GraphTensor, Signature
from ..importer import Importer
from ..variables import Variables
from ..wiring import Wires, Wiring
from . import schema, signals
from .converters import BY_NAME, CONVERTERS
from .schema import entries, text
from .subgraph import Subgraph
from .tensors import COMPLEX, RESOURCE

__all__ = ["BY_NAME", "CONVERTERS", "parse", "read"]


def parse(content: bytes) -> schema.Contents:
    return schema.unpacked(content)


def read(importer: Importer, contents: schema.Contents, path: Path) -> None:
    _TfliteReader(importer, contents, Variables(importer.graph)).read()


class _TfliteReader(Subgraph):
    """Of the first graph, which is the model."""

    def read(self) -> None:
        inputs = entries(self.main.inputs)
        input_names, output_names = self.signature_names("inputs"), self.signature_names("outputs")
        declared = [(self.tensors.name(index), self.tensors.input_shape(index)) for index in inputs]
        shapes = self.importer.input_shapes.of(declared, _positions(input_names, inputs))
        tensors = [self.placeholder(index, shape) for index, shape in zip(inputs, shapes, strict=True)]
        kinds = {self.declarations[index].kind for index in inputs}
        need(
            not kinds & {COMPLEX, RESOURCE},
            "an input is complex or a resource; export the model with real tensors there",
        )
        self.values.update(
            zip(inputs, self.importer.inputs(tensors, _positions(input_names, inputs)), strict=True)
        )
        inputs = [index for index in inputs if self.values[index] in self.graph.inputs]
        wiring = self.importer.cut(self.wiring(output_names))
        for position in counted("reading nodes", wiring.nodes):
            self.node(position, self.main.operators[position])
        if not self.importer.unsupported:
            self.graph.outputs = [*map(self.output, wiring.outputs)]
            self.variables.finish()
            self.graph.output_names = [self.tensors.name(index) for index in wiring.outputs]
            self.graph.signature = Signature(
                _positions(input_names, inputs), _positions(output_names, wiring.outputs)
            )

    def output(self, index: int) -> GraphTensor:
        tensor = self.tensor(index)
        return signals.as_pairs(self.graph, tensor) if self.tensors.kind(index) == COMPLEX else tensor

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
        handles = [index for index in names if self.tensors.kind(index) == RESOURCE]

        def wires(operator: Any) -> Wires:
            inputs, outputs = entries(operator.inputs), entries(operator.outputs)
            return Wires(inputs, outputs, () if outputs else inputs[:1] or handles)

        nodes = map(wires, self.main.operators or ())
        return Wiring(names, dict(enumerate(nodes)), entries(self.main.outputs), output_names)


def _positions(names: dict[str, int], tensors: Sequence[int]) -> dict[str, int]:
    positions = {index: at for at, index in enumerate(tensors)}
    return {name: positions[index] for name, index in names.items() if index in positions}
