"""Published models against LiteRT and ONNX Runtime."""

import os

import pytest
from ai_edge_litert.interpreter import OpResolverType

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs

from .files import assert_agree, packed, real_model, reference, unpacked

SMALL = [
    "kws_int8.tflite",
    "test_onnx.circle",
    "mnist.onnx",
    "conv3d_stride_padding.onnx",
]
LARGE = [
    "ad01_int8.tflite",
    "face_detection.tflite",
    "hand_recrop.tflite",
    "kws_hybrid.tflite",
    "mobilenet_v1_025_uint8.tflite",
    "mobilenet_v2_int8.tflite",
    "person_detect_int8.tflite",
    "resnet8_f32.tflite",
    "resnet8_int8.tflite",
    "selfie_segmentation.tflite",
    "ultraface_rfb320.onnx",
    "vww_f32.tflite",
    "vww_int8.tflite",
]


def check(backend, name):
    path = real_model(name)
    model = generator.load_model(path)
    inputs = random_inputs(model.program.inputs)
    # Only LiteRT's default kernels have the custom operator, and it quantizes a hybrid model's activations.
    expected = reference(path, inputs, *[OpResolverType.AUTO] * ("selfie" in name))
    assert_agree(backend.run(model, *inputs), expected, 2e-2 if "hybrid" in name else 1e-4)


@pytest.mark.parametrize("name", SMALL)
def test_small_models(backend, name):
    check(backend, name)


@pytest.mark.parametrize("name", LARGE)
def test_large_models_in_numpy(name):
    check(generator.backend("numpy"), name)


@pytest.mark.skipif("ACL_GEN_SLOW" not in os.environ, reason="set ACL_GEN_SLOW to build the large models")
@pytest.mark.parametrize("name", LARGE)
def test_large_models(backend, name):
    check(backend, name)


@pytest.mark.parametrize("name", ["ad01_int8", "kws_int8", "resnet8_int8", "hand_recrop"])
def test_a_circle_conversion_gives_the_same_layers(name, tmp_path):
    original, converted = real_model(f"{name}.tflite"), tmp_path / "converted.circle"
    converted.write_bytes(packed(unpacked(original.read_bytes()), b"CIR0"))
    model = generator.load_model(converted)
    inputs = random_inputs(model.program.inputs)
    assert_agree(generator.backend("numpy").run(model, *inputs), reference(original, inputs))


@pytest.mark.parametrize(("name", "convolutions"), [("face_detection", 37), ("mobilenet_v2_int8", 53)])
def test_little_is_left_beside_the_convolutions(name, convolutions):
    program = generator.load_model(real_model(f"{name}.tflite")).program
    computing = [layer for layer in program.layers if not layer.operator.startswith("cast")]  # of f16 weights
    assert convolutions <= len(computing) <= convolutions + 5
    alive = [0] * len(program.layers)
    for block, lifetime in program.lifetimes().items():
        for at in lifetime:
            alive[at] += block.nbytes
    assert program.arena_bytes <= 1.1 * max(alive)
