"""A `Graph` comes in, and one with the same outputs, rounding aside, goes out. Each module is one rewrite."""

from dataclasses import replace

from ..graph import Graph, GraphNode
from .attention import fuse_attention
from .centring import pivot_subtracted_means
from .folding import fold_into_weights, fold_padding
from .layout import sink_transposes
from .norms import fuse_gelus, fuse_norms
from .qdq import use_quantized_operators
from .sharing import merge_equal_nodes, slice_rows_first
from .storage import keep_weights_small, tie_block_tables


def simplify(graph: Graph) -> Graph:
    for rewrite in (
        merge_equal_nodes,
        fuse_attention,
        sink_transposes,
        fuse_norms,
        fuse_gelus,
        use_quantized_operators,
        slice_rows_first,
        keep_weights_small,
        tie_block_tables,
        fold_into_weights,
        fold_padding,
        pivot_subtracted_means,
    ):
        graph = rewrite(graph.pruned())
    graph = graph.pruned()
    return replace(graph, nodes=[*map(_with_simple_bodies, graph.nodes)])


def _with_simple_bodies(node: GraphNode) -> GraphNode:
    bodies = tuple(body._replace(graph=simplify(body.graph)) for body in node.bodies)
    return replace(node, bodies=bodies) if bodies else node
