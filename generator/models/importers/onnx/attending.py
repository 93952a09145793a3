"""Attention and rotary embedding, as ONNX and ONNX Runtime define them."""

from __future__ import annotations

import math

from onnx import TensorProto

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from ...errors import need
from ...graph import GraphTensor, constant
from .. import gathering, movement, scattering
from . import heads
from .operation import Converter, Operation

_USUAL_FILTER = -10000.0  # what ONNX Runtime adds to a score that is masked out
_NO_FINER_THAN_F32 = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def _side(op: Operation, name: str) -> int | None:
    reach: int = op.attribute(name, -1)
    need(reach >= -1, f"its {name} cannot be below -1")
    return None if reach == -1 else reach


def _whole_mask(op: Operation, keys: int) -> GraphTensor | None:
    """One that is too short hides the other keys."""
    if (mask := op.optional(3)) is None:
        return None
    mask = mask if op.booleans[3] else movement.cast(op.graph, mask, op[0].dtype)
    if not mask.rank or mask.shape[-1] == keys:
        return mask
    need(
        not sizes.is_variable(mask.shape[-1], keys) and mask.shape[-1] < keys,
        f"its mask must have {keys} columns",
    )
    padding = ((0, 0),) * (mask.rank - 1) + ((0, keys - mask.shape[-1]),)
    return op.graph.apply(ops.pad, mask, padding=padding, value=0 if op.booleans[3] else -math.inf)


def _attention(op: Operation) -> list[GraphTensor]:
    graph, counts = op.graph, [op.attribute(name) for name in ("q_num_heads", "kv_num_heads", "kv_num_heads")]
    query, key, value = (
        op[at] if op[0].rank == 4 else heads.in_heads(graph, op[at], counts[at]) for at in range(3)
    )
    need(
        all(n in (None, x.shape[1]) for n, x in zip(counts, (query, key, value), strict=True)),
        "its numbers of heads must be those of its operands",
    )
    past = op.optional(4)
    key, value = heads.after(graph, past, key), heads.after(graph, op.optional(5), value)
    op.choice("softmax_precision", _NO_FINER_THAN_F32, TensorProto.FLOAT)
    op.ignore("qk_matmul_output_mode")  # it is for an output that is refused
    window = _side(op, "left_window_size"), 0 if op.attribute("is_causal") else _side(op, "right_window_size")
    mask = _whole_mask(op, key.shape[2])
    if lengths := op.optional(6):
        is_seen, window = heads.visible(graph, lengths, query.shape[2], key.shape[2], window), (None, None)
        if mask and mask.dtype.is_float:
            mask = heads.hiding(graph, is_seen, mask, -math.inf, mask.dtype)
        else:
            mask = graph.apply(ops.logical_and, is_seen, mask) if mask else is_seen
    need(op.attribute("scale") != 0, "its scale cannot be 0")
    arguments = {"scale": op.attribute("scale", 0.0), "softcap": op.attribute("softcap") or None}
    result = graph.apply(
        ops.attention,
        query,
        key,
        value,
        mask,
        offset=past.shape[2] if past else 0,
        window=window,
        **arguments,
    )
    return [result if op[0].rank == 4 else heads.joined(graph, result), key, value]


def _turned(op: Operation, count: int | None, angles: list[GraphTensor]) -> GraphTensor:
    graph = op.graph
    x = op[0] if op[0].rank == 4 else heads.in_heads(graph, op[0], count)
    pairs = (op.attribute("rotary_embedding_dim") or x.shape[3]) // 2
    need(angles[0].shape[3] >= pairs, f"its caches must have {pairs} angles for each position")
    cos, sin = (movement.sliced(graph, each, {3: slice(pairs)}) for each in angles)
    turned = graph.apply(ops.rotary_embedding, x, cos, sin, interleaved=bool(op.attribute("interleaved")))
    return turned if op[0].rank == 4 else heads.joined(graph, turned)


def _rotary(op: Operation) -> GraphTensor:
    if positions := op.optional(3):
        return _turned(op, op.attribute("num_heads"), heads.angles_at(op.graph, (op[1], op[2]), positions))
    need(op[1].rank == op[2].rank == 3, "without position_ids, its caches must be (batch, positions, angles)")
    return _turned(
        op, op.attribute("num_heads"), [movement.unsqueeze(op.graph, op[at], [1]) for at in (1, 2)]
    )


def _runtime_rotary(op: Operation) -> GraphTensor:
    """One position stands for the first of a run."""
    graph, positions = op.graph, op[1]
    need(
        op[0].rank in (3, 4) and op[2].rank == 2 and op[2].shape[1],
        "it needs an input of 3 or 4 axes, and caches of 2",
    )
    if positions.info.size == 1:
        run = heads.places(graph, op[0].shape[-2])
        positions = graph.apply(ops.add, gathering.as_s32(graph, positions, (1, 1)), run)
    count = op.attribute("num_heads") or op[0].shape[-1] // (2 * op[2].shape[1])
    return _turned(op, count, heads.angles_at(graph, (op[2], op[3]), positions))


def _padding_mask(op: Operation, position: int, batch: int, keys: int) -> GraphTensor | None:
    """From lengths, from ends and then starts, or from a 0 for each key that is hidden; and the bias after
    it.
    """
    graph, mask, hidden = op.graph, op.optional(position), op.attribute("mask_filter_value", _USUAL_FILTER)
    if mask is None:
        return op.optional(5)
    if mask.rank == 1:
        need(mask.shape[0] in (batch, 2 * batch), f"a mask of shape {mask.shape} is not supported")
        ends = heads.by_batch(graph, movement.sliced(graph, mask, {0: slice(batch)}))
        is_seen = graph.apply(ops.less, heads.places(graph, keys), ends)
        if mask.shape[0] != batch:
            starts = heads.by_batch(graph, movement.sliced(graph, mask, {0: slice(batch, None)}))
            is_seen = graph.apply(
                ops.logical_and, is_seen, graph.apply(ops.greater_equal, heads.places(graph, keys), starts)
            )
    else:
        need(mask.rank in (2, 3), f"a mask of shape {mask.shape} is not supported")
        is_seen = graph.apply(ops.greater, mask, constant(0, mask.dtype))
        is_seen = movement.unsqueeze(graph, is_seen, [1, 2] if mask.rank == 2 else [1])
    return heads.hiding(graph, is_seen, op.optional(5), hidden, op[0].dtype)


def _runtime_result(
    op: Operation, query: GraphTensor, key: GraphTensor, value: GraphTensor, mask_at: int, earlier: int
) -> GraphTensor:
    mask = _padding_mask(op, mask_at, query.shape[0], key.shape[2])
    arguments = {"scale": op.attribute("scale", 0.0), "causal": bool(op.attribute("unidirectional"))}
    return heads.joined(
        op.graph, op.graph.apply(ops.attention, query, key, value, mask, offset=earlier, **arguments)
    )


def _projected_attention(op: Operation) -> list[GraphTensor]:
    """It multiplies its input by the weights of all three first. Its past holds the keys and the values."""
    graph, weights, bias = op.graph, op[1], op.optional(2)
    need(weights.rank == 2, f"its weights must have 2 axes, not shape {weights.shape}")
    widths = movement.counted(
        op.attribute("qkv_hidden_sizes") or [weights.shape[1] // 3] * 3, 3, "qkv_hidden_sizes"
    )
    biases = movement.split(graph, bias, 0, widths) if bias else [None] * 3
    query, key, value = (
        heads.in_heads(graph, graph.apply(ops.fully_connected, op[0], *pair), op.attribute("num_heads"))
        for pair in zip(movement.split(graph, weights, 1, widths), biases, strict=True)
    )
    if past := op.optional(4):
        old_keys, old_values = (
            movement.squeeze(graph, each, [0]) for each in movement.split(graph, past, 0, [1, 1])
        )
        key, value = heads.after(graph, old_keys, key), heads.after(graph, old_values, value)
    result = _runtime_result(op, query, key, value, 3, key.shape[2] - query.shape[2])
    if op.output_count == 1:
        return [result]
    return [
        result,
        graph.apply(ops.concatenate, *(movement.unsqueeze(graph, x, [0]) for x in (key, value)), axis=0),
    ]


def _multi_head(op: Operation) -> list[GraphTensor]:
    """Keys and values that come in heads already have had their bias."""
    graph, parts = op.graph, [op[0], op[1], op[2]]
    if bias := op.optional(3):
        width = op[0].shape[-1]
        biases = movement.split(graph, bias, 0, [width, width, bias.info.size - 2 * width])
        parts = [
            x if x.rank == 4 else graph.apply(ops.add, x, own) for x, own in zip(parts, biases, strict=True)
        ]
    query, key, value = (
        x if at and x.rank == 4 else heads.in_heads(graph, x, op.attribute("num_heads"))
        for at, x in enumerate(parts)
    )
    past = op.optional(6)
    key, value = heads.after(graph, past, key), heads.after(graph, op.optional(7), value)
    return [_runtime_result(op, query, key, value, 4, past.shape[2] if past else 0), key, value]


class _GroupQuery:
    """Its caches grow by the new rows. Or else they have a fixed size, and the lengths say where those go."""

    def __init__(self, op: Operation) -> None:
        self._op, self._graph = op, op.graph
        counts = [op.attribute(name) for name in ("num_heads", "kv_num_heads", "kv_num_heads")]
        need(min(counts) > 0 and op[0].rank == 3, "it needs heads, and a query of 3 axes")
        if op.optional(1):
            parts = [op[0], op[1], op[2]]
        else:
            parts = movement.split(op.graph, op[0], 2, [op[0].shape[2] // sum(counts) * n for n in counts])
        self._query, self._key, self._value = (
            heads.in_heads(op.graph, *pair) for pair in zip(parts, counts, strict=True)
        )
        self._count, self._past = op[0].shape[1], op.optional(3)
        last = movement.cast(op.graph, op.graph.reshape(op[5], op[0].shape[:1]), dsl.s32)
        self._lengths = op.graph.apply(ops.add, last, constant(1, dsl.s32))
        before = _side(op, "local_window_size")
        self._window = None if before is None else before - 1, 0 if op.choice("causal", (1,), 1) else None

    def results(self) -> list[GraphTensor]:
        room = self._past.shape[2] if self._past else 0
        (total,) = [None] if self._op[6].values is None else self._op.integers(6, "total_sequence_length", 1)
        is_fixed = total is None or (not sizes.is_variable(room) and sizes.largest(total) <= room)
        if is_fixed and self._past:
            return self._in_fixed_caches()
        need(
            total in (None, room + self._count),
            "its total_sequence_length must be the past and the new positions",
        )
        return self._in_growing_caches(room)

    def _in_growing_caches(self, earlier: int) -> list[GraphTensor]:
        """After the first tokens, padding would put new rows inside the cache.

        So that is refused in a run.
        """
        op, graph = self._op, self._graph
        surplus = graph.apply(
            ops.sub, self._lengths, movement.from_sizes(graph, [earlier + self._count], dsl.s32)
        )
        padding = graph.apply(
            ops.mul, surplus, movement.from_sizes(graph, [sizes.lesser(earlier, 1)], dsl.s32)
        )
        zeros = gathering.take(graph, constant([0], op[0].dtype), padding, 0, from_end=False)
        mask = graph.reshape(zeros, (-1, 1, 1, 1))
        mask = graph.apply(ops.add, mask, op[10]) if op.optional(10) else mask
        query, key = self._turned(earlier)
        key, value = heads.after(graph, self._past, key), heads.after(graph, op.optional(4), self._value)
        return self._attended(query, key, value, mask, self._window)

    def _in_fixed_caches(self) -> list[GraphTensor]:
        op, graph = self._op, self._graph
        earlier = graph.apply(ops.sub, self._lengths, movement.from_sizes(graph, [self._count], dsl.s32))
        starts = graph.apply(ops.maximum, earlier, constant(0, dsl.s32))  # a first prompt may end in padding
        positions = graph.apply(ops.add, graph.reshape(starts, (-1, 1)), heads.places(graph, self._count))
        query, key = self._turned(positions)
        key, value = (
            scattering.put_rows(graph, op[at], new, starts, 2, wraps=False)
            for at, new in ((3, key), (4, self._value))
        )
        ends = graph.apply(ops.add, starts, movement.from_sizes(graph, [self._count], dsl.s32))
        return self._attended(
            query,
            key,
            value,
            heads.visible(graph, ends, self._count, key.shape[2], self._window),
            (None, None),
        )

    def _turned(self, positions: GraphTensor | int) -> tuple[GraphTensor, GraphTensor]:
        """`positions` may be the first of a run."""
        op = self._op
        tables, given, interleaved = (
            (op.optional(7), op.optional(8)),
            op.optional(9),
            op.attribute("rotary_interleaved"),
        )
        if not op.attribute("do_rotary"):
            return self._query, self._key
        need(all(tables), "with do_rotary it needs its cos_cache and sin_cache")
        positions = given or positions
        if isinstance(positions, GraphTensor):
            angles = heads.angles_at(self._graph, (op[7], op[8]), positions)
        else:
            angles = heads.angles_from(self._graph, (op[7], op[8]), positions, self._count)
        query, key = (
            self._graph.apply(ops.rotary_embedding, x, *angles, interleaved=bool(interleaved))
            for x in (self._query, self._key)
        )
        return query, key

    def _attended(
        self,
        query: GraphTensor,
        key: GraphTensor,
        value: GraphTensor,
        mask: GraphTensor,
        window: tuple[int | None, int | None],
    ) -> list[GraphTensor]:
        op = self._op
        op.choice("smooth_softmax", (-1, 0), -1)
        arguments = {"scale": op.attribute("scale", 0.0), "softcap": op.attribute("softcap") or None}
        result = self._graph.apply(ops.attention, query, key, value, mask, window=window, **arguments)
        return [heads.joined(self._graph, result), key, value]


CONVERTERS: dict[str, Converter] = {"Attention": _attention, "RotaryEmbedding": _rotary}
EXTENSIONS: dict[str, Converter] = {
    "Attention": _projected_attention,
    "GroupQueryAttention": lambda op: _GroupQuery(op).results(),
    "MultiHeadAttention": _multi_head,
    "RotaryEmbedding": _runtime_rotary,
}
