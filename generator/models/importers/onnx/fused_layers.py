"""The norms and activations that ONNX Runtime's optimizer fuses with their neighbours."""

from __future__ import annotations

from functools import partial

from acl_gen import dsl
from acl_gen.dsl import ops

from ... import kernels
from ...errors import need
from ...graph import GraphTensor, constant
from .. import formulas, gathering, movement
from . import layers, reducing
from .operation import Converter, Operation, widened

_EPSILON = 1e-12


def _skip_norm(centres: bool, op: Operation) -> list[GraphTensor]:
    """The sum is a node of its own, which fusion joins to the product before it."""
    graph, epsilon = op.graph, op.attribute("epsilon", _EPSILON)
    bias = op.optional(4 if centres else 3)
    total = graph.apply(ops.add, graph.apply(ops.add, op[0], bias) if bias else op[0], op[1])
    wide = widened(graph, total)
    if centres:
        result = graph.apply(ops.layer_norm, total, op[2], op.optional(3), epsilon=epsilon)
        _, mean, factor = formulas.standardize(graph, wide, (total.rank - 1,), epsilon)
    else:
        result = graph.apply(ops.rms_norm, total, op[2], epsilon=epsilon)
        factor = formulas.over_root_mean_square(graph, wide, (total.rank - 1,), epsilon)[1]
        mean = movement.broadcast(graph, constant(0, dsl.f32), factor.shape)
    return [result, mean, factor, total]


def _simplified_norm(op: Operation) -> list[GraphTensor]:
    axes, epsilon = tuple(range(op.axis(-1), op[0].rank)), op.attribute("epsilon", 1e-5)
    factor = formulas.over_root_mean_square(op.graph, widened(op.graph, op[0]), axes, epsilon)[1]
    return [*op.run(reducing.CONVERTERS["RMSNormalization"]), factor]


def _embed_norm(op: Operation) -> list[GraphTensor]:
    graph, words = op.graph, op[0]
    need(words.rank == 2, f"its input_ids must be (batch, positions), not {words.shape}")
    if positions := op.optional(8):
        placed = gathering.take(graph, op[3], positions, 0, from_end=False)
    else:
        need(words.shape[1] <= op[3].shape[0], f"it has only {op[3].shape[0]} positions")
        placed = movement.sliced(graph, op[3], {0: slice(words.shape[1])})
    total = graph.apply(ops.add, gathering.take(graph, op[2], words, 0, from_end=False), placed)
    if op.optional(1) or op.optional(4):
        total = graph.apply(ops.add, total, gathering.take(graph, op[4], op[1], 0, from_end=False))
    op.ignore("mask_index_type")  # it says whether anything reads that output
    if mask := op.optional(7):
        ones = graph.apply(ops.equal, mask, constant(1, mask.dtype), true_value=1)
        lengths = graph.apply(ops.reduce_sum, movement.cast(graph, ones, dsl.s32), axis=1)
    else:
        lengths = movement.broadcast(graph, constant(0, dsl.s32), words.shape[:1])
    result = graph.apply(ops.layer_norm, total, op[5], op[6], epsilon=op.attribute("epsilon", _EPSILON))
    return [result, lengths, total]


def _biased(op: Operation) -> GraphTensor:
    return op.graph.apply(ops.add, op[0], op[1]) if op.optional(1) else op[0]


def _fused_matmul(op: Operation) -> GraphTensor:
    factors = (
        layers.flipped(op.graph, op[at], op.attribute(name)) for at, name in enumerate(("transA", "transB"))
    )
    return formulas.scaled(op.graph, layers.matmul(op.graph, *factors), op.attribute("alpha", 1))


# ONNX Runtime keeps this one in the standard domain, though ONNX does not define it.
CONVERTERS: dict[str, Converter] = {"SimplifiedLayerNormalization": _simplified_norm}
EXTENSIONS: dict[str, Converter] = {
    "BiasGelu": lambda op: op.graph.apply(ops.activation, _biased(op), function="gelu"),
    "EmbedLayerNormalization": _embed_norm,
    "FastGelu": lambda op: op.graph.apply(kernels.pointwise, _biased(op), function=kernels.tanh_gelu),
    "FusedMatMul": _fused_matmul,
    "Gelu": lambda op: op.graph.apply(ops.activation, op[0], function="gelu"),
    "QuickGelu": lambda op: op.graph.apply(
        ops.activation, op[0], function="swish", a=op.attribute("alpha", 1.702)
    ),
    "SkipLayerNormalization": partial(_skip_norm, True),
    "SkipSimplifiedLayerNormalization": partial(_skip_norm, False),
}
