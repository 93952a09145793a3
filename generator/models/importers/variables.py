"""Tensors that a model keeps for itself from one run to the next."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from ..errors import need, printable
from ..graph import Graph, GraphTensor, constant


class Variables:
    """Each has a key that its format chooses. Those that a run reads before it writes them become state."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.initial: dict[Hashable, GraphTensor] = {}  # constants; without one it starts at the real value 0
        self.current: dict[Hashable, GraphTensor] = {}
        self._found: dict[Hashable, GraphTensor] = {}  # as the run before left them
        self._has_run: GraphTensor | None = None

    def read(self, key: Hashable, name: str, info: dsl.TensorInfo) -> GraphTensor:
        """`info` counts only where nothing has been written to it."""
        if key not in self.current:
            zeros = np.full(info.shape, info.quantization.zero_point if info.quantization else 0)
            first = self.initial.get(key) or constant(zeros, info.dtype, info.quantization)
            self._found[key] = GraphTensor(name, first.info)
            self.current[key] = self._or_first(self._found[key], first)
        return self.current[key]

    def _or_first(self, found: GraphTensor, first: GraphTensor) -> GraphTensor:
        """A state starts as zeros, so a flag in it says when another value must stand in."""
        assert first.data is not None
        if not any(first.data.tobytes()):
            return found
        self._has_run = self._has_run or GraphTensor("has run", dsl.TensorInfo((), dsl.u8))
        return self._graph.apply(ops.select, self._has_run, found, first)

    def write(self, key: Hashable, value: GraphTensor) -> None:
        if found := self._found.get(key):
            need(
                value.info.size == found.info.size
                and value.dtype == found.dtype
                and not sizes.is_variable(value.shape),
                f"the variable {printable(found.name)} is {found.dtype}{list(found.shape)}, "
                f"and cannot become {value.dtype}{list(value.shape)}; export it with one shape",
            )
            value = self._graph.view(value, found.info)
        self.current[key] = value

    def finish(self) -> None:
        flags = [(self._has_run, constant(1, dsl.u8))] if self._has_run else []
        self._graph.variables = [*((old, self.current[key]) for key, old in self._found.items()), *flags]
