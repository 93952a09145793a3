"""TFLite's operators that pick the best elements or boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from ... import kernels
from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import movement
from . import quantizing
from .operation import Converter, TfliteOperation

_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_NEEDED = (
    "max_detections",
    "max_classes_per_detection",
    "num_classes",
    "nms_score_threshold",
    "nms_iou_threshold",
    *_SCALES,
)
_USUAL_DETECTIONS_PER_CLASS = 100


def _just_below(threshold: float) -> float:
    """What is above this f32 is at least the threshold."""
    return float(np.nextafter(np.float32(threshold), np.float32(-np.inf)))


def _top_k(op: TfliteOperation) -> list[GraphTensor]:
    values, positions = op.graph.add(ops.top_k, [op[0]], {"k": op.integers(1, "k", 1)[0]})
    return [values, movement.cast(op.graph, positions, op.declared[-1].dtype)]


def _picked(graph: Graph, rows: GraphTensor, positions: GraphTensor) -> GraphTensor:
    """A position of -1 gives zeros. These come from our own kernels, so they need no check."""
    table = graph.reshape(rows, (1, rows.shape[0], rows.info.size // max(rows.shape[0], 1)))
    taken = graph.apply(
        kernels.rows_or_zeros, table, graph.reshape(positions, (positions.info.size,)), from_end=False
    )
    return graph.reshape(taken, (*positions.shape, *rows.shape[1:]))


def _non_max_suppression(op: TfliteOperation) -> list[GraphTensor]:
    graph, is_soft = op.graph, op.kind.endswith("V5")
    need(
        not is_soft or not op.number(5, "soft_nms_sigma"),
        "its soft_nms_sigma must be 0; export it without Soft-NMS",
    )
    arguments = {
        "max_output": op.integers(2, "max_output_size", 1)[0],
        "iou_threshold": _just_below(op.number(3, "iou_threshold")),
        "score_threshold": float(op.number(4, "score_threshold")),
    }
    positions, count = graph.add(ops.non_max_suppression, [op[0], op[1]], arguments)
    indices = graph.apply(ops.maximum, positions, constant(0, dsl.s32))
    return [indices, _picked(graph, op[1], positions), count] if is_soft else [indices, count]


@dsl.kernel(operands={"codes": dsl.Input("n 4"), "anchors": dsl.Input("n 4"), "dst": dsl.Output("n 4")})
def decode_boxes(codes: dsl.Tensor, anchors: dsl.Tensor, dst: dsl.Tensor, scales: tuple[float, ...]) -> None:
    """From a centre and a size, as (y, x, h, w) relative to each anchor's, to two corners."""
    n = dst.axes[0]
    for axis in range(2):
        centre = codes[n, axis] / scales[axis] * anchors[n, 2 + axis] + anchors[n, axis]
        half = dsl.rounded(0.5 * dsl.exp(codes[n, 2 + axis] / scales[2 + axis]) * anchors[n, 2 + axis])
        dst[n, axis], dst[n, 2 + axis] = centre - half, centre + half


def _suppressed(
    graph: Graph, boxes: GraphTensor, scores: GraphTensor, most: int, settings: dict[str, Any]
) -> list[GraphTensor]:
    thresholds = {
        "iou_threshold": settings["nms_iou_threshold"],
        "score_threshold": _just_below(settings["nms_score_threshold"]),
    }
    return graph.add(ops.non_max_suppression, [boxes, scores], {"max_output": most, **thresholds})


def _best_of_each_box(
    graph: Graph, boxes: GraphTensor, scores: GraphTensor, settings: dict[str, Any]
) -> list[GraphTensor]:
    """Boxes compete with their best scores, whatever their classes."""
    per_box = settings["max_classes_per_detection"]
    need(0 < per_box <= scores.shape[1], "its max_classes_per_detection must be from 1 to its num_classes")
    best = graph.apply(ops.reduce_max, scores, axis=1)
    chosen, count = _suppressed(graph, boxes, best, settings["max_detections"], settings)
    values, classes = graph.add(ops.top_k, [_picked(graph, scores, chosen)], {"k": per_box})
    chosen = movement.broadcast(graph, graph.reshape(chosen, (-1, 1)), classes.shape)
    return [*(graph.reshape(each, (-1,)) for each in (chosen, classes, values)), count]


def _best_of_each_class(
    graph: Graph, boxes: GraphTensor, scores: GraphTensor, settings: dict[str, Any]
) -> list[GraphTensor]:
    """Boxes compete within each class, and the best of all that are left are kept."""
    most, (anchors, classes) = settings["max_detections"], scores.shape
    per_class = min(settings.get("detections_per_class", _USUAL_DETECTIONS_PER_CLASS), most)
    # LiteRT puts the later class first where scores are equal.
    by_class = movement.sliced(graph, graph.transpose(scores, (1, 0)), {0: slice(None, None, -1)})
    candidates, counts = _suppressed(graph, boxes, by_class, per_class, settings)
    starts = constant(np.arange(classes)[:, None] * anchors, dsl.s32)
    values = _picked(graph, graph.reshape(by_class, (-1,)), graph.apply(ops.add, candidates, starts))
    is_found = graph.apply(ops.greater_equal, candidates, constant(0, dsl.s32))
    ranked = graph.reshape(graph.apply(ops.select, is_found, values, constant(-np.inf, dsl.f32)), (-1,))
    best, places = graph.add(ops.top_k, [ranked], {"k": min(most, ranked.info.size)})
    labels = constant(np.repeat(np.arange(classes)[::-1], per_class), dsl.s32)
    chosen, kinds = (_picked(graph, each, places) for each in (graph.reshape(candidates, (-1,)), labels))
    padding = ((0, most * settings["max_classes_per_detection"] - best.shape[0]),)
    count = graph.apply(ops.minimum, graph.apply(ops.reduce_sum, counts), constant(most, dsl.s32))
    return [*(graph.apply(ops.pad, each, padding=padding, value=-1) for each in (chosen, kinds, best)), count]


def _post_process(op: TfliteOperation) -> list[GraphTensor]:
    """The boxes, their classes, their scores and their count. Zeros follow those that were found."""
    graph, settings = op.graph, op.custom_map()
    for name in _NEEDED:
        need(isinstance(settings.get(name), int | float), f"its option {name} is missing")
    codes, scores, anchors = (quantizing.real(op, at) for at in range(3))
    fits = codes.rank == scores.rank == 3 and codes.shape[:2] == scores.shape[:2] == (1, *anchors.shape[:1])
    need(fits, f"boxes {codes.shape}, scores {scores.shape} and anchors {anchors.shape} must be of one image")
    background = scores.shape[2] - settings["num_classes"]
    need(background in (0, 1), f"its scores {scores.shape} do not suit {settings['num_classes']} classes")
    codes, scores = (
        movement.squeeze(graph, movement.sliced(graph, each, {2: part}), [0])
        for each, part in ((codes, slice(4)), (scores, slice(background, None)))
    )
    boxes = graph.apply(decode_boxes, codes, anchors, scales=tuple(settings[name] for name in _SCALES))
    choose = _best_of_each_class if settings.get("use_regular_nms") else _best_of_each_box
    chosen, classes, values, count = choose(graph, boxes, scores, settings)
    is_found, zero = graph.apply(ops.greater_equal, chosen, constant(0, dsl.s32)), constant(0, dsl.f32)
    floats = [movement.cast(graph, each, dsl.f32) for each in (classes, values)]
    results = [
        _picked(graph, boxes, chosen),
        *(graph.apply(ops.select, is_found, each, zero) for each in floats),
    ]
    return [movement.unsqueeze(graph, each, [0]) for each in (*results, movement.cast(graph, count, dsl.f32))]


CONVERTERS: dict[str, Converter] = {
    "NON_MAX_SUPPRESSION_V4": _non_max_suppression,
    "NON_MAX_SUPPRESSION_V5": _non_max_suppression,
    "TOPK_V2": _top_k,
}
BY_NAME: dict[str, Converter] = {"TFLite_Detection_PostProcess": _post_process}
