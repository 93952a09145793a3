"""Which outputs of a model are inputs of its next run, and the memory in which Python keeps them."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, sizes

from ..program.layers import Program
from ..program.sizing import SizeValues
from ..program.state import COUNTER_BYTES
from ..runtime.tensor import aligned_bytes
from .errors import need, printable
from .graph import Graph


class ModelState:
    """What a model keeps between runs. Make one with `model.new_state()`, and pass it as `state=`."""

    def __init__(self, program: Program) -> None:
        self._program, self.memory = program, aligned_bytes(program.state_bytes)
        self.reset()

    def reset(self) -> None:
        """Back to zeros, to caches that are empty, and to the initial values of the model's own variables."""
        self.memory[:] = 0

    def copy(self) -> ModelState:
        other = copy.copy(self)
        other.memory = aligned_bytes(self.memory.size)
        other.memory[:] = self.memory
        return other

    @property
    def sizes(self) -> dict[str, int]:
        """By name, the sizes that it keeps, such as the length of a cache."""
        return {
            dim.name: count for dim, count in zip(self._program.counters, self._counts.tolist(), strict=True)
        }

    @property
    def _counts(self) -> Any:
        return self.memory[: COUNTER_BYTES * len(self._program.counters)].view(np.int64)


def kept_sizes(state: ModelState, program: Program) -> dict[str, int]:
    """By symbol."""
    if state._program is not program:
        raise ArgumentError("this state is another model's; make one with model.new_state()")
    return {dim.symbol: state.sizes[dim.name] for dim in program.counters}


def advance(state: ModelState, values: SizeValues) -> None:
    """After a run at these sizes."""
    state._counts[:] = [sizes.at(after, values) for after in state._program.counters.values()]


def variables_as_states(graph: Graph) -> Graph:
    """Each becomes an input and an output, which are paired."""
    old, new = ([pair[side] for pair in graph.variables] for side in range(2))
    pairs = [(len(graph.outputs) + at, len(graph.inputs) + at) for at in range(len(old))]
    return replace(
        graph,
        inputs=graph.inputs + old,
        outputs=graph.outputs + new,
        output_names=graph.output_names + [tensor.name for tensor in old],
        states=[*graph.states, *pairs],
        variables=(),
    )


def state_pairs(graph: Graph, state: Any) -> list[tuple[int, int]]:
    """The positions of each output and its input, from a mapping or from texts like "OUTPUT=INPUT"."""
    outputs = {name: at for at, name in enumerate(graph.output_names)}
    inputs = {tensor.name: at for at, tensor in enumerate(graph.inputs)}
    outputs, inputs = {**graph.signature.outputs, **outputs}, {**graph.signature.inputs, **inputs}
    pairs = [pair for names in _settings(state) for pair in _matched(*names, outputs, inputs)]
    for side, ports in enumerate((graph.output_names, [tensor.name for tensor in graph.inputs])):
        positions = [pair[side] for pair in dict.fromkeys(pairs)]
        for at in positions:
            need(positions.count(at) == 1, f"--state pairs {printable(ports[at])} twice; name it once")
    return [*dict.fromkeys(pairs)]


def _settings(state: Any) -> list[tuple[str, str]]:
    if isinstance(state, Mapping):
        return [(str(output), str(into)) for output, into in state.items()]
    settings = []
    for each in state if isinstance(state, list | tuple) else [state]:
        names: Sequence[Any] = each.split("=") if isinstance(each, str) else each
        if not isinstance(names, list | tuple) or len(names) != 2:
            raise ArgumentError(f"a state is OUTPUT=INPUT, as in 'present.*=past.*', got {each!r:.80}")
        settings.append((str(names[0]).strip(), str(names[1]).strip()))
    return settings


def _matched(
    output: str, into: str, outputs: Mapping[str, int], inputs: Mapping[str, int]
) -> list[tuple[int, int]]:
    need(output.count("*") == into.count("*") <= 1, "--state takes one * on each side, or none")
    pattern = re.compile("(.*)".join(map(re.escape, output.split("*"))), re.DOTALL)
    pairs = []
    for name, position in outputs.items():
        if found := pattern.fullmatch(name):
            partner = into.replace("*", found[1]) if found.groups() else into
            need(partner in inputs, f"--state names the input {printable(partner)}; {_listed(inputs)}")
            pairs.append((position, inputs[partner]))
    need(pairs, f"--state names the output {printable(output)}; {_listed(outputs)}")
    return pairs


def _listed(names: Mapping[str, int]) -> str:
    return f"use one of {printable(', '.join(names))}"
