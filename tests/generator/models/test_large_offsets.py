"""Every normalization keeps the differences between values that share a large offset."""

import numpy as np
import pytest

from acl_gen import generator

from .files import Onnx, Tflite, assert_agree, floats, reference, together

NUMPY = generator.backend("numpy")
EPSILON = float(np.float32(1e-5))
ONES, ZEROS = np.ones(6, np.float32), np.zeros(6, np.float32)


def standard(x, axes, epsilon=EPSILON):
    x = x.astype(np.float64)
    return np.float32((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon))


def near(offset, *shape):
    return floats(*shape) * np.float32(0.01) + np.float32(offset)


def layer_norm(folder, shape):
    file, ones = Onnx(), np.ones(shape[-1], np.float32)
    file.add("LayerNormalization", file.input(shape), ones, ones)
    return generator.load_model(file.save(folder / "layer.onnx"))


def test_along_rows_and_along_columns(backend, tmp_path):
    file, pixels = Tflite(), near(-12345.6, 1, 9, 7, 6)
    operands = [file.input(pixels.shape), file.constant(ONES), file.constant(ZEROS)]
    file.add("INSTANCE_NORM", operands, None, "InstanceNorm", epsilon=EPSILON)
    rows = np.stack([np.full(96, 999.9, np.float32), near(999.9, 96), floats(96)])
    models = [layer_norm(tmp_path, rows.shape), generator.load_model(file.save(tmp_path / "m.circle"))]
    found = backend.run(together(models), rows, pixels)
    assert (found[0][0] == 1).all()
    assert_agree(found, [standard(rows, 1) + 1, standard(pixels, (1, 2))], 2e-6)


def test_the_normalizations_of_images(tmp_path):
    file, image = Onnx(21), near(999.9, 2, 6, 19, 21)
    x = file.input(image.shape)
    outputs = [
        file.add("InstanceNormalization", x, ONES, ZEROS),
        file.add("GroupNormalization", x, ONES, ZEROS, num_groups=2),
        file.add("MeanVarianceNormalization", x),
    ]
    expected = [
        standard(image, (2, 3)),
        standard(image.reshape(2, 2, -1), 2).reshape(image.shape),
        standard(image, (0, 2, 3), 0),
    ]
    found = NUMPY.run(generator.load_model(file.save(tmp_path / "m.onnx", *outputs)), image)
    assert_agree(found, expected, 2e-6)


def test_an_outlier_is_never_the_pivot(tmp_path):
    x = np.tile(floats(2000) * np.float32(0.001), (5, 1))
    x[range(5), [0, 420, 1040, 1660, 1999]] = 1000
    (found,) = NUMPY.run(layer_norm(tmp_path, x.shape), x)
    assert_agree([found], [standard(x, 1) + 1], 1e-6)


def test_the_statistics_that_layer_normalization_gives(tmp_path):
    file, x = Onnx(), near(999.9, 3, 500)
    file.add("LayerNormalization", file.input(x.shape), np.ones(500, np.float32))
    file.nodes[-1].output.extend(["mean", "factor"])
    mean, factor = NUMPY.run(generator.load_model(file.save(tmp_path / "m.onnx", "mean", "factor")), x)
    assert (mean[:, 0] == np.float32(x.mean(1, np.float64))).all()
    np.testing.assert_allclose(factor[:, 0], (x.var(1, np.float64) + EPSILON) ** -0.5, rtol=1e-5)


def test_batch_normalization_subtracts_a_large_mean_first(tmp_path):
    file, x = Onnx(), near(999.9, 2, 6, 5)
    mean, variance = np.full(6, 999.9, np.float32), np.full(6, 1e-4, np.float32)
    file.add("BatchNormalization", file.input(x.shape), ONES, ONES, mean, variance)
    found = NUMPY.run(generator.load_model(file.save(tmp_path / "m.onnx")), x)
    assert_agree(found, [np.float32((x - mean[0]) / np.sqrt(variance[0] + EPSILON) + 1)], 1e-6)


@pytest.mark.parametrize("keepdims", [False, True])
def test_a_normalization_that_is_spelled_out(keepdims, tmp_path):
    file = Tflite()
    x = file.input((4, 96))
    mean = file.add("MEAN", [x, file.constant([1])], None, "Reducer", keepDims=keepdims)
    file.add("SUB", [x, file.add("RESHAPE", [mean, file.constant([4, 1])])])
    path, rows = file.save(tmp_path / "m.tflite"), np.full((4, 96), 999.9, np.float32)
    rows[1], rows[2], rows[3, 49] = floats(96), near(-1e4, 96), np.inf
    (found,) = NUMPY.run(generator.load_model(path), rows)
    assert (found[0] == 0).all()
    np.testing.assert_allclose(found[1], reference(path, [rows])[0][1], atol=1e-6)
    np.testing.assert_array_equal(found[2], rows[2] - np.float32(rows[2].mean(dtype=np.float64)))
    assert found[3, 0] == -np.inf


def test_a_normalization_follows_its_image_to_nhwc(tmp_path):
    file, x = Onnx(), floats(1, 5, 4, 6)
    planes = file.add("Transpose", file.input(x.shape), perm=[0, 3, 1, 2])
    file.add("Transpose", file.add("InstanceNormalization", planes, ONES, ZEROS), perm=[0, 2, 3, 1])
    model = generator.load_model(file.save(tmp_path / "m.onnx"))
    assert_agree(NUMPY.run(model, x), [standard(x, (1, 2))], 1e-6)
    assert len(model.program.layers) == 3
