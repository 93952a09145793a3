"""What all formats share: custom operators, and the list of nodes that are refused."""

from __future__ import annotations

import contextlib
import copy
import itertools
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import Error, Kernel, KernelError, Operator
from acl_gen.dsl.dtypes import Array

from ..errors import MAX_NODES, ModelError, need, printable
from ..graph import Graph, GraphTensor, Origin
from .given_constants import as_constant
from .input_shapes import InputShapes
from .relations import under_relations
from .wiring import Wiring

# What reading a field that is absent, or of the wrong type or length, ends in.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
# Converters check what they rely on, and the mutation tests fail on this. It spares users a traceback.
UNFORESEEN = "acl-gen did not foresee these operands or options"

_MAX_NESTING = 16


class Unsupported(NamedTuple):
    """A node that cannot be compiled."""

    position: int
    kind: str
    name: str
    reason: str

    def __str__(self) -> str:
        return f'node {self.position} ({printable(self.kind)} "{printable(self.name)}"): {self.reason}'


class BodyRefused(ModelError):
    """Nodes inside a loop or a branch cannot be compiled."""

    def __init__(self, nodes: Sequence[Unsupported]) -> None:
        super().__init__("its body cannot be compiled")
        self.nodes = nodes


class Importer:
    def __init__(
        self,
        graph: Graph,
        input_shapes: InputShapes,
        custom: Sequence[Kernel | Operator],
        output_tensors: Sequence[str] = (),
        constants: Mapping[str, Array] | None = None,
    ) -> None:
        self.graph = graph
        self.unsupported: list[Unsupported] = []
        self.data_files: list[Path] = []  # that the model refers to
        self.input_shapes = input_shapes
        self._custom = {_plain(subject.name): subject for subject in custom}
        self.output_tensors = output_tensors
        self._constants = constants or {}
        self._file_inputs: list[tuple[str, Array | None]] = []
        self.wiring = Wiring()
        self._nesting, self._attempts = 0, itertools.count(1)
        # Each node's outputs, by position.
        self.converted: dict[int, tuple[Origin, Sequence[GraphTensor]]] = {}

    def inputs(self, tensors: Sequence[GraphTensor], aliases: Mapping[str, int]) -> list[GraphTensor]:
        """What stands for each input of the file: itself, as an input of the graph, or its given constant."""
        positions = {**aliases, **{tensor.name: at for at, tensor in enumerate(tensors)}}
        for name in self._constants.keys() - positions.keys():
            names = ", ".join(map(printable, positions))
            raise ModelError(f"--constant must name one of the inputs {names}, but names {name!r:.80}")
        fixed = {positions[name]: value for name, value in self._constants.items()}
        self.graph.inputs = [tensor for at, tensor in enumerate(tensors) if at not in fixed]
        results = [
            as_constant(self.graph, each, fixed[at]) if at in fixed else each
            for at, each in enumerate(tensors)
        ]
        self._file_inputs = [(each.name, result.data) for each, result in zip(tensors, results, strict=True)]
        return results

    def with_constants(self, inputs: Sequence[Array]) -> list[tuple[str, Array]]:
        """All inputs of the file with their names, from those that are left."""
        given = iter(inputs)
        return [(name, next(given) if data is None else data) for name, data in self._file_inputs]

    def cut(self, whole: Wiring) -> Wiring:
        """The part of the file to read: all of it, or what leads to the tensors that were asked for."""
        self.wiring = whole.cut_at(self.output_tensors) if self.output_tensors else whole
        return self.wiring

    @contextlib.contextmanager
    def of_body(self) -> Iterator[Importer]:
        """For the nodes inside the one that is being converted, which is refused if any of them is."""
        need(self._nesting < _MAX_NESTING, f"loops and branches may lie at most {_MAX_NESTING} deep")
        inner, origins = copy.copy(self), self.graph.origins
        inner.unsupported, inner.converted, inner._nesting = [], {}, self._nesting + 1
        try:
            yield inner
        finally:
            self.graph.origins = origins
        if inner.unsupported:
            raise BodyRefused(inner.unsupported)

    def has_custom(self, name: str) -> bool:
        return _plain(name) in self._custom

    def custom(self, name: str) -> Kernel | Operator:
        if not self.has_custom(name):
            raise ModelError(
                "a custom operator; declare a kernel of this name, and pass its file as --custom"
            )
        return self._custom[_plain(name)]

    def refusal(self, most: int | None = None) -> str:
        count, listed = len(self.unsupported), [*map(str, self.unsupported[:most])]
        rest = ["acl-gen inspect lists the rest"] if len(listed) < count else []
        return "\n  ".join([f"{count} of its nodes cannot be compiled", *listed, *rest])

    def attempt(
        self, position: int, origin: Origin, convert: Callable[[], Sequence[GraphTensor]]
    ) -> Sequence[GraphTensor] | None:
        """A node's outputs, or None once the reason for refusing it is noted."""
        self.graph.origins = (origin,)
        if self._nesting:
            need(next(self._attempts) <= MAX_NODES, f"its bodies make more than {MAX_NODES} nodes")
        try:
            with np.errstate(all="ignore"):
                results = under_relations(convert, self.graph)
            self.converted[position] = origin, results
            return results
        except KernelError:
            raise
        except BodyRefused as error:
            self.unsupported += [node._replace(position=position) for node in error.nodes]
            return None
        except Error as error:
            reason = str(error)
        except MALFORMED as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}: {error}"
            reason = f"{UNFORESEEN}; if other tools run the model, please report it ({printable(cause)})"
        self.unsupported.append(Unsupported(position, *origin, reason))
        return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
