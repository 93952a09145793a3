"""Rewrites of the graph that leave its outputs as they are, rounding aside."""

from ..graph import Graph
from .centring import pivot_subtracted_means
from .folding import fold_into_weights, fold_padding
from .layout import sink_transposes
from .qdq import use_quantized_operators


def simplify(graph: Graph) -> Graph:
    for rewrite in (
        sink_transposes,
        use_quantized_operators,
        fold_into_weights,
        fold_padding,
        pivot_subtracted_means,
    ):
        graph = rewrite(graph.pruned())
    return graph.pruned()
