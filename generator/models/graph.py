"""The graph that every importer builds: catalogue operators over dense tensors."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import (
    ArgumentError,
    DType,
    Kernel,
    Operator,
    Plan,
    Quantization,
    TensorInfo,
    View,
    operators,
    ops,
)
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.formats import StoredFormat
from acl_gen.dsl.info import Described
from acl_gen.dsl.loops import Loop
from acl_gen.dsl.sizes import Dim, Relation, is_variable, largest
from acl_gen.dsl.view import Storage

from ..program.layers import Origin as Origin
from ..program.layers import Signature as Signature
from . import constants, shape_arithmetic
from .block_weights import BlockWeights
from .errors import MAX_TENSOR_BYTES, ModelError, need


def names_at(names: Mapping[str, int], position: int) -> list[str]:
    """Of one side of a signature."""
    return [name for name, at in names.items() if at == position]


@dataclass(eq=False)
class GraphTensor(Described):
    name: str
    info: TensorInfo
    data: Array | None = None  # of a constant
    quantized: GraphTensor | None = None  # the narrower constant that it was made from; u16 holds bf16
    blocks: BlockWeights | None = None  # or the blocks, for a matrix
    format: StoredFormat | None = None  # that of the file, if it is none of the dtypes
    sizes: Array | None = None  # the ints and Sizes in a tensor that is computed from shapes

    def __post_init__(self) -> None:
        need(
            math.prod(max(largest(extent), 1) for extent in self.shape) * self.dtype.size <= MAX_TENSOR_BYTES,
            f"shape {self.shape} is too large: a tensor has at most {MAX_TENSOR_BYTES} bytes",
        )

    @property
    def values(self) -> Array | None:
        """What it holds, if that is known before a run."""
        return self.sizes if self.data is None else self.data

    @property
    def view(self) -> View:
        return View(Storage("input", 0), self.info)


def constant(
    data: Any, dtype: DType | None = None, quantization: Quantization | None = None, name: str = "constant"
) -> GraphTensor:
    try:
        array = np.asarray(data, dtype.numpy if dtype else None, order="C")
    except (OverflowError, ValueError):
        raise ModelError(f"{dtype} cannot hold {data!r:.80}") from None
    info = TensorInfo(array.shape, dtype or array.dtype, quantization)
    return GraphTensor(name, info, array.view(info.dtype.numpy))


class Body(NamedTuple):
    """A graph that runs once in each turn of a loop. A branch is a loop of at most one turn."""

    loop: Loop
    graph: Graph
    carried: int = 0
    scanned: int = 0
    stacked: int = 0


@dataclass(frozen=True, eq=False)
class GraphNode:
    """A node with no operator computes nothing: its output is its input's bytes, described anew.

    One with `bodies` is a loop or a branch. control.py says what its operands are.
    """

    operator: Kernel | Operator | None
    inputs: tuple[GraphTensor | None, ...]
    outputs: tuple[GraphTensor, ...]
    arguments: Mapping[str, Any]
    origins: tuple[Origin, ...]
    plan: Plan | None = None
    bodies: tuple[Body, ...] = ()
    found_size: Dim | None = None  # that its first launch reports

    @property
    def source(self) -> GraphTensor:
        assert self.inputs[0]
        return self.inputs[0]

    @property
    def result(self) -> GraphTensor:
        return self.outputs[0]


@dataclass(eq=False)
class Graph:
    """Nodes are in running order. Each is checked as it is added, and computed at once if it is constant."""

    inputs: list[GraphTensor] = field(default_factory=list)
    outputs: list[GraphTensor] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    signature: Signature = field(default_factory=Signature)
    nodes: list[GraphNode] = field(default_factory=list)
    origins: tuple[Origin, ...] = ()  # what new nodes are attributed to
    fast_math: bool = False
    dims: Sequence[Dim] = ()  # the sizes that have a range
    relations: list[Relation] = field(default_factory=list)  # that the nodes need of those
    states: Sequence[tuple[int, int]] = ()  # the position of an output, and of the input that it is next
    # The model's own, each as a run finds it and as it leaves it. The first run finds zeros.
    variables: Sequence[tuple[GraphTensor, GraphTensor]] = ()
    found_sizes: list[Dim] = field(default_factory=list)  # that follow from the values of tensors
    depth: int = 0  # of the loops around the nodes that are being added
    folding: constants.Budget = field(default_factory=constants.Budget)

    def add(
        self,
        operator: Kernel | Operator,
        inputs: Sequence[GraphTensor | None],
        arguments: Mapping[str, Any],
        outputs: Sequence[TensorInfo | None] = (),
        may_fold: bool = True,
    ) -> list[GraphTensor]:
        if self.fast_math and "fast_math" in operator.parameters:
            arguments = {**arguments, "fast_math": True}
        plan = operators.plan(
            operator,
            [tensor.info if tensor else None for tensor in inputs],
            arguments,
            outputs,
            keeps_loops=True,
        )
        _check_launches(plan)
        results = [GraphTensor(self._name, info) for info in plan.outputs]
        is_fixed = not any(is_variable(*launch.call.values.values()) for launch in plan.launches)
        is_fixed = is_fixed and not any(plan.loops) and not is_variable([info.shape for info in plan.outputs])
        if (
            is_fixed
            and may_fold
            and all(tensor.data is not None for tensor in inputs if tensor)
            and self.folding.spend(plan)
        ):
            given = [tensor.data if tensor else None for tensor in inputs]
            arrays = constants.evaluate(operator, arguments, plan, given)
            for result, data in zip(results, arrays, strict=True):
                result.data = data
        else:
            self.nodes.append(
                GraphNode(operator, tuple(inputs), tuple(results), arguments, self.origins, plan)
            )
            if is_fixed and any(tensor.sizes is not None for tensor in inputs if tensor):
                return _with_sizes(self.nodes[-1], plan)
        return results

    def apply(
        self, operator: Kernel | Operator, *inputs: GraphTensor | None, **arguments: Any
    ) -> GraphTensor:
        return self.add(operator, inputs, arguments)[0]

    def view(self, tensor: GraphTensor, info: TensorInfo) -> GraphTensor:
        need(info.nbytes == tensor.info.nbytes, f"shape {tensor.shape} cannot become {info.shape}")
        if info == tensor.info:
            return tensor
        if tensor.data is not None:
            data = tensor.data.reshape(info.shape).view(info.dtype.numpy)
            return GraphTensor(
                tensor.name,
                info,
                data,
                format=tensor.format if info.dtype.size == tensor.dtype.size else None,
            )
        result = GraphTensor(tensor.name, info)
        if tensor.sizes is not None and info.dtype == tensor.dtype:
            result.sizes = tensor.sizes.reshape(info.shape)
        self.nodes.append(GraphNode(None, (tensor,), (result,), {}, self.origins))
        return result

    def retype(
        self, tensor: GraphTensor, dtype: DType, quantization: Quantization | None = None
    ) -> GraphTensor:
        return self.view(tensor, TensorInfo(tensor.shape, dtype, quantization))

    def reshape(self, tensor: GraphTensor, shape: Sequence[int]) -> GraphTensor:
        """One extent may be -1."""
        size, known = tensor.info.size, math.prod(extent for extent in shape if extent != -1)
        extents = [size // known if extent == -1 and known else extent for extent in shape]
        fits = (
            list(shape).count(-1) <= 1
            and all(extent >= 0 for extent in extents)
            and math.prod(extents) == size
        )
        need(fits, f"shape {tensor.shape} cannot become {tuple(shape)}")
        reshaped = tensor.view.reshape(extents)
        assert reshaped
        result = self.view(tensor, reshaped.info.dense())
        if tensor.shape[-2:] == result.shape[-2:]:
            result.blocks = tensor.blocks
        if tensor.quantized and result is not tensor:
            with contextlib.suppress(ArgumentError):  # its scales may lose their axis
                result.quantized = self.reshape(tensor.quantized, extents)
        return result

    def transpose(self, tensor: GraphTensor, order: Sequence[int]) -> GraphTensor:
        need(sorted(order) == [*range(tensor.rank)], f"{tuple(order)} is no order of {tensor.rank} axes")
        if list(order) == sorted(order):
            return tensor
        if tensor.data is None:
            return self.apply(ops.transpose, tensor, order=tuple(order))
        info = tensor.view.transpose(order).info.dense()
        quantized = tensor.quantized and self.transpose(tensor.quantized, order)
        data = np.ascontiguousarray(tensor.data.transpose(order))
        blocks = (
            tensor.blocks._replace(axis=-3 - tensor.blocks.axis)
            if tensor.blocks and tensor.rank == 2
            else None
        )
        return GraphTensor(tensor.name, info, data, quantized, blocks, tensor.format)

    @property
    def _name(self) -> str:
        return self.origins[-1].name if self.origins else "tensor"

    def producers(self) -> dict[GraphTensor, GraphNode]:
        return {tensor: node for node in self.nodes for tensor in node.outputs}

    def consumers(self) -> dict[GraphTensor, list[GraphNode | None]]:
        """The nodes that read each tensor, and None where the model's caller does."""
        found: dict[GraphTensor, list[GraphNode | None]] = defaultdict(list)
        for node in self.nodes:
            for tensor in filter(None, node.inputs):
                found[tensor].append(node)
        for tensor in self.outputs:
            found[tensor].append(None)
        return found

    def pruned(self) -> Graph:
        """This graph without the nodes that no output depends on."""
        needed: set[GraphTensor | None] = set(self.outputs)
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs) or node.found_size:
                kept.append(node)
                needed.update(node.inputs)
        return replace(self, nodes=kept[::-1])


def _with_sizes(node: GraphNode, plan: Plan) -> list[GraphTensor]:
    """The results of a node that reads a shape, with their values where those follow from the sizes."""
    known = [values for tensor in node.inputs if tensor and (values := tensor.values) is not None]
    if len(known) == len(node.inputs) and len(node.outputs) == 1:
        values = node.result.sizes = shape_arithmetic.followed(node.operator, node.arguments, plan, known)
        if values is not None and not is_variable(*values.flat):
            return [constant(values, node.result.dtype, name=node.result.name)]
    return [*node.outputs]


def _check_launches(plan: Plan) -> None:
    """Refuse what a custom kernel may ask for and a model's memory cannot give."""
    for call, views in plan.launches:
        written = (views[store.buffer].storage.kind for store in call.trace.stores)
        need("input" not in written, "a kernel in a model cannot update its inputs; declare a dsl.Output")
        need(
            "padded" not in call.trace.leftover.values(),
            "a model's tensors have no padding; use another leftover",
        )
