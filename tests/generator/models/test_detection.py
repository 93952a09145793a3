"""Post-processing of detectors: outputs with a bound and a count."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

from acl_gen import dsl, generator

from .files import Tflite, assert_agree, floats, reference
from .texts import expected_of, saved

NUMPY = generator.backend("numpy")
ANCHORS = 40
# It goes on to pick the boxes and the scores that were kept, as exported detectors do.
DETECTOR = """(float[1, 40, 4] boxes, float[1, 3, 40] scores) => (float[] found, int64[] classes) {
    rows = NonMaxSuppression (boxes, scores, most, overlap, lowest)
    classes = Gather <axis = 1> (rows, one)  places = Gather <axis = 1> (rows, two)
    picked = Gather <axis = 1> (boxes, places)  found = Mul (picked, overlap)
}"""


def boxes(seed):
    corners = floats(ANCHORS, 2, seed=seed) / 2
    return np.concatenate([corners, corners + 1], axis=1)


def test_nodes_after_a_suppression_take_as_many_rows_as_it_found(backend, tmp_path):
    settings = {"most": [6], "overlap": np.float32([0.4]), "lowest": np.float32([0.5]), "one": 1, "two": 2}
    path = saved(tmp_path / "m.onnx", DETECTOR, **settings)
    model = generator.load_model(path)
    shapes = [(name, info.shape) for name, info in model.outputs]
    assert shapes == [("found", (1, 18, 4)), ("classes", (18,)), ("found_count", (1,))]
    for seed, offset in enumerate((0, -1, -9, 9)):
        inputs = [boxes(seed)[None], floats(1, 3, ANCHORS, seed=seed) + offset]
        found, classes, (count,) = backend.run(model, *inputs)
        assert_agree([found[:, :count], classes[:count]], expected_of(path, *inputs))
        assert not found[:, count:].any()
        assert np.all(classes[count:] == -1)


def suppression(version, sigma=0.0):
    file = Tflite()
    settings = [file.constant(np.array(value, np.float32)) for value in (0.4, 0.8, sigma)[: version - 2]]
    scores = [file.tensor((9,))] * (version == 5)
    operands = [file.input((ANCHORS, 4)), file.input((ANCHORS,)), file.constant(9), *settings]
    outputs = [file.tensor((9,), "int32"), *scores, file.tensor((), "int32")]
    file.add(f"NON_MAX_SUPPRESSION_V{version}", operands, outputs)
    return file


@pytest.mark.parametrize("version", [4, 5])
def test_suppression_of_tflite(version, tmp_path):
    path = suppression(version).save(tmp_path / "m.tflite")
    for seed in range(3):
        inputs = [boxes(seed), floats(ANCHORS, seed=seed) + seed]
        assert_agree(NUMPY.run(generator.load_model(path), *inputs), reference(path, inputs))


def test_soft_suppression_is_refused(tmp_path):
    with pytest.raises(dsl.Error, match="without Soft-NMS"):
        generator.load_model(suppression(5, 0.5).save(tmp_path / "m.tflite"))


def top_k():
    file = Tflite()
    file.add("TOPK_V2", [file.input((3, 20)), file.constant(4)], [file.tensor(), file.tensor((), "int32")])
    return file


def test_top_k_of_tflite(tmp_path):
    path, inputs = top_k().save(tmp_path / "m.tflite"), [floats(3, 20).round()]
    assert_agree(NUMPY.run(generator.load_model(path), *inputs), reference(path, inputs))


@pytest.mark.parametrize(
    "choices", [{}, {"max_classes_per_detection": 2}, {"use_regular_nms": True, "detections_per_class": 4}]
)
def test_detection_post_process(choices, tmp_path):
    file, anchors = Tflite(), np.hstack([floats(ANCHORS, 2) / 3, np.ones((ANCHORS, 2), np.float32)])
    operands = [file.input((1, ANCHORS, 4)), file.input((1, ANCHORS, 4)), file.constant(anchors)]
    file.add("TFLite_Detection_PostProcess", operands, [file.tensor() for _ in range(4)])
    options = {"max_detections": 8, "max_classes_per_detection": 1, "num_classes": 3}
    options |= {"nms_score_threshold": 0.9, "nms_iou_threshold": 0.5}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    file.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options | choices))
    path = file.save(tmp_path / "m.tflite")
    model = generator.load_model(path)
    for seed, offset in enumerate((0, -1.2, 3)):
        inputs = [floats(1, ANCHORS, 4, seed=seed), floats(1, ANCHORS, 4, seed=seed + 9) + offset]
        found = NUMPY.run(model, *inputs)
        expected = reference(path, inputs, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        rows = int(expected[3][0]) * choices.get("max_classes_per_detection", 1)
        for each in expected[:3]:
            each[:, rows:] = 0  # LiteRT leaves them as they were
        assert rows
        assert_agree(found, expected)
