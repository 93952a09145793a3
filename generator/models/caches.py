"""State that grows, such as the keys of earlier tokens. It lies in room for its largest size."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl import TensorInfo, ops, sizes
from acl_gen.dsl.info import dense_strides

from .errors import ModelError, need, printable
from .graph import Graph, GraphNode, GraphTensor


class GrowingState(NamedTuple):
    """`append` joins the old tensor and the new rows along `axis`, whose old extent is the size `counter`."""

    append: GraphNode
    axis: int
    counter: sizes.Dim

    @property
    def room(self) -> TensorInfo:
        result = self.append.result
        return TensorInfo([*map(sizes.largest, result.shape)], result.dtype, result.quantization)

    def layout(self, tensor: GraphTensor) -> TensorInfo:
        """Of the old tensor or the new one, in that room."""
        return TensorInfo(
            tensor.shape, tensor.dtype, tensor.quantization, strides=dense_strides(self.room.shape)
        )


def caches_of(graph: Graph) -> dict[GraphTensor, GrowingState]:
    """By the old tensor. The other states are checked to keep their shapes."""
    producers, caches = graph.producers(), {}
    for output, into in graph.states:
        old, new = graph.inputs[into], graph.outputs[output]
        names = f"{printable(graph.output_names[output])} cannot be the next {printable(old.name)}"
        is_alike = old.dtype.storage == new.dtype.storage and old.quantization in (None, new.quantization)
        need(is_alike, f"{names}: their types or scales differ")
        if sizes.is_variable(old.shape):
            caches[old] = _cache(old, producers.get(new), names)
        elif old.info.size != new.info.size:
            raise ModelError(
                f"{names}: it has shape {new.shape}, not {old.shape}; "
                "give an axis that grows a range from 0, as in --dim past=0:512"
            )
    return caches


def _cache(old: GraphTensor, node: GraphNode | None, names: str) -> GrowingState:
    if node is None or node.operator is not ops.concatenate or node.source is not old:
        raise ModelError(f"{names}: a state whose size is a range must grow by a Concat that starts with it")
    axis = node.arguments["axis"] % old.rank
    extent, others = old.shape[axis], old.shape[:axis] + old.shape[axis + 1 :]
    need(not sizes.is_variable(others), f"{names}: only the axis that grows may be a range; fix the others")
    symbol = str(extent.polynomial) if isinstance(extent, sizes.Size) else ""
    is_one_size = isinstance(extent, sizes.Size) and extent.polynomial.symbols == {symbol}
    need(is_one_size, f"{names}: the axis that grows must have a name of its own, not {extent}")
    counter = sizes.Dim.of(symbol)
    need(counter.low == 0, f"a state starts empty, so use --dim {printable(counter.name)}=0:{counter.high}")
    return GrowingState(node, axis, counter)


def counters_of(caches: dict[GraphTensor, GrowingState]) -> dict[sizes.Dim, int]:
    """Each size that the state keeps, with its value after a run."""
    counters: dict[sizes.Dim, int] = {}
    for append, axis, counter in caches.values():
        after = append.result.shape[axis]
        need(
            counters.setdefault(counter, after) == after,
            f"two states grow {printable(counter.name)} differently",
        )
    return counters
