"""The comparison, in two runs.

In the first, each node gets the runtime's own tensors as its inputs. Errors then do not add up, and a node
that was read wrongly stands out alone. The second run joins the nodes again, as `compile` does, and so
checks the passes. It takes the runtime's tensors only where one rounding could change all that follows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.sizes import is_variable

from ...harness.bounds import error_bounds, sums_floats
from ...program.layers import Block, Layer, Program
from ...runtime.backend import Backend
from ..comparison import OF_LARGEST, run_apart
from ..errors import about, need, printable
from ..graph import Graph, GraphNode, GraphTensor, Origin
from ..importers import Importer
from ..importers.wiring import Key
from ..model import planned
from ..running import runner_for
from .runtime import Observed, Runtime

_HYBRID_OF_LARGEST = 0.05  # a few steps of the 8 bits that LiteRT gives the floats
_JOINED_FACTOR = 10  # how much further floats may drift through a whole model than through one node
_FUNCTION_ERROR = 1e-6  # ONNX Runtime's logistic, tanh and erf are this close, however small their result
_ROUNDINGS = (ops.floor, ops.ceil, ops.round)


class _ComparedTensor(NamedTuple):
    """A tensor of the file: ours, and the value that the runtime gave it."""

    key: Key
    position: int
    origin: Origin
    tensor: GraphTensor
    expected: Array


class _Allowed(NamedTuple):
    of_largest: float = 0
    absolute: float = 0  # in steps, for integers


class Difference(NamedTuple):
    name: str
    position: int
    kind: str
    how: str

    def __str__(self) -> str:
        return f'tensor "{printable(self.name)}" (node {self.position}, {printable(self.kind)})'


class Agreement(NamedTuple):
    """`alone` are the differences of single nodes. Only if there are none are the `joined` ones sought."""

    compared: int
    approximate: int
    alone: list[Difference]
    joined: list[Difference]


def compare(
    runtime: Runtime, path: Path, importer: Importer, backend: Backend, inputs: Sequence[Array]
) -> Agreement:
    with about(path):
        observed = runtime.run(path, importer, inputs)
        comparison = _RuntimeComparison(runtime, importer, observed, backend, inputs)
        need(comparison.points, "none of its tensors is computed by a node, so there is nothing to compare")
        alone = comparison.alone()
        joined = [] if alone else comparison.joined()
    return Agreement(len(comparison.points), len(observed.approximate), alone, joined)


class _RuntimeComparison:
    def __init__(
        self,
        runtime: Runtime,
        importer: Importer,
        observed: Observed,
        backend: Backend,
        inputs: Sequence[Array],
    ) -> None:
        self._graph, self._wiring, self._backend, self._inputs = (
            importer.graph,
            importer.wiring,
            backend,
            inputs,
        )
        self._approximate = observed.approximate
        self._rounds_alike = runtime.rounds_alike and not self._graph.fast_math
        self._nodes: dict[Origin, list[GraphNode]] = defaultdict(list)
        for node in self._graph.nodes:
            for origin in node.origins:
                self._nodes[origin].append(node)
        self.points = [
            _ComparedTensor(key, position, origin, tensor, _as_stored(observed.tensors[key]))
            for position, (origin, tensors) in importer.converted.items()
            for key, tensor in zip(self._wiring.nodes[position].outputs, tensors, strict=False)
            if key in observed.tensors and not is_variable(tensor.shape)
        ]
        self._allowed: dict[Key, _Allowed] = {}

    def alone(self) -> list[Difference]:
        computed = [point for point in self.points if point.tensor.data is None]
        found = {point.key: point.tensor.data for point in self.points}
        floors: dict[Key, float] = {}
        if computed:
            program, inputs = self._program(computed, given=computed)
            memory = run_apart(program, self._backend, inputs)
            writers = {block: layer for layer in program.layers for block in layer.writes}
            for point, port in zip(computed, program.outputs, strict=True):
                found[point.key] = memory[port.block]
                if port.block in writers and port.info.dtype.is_float:
                    # The bound costs as much as the layer, so it is sought only where it could matter.
                    is_needed = _how_far(memory[port.block], point.expected, self._usual(point)) is not None
                    floors[point.key] = _rounding_floor(writers[port.block], memory) if is_needed else 0
        for point in self.points:
            usual = self._usual(point)
            self._allowed[point.key] = usual._replace(absolute=max(usual.absolute, floors.get(point.key, 0)))
        return self._differences(self.points, [found[point.key] for point in self.points], factor=1)

    def joined(self) -> list[Difference]:
        sensitive = {
            tensor for node in self._graph.nodes if self._is_stepwise(node) for tensor in node.inputs
        }
        given = [
            point
            for point in self.points
            if point.tensor.data is None
            and (
                point.tensor in sensitive or point.key in self._approximate or self._may_be_a_step_off(point)
            )
        ]
        keys = {point.key for point in given} | {*self._wiring.outputs}
        wanted = [point for point in self.points if point.key in keys]
        if not wanted:
            return []
        program, inputs = self._program(wanted, given)
        return self._differences(wanted, runner_for(program, self._backend)(inputs), _JOINED_FACTOR)

    def _program(
        self, wanted: Sequence[_ComparedTensor], given: Sequence[_ComparedTensor]
    ) -> tuple[Program, list[Array]]:
        """With its inputs. It computes the `wanted` tensors, and reads the runtime's for the `given` ones."""
        values = {
            point.tensor: point.expected
            for point in reversed(given)  # where a node only passes a tensor on, its first name counts
            if (point.expected.shape, point.expected.dtype) == (point.tensor.shape, point.tensor.dtype.numpy)
            and point.tensor not in self._graph.inputs
        }
        stand_ins = {tensor: GraphTensor(tensor.name, tensor.info) for tensor in values}
        graph: Graph = replace(
            self._graph,
            inputs=[*self._graph.inputs, *stand_ins.values()],
            outputs=[point.tensor for point in wanted],
            output_names=[self._wiring.names[point.key] for point in wanted],
            nodes=[
                replace(node, inputs=tuple(each and stand_ins.get(each, each) for each in node.inputs))
                for node in self._graph.nodes
            ],
        )
        return planned(graph), [*self._inputs, *values.values()]

    def _is_stepwise(self, node: GraphNode) -> bool:
        """Whether the last bit of a float input can change its result by a whole step."""
        if node.operator is ops.quantize and not self._rounds_alike:
            return False  # it is joined with the nodes before it, and its result is taken from the runtime
        reads_floats = any(tensor.dtype.is_float for tensor in node.inputs if tensor)
        return reads_floats and (node.operator in _ROUNDINGS or not node.result.dtype.is_float)

    def _may_be_a_step_off(self, point: _ComparedTensor) -> bool:
        if self._rounds_alike or point.tensor.dtype.is_float:
            return False
        computing = [node for node in self._nodes[point.origin] if node.operator]
        return any(node.result.dtype.is_quantized for node in computing)

    def _usual(self, point: _ComparedTensor) -> _Allowed:
        if point.key in self._approximate:
            return _Allowed(_HYBRID_OF_LARGEST)
        return _Allowed(OF_LARGEST.get(point.expected.dtype.name, 0), int(self._may_be_a_step_off(point)))

    def _differences(
        self, points: Sequence[_ComparedTensor], found: Sequence[Array | None], factor: int
    ) -> list[Difference]:
        differences = []
        for point, array in zip(points, found, strict=True):
            assert array is not None
            allowed = self._allowed[point.key]
            if point.tensor.dtype.is_float and point.key not in self._approximate:
                allowed = _Allowed(factor * allowed.of_largest, factor * allowed.absolute)
            if how := _how_far(array, point.expected, allowed):
                differences.append(
                    Difference(self._wiring.names[point.key], point.position, point.origin.kind, how)
                )
        return differences


def _as_stored(array: Array) -> Array:
    array = np.require(array, requirements=["C", "A"])
    return array.view(np.uint8) if array.dtype == np.bool_ else array


def _rounding_floor(layer: Layer, memory: Mapping[Block, Array]) -> float:
    """The error that does not shrink with a layer's result: that of terms which cancel, or of a function."""
    if any(node.op == "call" for node in layer.trace.nodes()):
        return _FUNCTION_ERROR
    if not sums_floats(layer.trace) or any(node.op == "sqrt" for node in layer.trace.nodes()):
        return 0  # a normalization gives results near 1, whatever cancels inside it
    arrays = layer.arrays(memory)
    bounds = error_bounds(layer.trace, arrays, {s.buffer: arrays[s.buffer] for s in layer.trace.stores})
    return max(float(bound[np.isfinite(bound)].max(initial=0)) for bound in bounds.values())


def _how_far(found: Array, expected: Array, allowed: _Allowed) -> str | None:
    """None if they agree."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return (
            f"it is {found.dtype}{list(found.shape)} here, and {expected.dtype}{list(expected.shape)} there"
        )
    with np.errstate(all="ignore"):
        if expected.dtype.kind == "f":
            gaps = np.nan_to_num(abs(found.astype(np.float64) - expected), nan=np.inf, posinf=np.inf)
            gaps = np.where((found == expected) | (np.isnan(found) & np.isnan(expected)), 0, gaps)
            largest = float(abs(expected[np.isfinite(expected)]).max(initial=0))
            subnormal = float(np.finfo(expected.dtype).smallest_normal)
            limit = max(allowed.of_largest * largest, allowed.absolute, subnormal)
        else:
            gaps = np.asarray(np.maximum(found, expected) - np.minimum(found, expected))
            gaps, limit = gaps.view(f"u{found.itemsize}"), allowed.absolute
    if not (count := np.count_nonzero(gaps > limit)):
        return None
    at = tuple(map(int, np.unravel_index(np.argmax(gaps), gaps.shape)))
    return (
        f"{count} of {found.size} elements are more than {limit:.3g} apart; "
        f"{list(at)} is {found[at]!s} here, and {expected[at]!s} there"
    )
