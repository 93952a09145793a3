import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops

from .running import assert_close, check_against_reference, expected, planned, quantized, run


def floats(*shape):
    return dsl.TensorInfo(shape, dsl.f32)


def signed(*shape, scales=1.0, axis=-1):
    return dsl.TensorInfo(shape, dsl.qasymm8_signed, dsl.Quantization(scales, 0, axis))


@pytest.mark.parametrize(
    ("operator", "dtype", "options"),
    [
        (ops.conv2d, dsl.qasymm8_signed, {"fast_math": True}),
        (ops.conv2d, dsl.qasymm8, {"per_channel": True}),
        (ops.conv3d, dsl.qasymm8_signed, {}),
        (ops.conv2d, dsl.f32, {"rounding": "ceil", "stride": (3, 2), "groups": 2}),
        (ops.depthwise_conv2d, dsl.qasymm8, {"rounding": "ceil", "stride_3x3": 2}),
        (ops.conv2d, dsl.f32, {"bias": False, "activation": "leaky_relu"}),
        (ops.fully_connected, dsl.qasymm8_signed, {"fast_math": True, "bias": False}),
    ],
    ids=str,
)
def test_other_options_match_the_reference(operator, dtype, options):
    check_against_reference(generator.backend("numpy"), operator, [dsl.Form(dtype, options)], [3, 20])


@pytest.mark.parametrize(("groups", "inputs", "outputs"), [(1, 3, 5), (2, 2, 6), (3, 1, 3)])
def test_transposed_convolution_with_groups_gaps_and_negative_padding(backend, groups, inputs, outputs):
    rng = np.random.default_rng(groups)
    for _ in range(8):
        shapes = (
            (1, *rng.integers(3, 6, 2), groups * inputs),
            (*rng.integers(1, 5, 2), inputs, outputs),
            (outputs,),
        )
        data = {at: rng.integers(-9, 10, shape).astype(np.float32) for at, shape in enumerate(shapes)}
        geometry = {
            "stride": rng.integers(1, 5, 2),
            "dilation": rng.integers(1, 4, 2),
            "padding": rng.integers(-2, 2, (2, 2)),
            "output_padding": rng.integers(0, 3, 2),
        }
        example = dsl.Example([floats(*a.shape) for a in data.values()], geometry | {"groups": groups}, data)
        assert_close(
            run(backend, ops.transpose_conv2d, example), expected(ops.transpose_conv2d, example), example
        )


def test_transposed_convolution_multiplies_each_tap_in_one_phase_only():
    example = dsl.Example([floats(1, 6, 7, 2), floats(4, 5, 2, 3)], {"stride": (2, 3)})
    launches = planned(ops.transpose_conv2d, example).launches
    assert sum(launch.views["weights"].info.size for launch in launches) == 4 * 5 * 2 * 3


@pytest.mark.parametrize(
    ("padding", "row"), [("same", [21, 32, 3]), ("same_lower", [10, 21, 32]), ("valid", [21, 32])]
)
def test_padding_by_name(padding, row):
    src, weights = np.float32([1, 2, 3]).reshape(1, 1, 3, 1), np.float32([1, 10]).reshape(1, 2, 1, 1)
    assert generator.backend("numpy").run(ops.conv2d, src, weights, padding=padding).ravel().tolist() == row


def test_an_even_kernel_gives_the_right_hand_column(backend):
    src, weights = np.arange(1, 10, dtype=np.float32), np.float32([1, 2, 3, 4])
    result = backend.run(ops.conv2d, src.reshape(1, 3, 3, 1), weights.reshape(2, 2, 1, 1), np.float32([0]))
    assert result[0, ..., 0].tolist() == [[37, 47], [67, 77]]


@pytest.mark.parametrize("fast_math", [False, True])
def test_requantization_does_not_depend_on_position(backend, fast_math):
    src = quantized(np.reshape([5, -5, 6, -6, 2, -2, 1, 10, 5], (1, 1, 9, 1)), np.int8)
    weights = generator.Tensor(
        np.int8([[[[1]]]]), dsl.TensorInfo((1, 1, 1, 1), dsl.qsymm8, dsl.Quantization(1))
    )
    bias, quarter = np.int32([0]), dsl.Quantization(4)
    result = backend.run(
        ops.conv2d, src, weights, bias, quantization=quarter, fast_math=fast_math
    ).array.ravel()
    assert result[0] == result[-1]
    assert abs(result - [2, -1, 2, -2, 1, -1, 1, 3, 2]).max() <= fast_math


def test_a_quantized_activation_that_is_no_clamp_acts_on_the_requantized_sum(backend):
    src, weights = quantized([[-40], [-1], [0], [30]], np.int8, 0.25), quantized([[2]], np.int8, 0.5)
    leaky, halves = ops.Activation("leaky_relu", 0.25), dsl.Quantization(0.25, 3)
    result = backend.run(ops.fully_connected, src, weights, activation=leaky, quantization=halves)
    assert result.array.ravel().tolist() == [-7, 3, 3, 33]


def test_a_descriptor_counts_x_along_the_width(backend):
    descriptor = ops.Convolution3dDescriptor(stride_z=2, stride_y=3, dilation_x=3, pad_front=1, pad_right=1)
    src, weights = np.arange(60, dtype=np.float32), np.float32([1, 2, 3, 4])
    arguments = ops.Conv3dInfo.from_descriptor(descriptor).arguments()
    result = backend.run(
        ops.conv3d, src.reshape(1, 3, 4, 5, 1), weights.reshape(2, 1, 2, 1, 1), np.float32([0]), **arguments
    )
    assert result.shape == (1, 2, 2, 3, 1)
    assert result.ravel().tolist() == [12, 19, 6, 117, 124, 51, 358, 368, 148, 508, 518, 208]


def test_an_activation_means_the_same_as_an_argument_and_in_a_descriptor():
    convert, describe = ops.Conv3dInfo.from_descriptor, ops.Convolution3dDescriptor
    attached = convert(describe(activation="relu6"), fast_math=True)
    assert attached == convert(describe(), activation=ops.Activation("bounded_relu", 6), fast_math=True)
    assert attached.arguments()["activation"].bounds == (0, 6)
    assert attached.arguments()["fast_math"]


def test_conv3d_info_puts_the_depth_first():
    info = ops.Conv3dInfo(
        stride=ops.Size3D(1, 2, 3), padding=ops.Padding3D.symmetric(4, 5, 6), round_type="ceil"
    )
    assert info.arguments() == {
        "stride": (3, 2, 1),
        "padding": ((6, 6), (5, 5), (4, 4)),
        "dilation": (1, 1, 1),
        "rounding": "ceil",
        "activation": None,
        "fast_math": False,
    }
    with pytest.raises(dsl.Error, match="stride_y: input should be greater than 0"):
        ops.Convolution3dDescriptor(stride_y=0)


IMAGE, BYTES, UNIT = floats(1, 5, 6, 4), signed(1, 5, 6, 4), {"quantization": dsl.Quantization(1)}


@pytest.mark.parametrize(
    ("operator", "inputs", "arguments", "message"),
    [
        (ops.conv2d, [IMAGE, floats(6, 3, 4, 2)], {}, "height is larger than the padded input"),
        (ops.depthwise_conv2d, [IMAGE, floats(3, 3, 4)], {"dilation": (1, 3)}, "width is larger"),
        (ops.conv3d, [floats(1, 2, 5, 6, 4), floats(3, 1, 1, 4, 2)], {}, "depth is larger"),
        (ops.conv2d, [IMAGE, floats(8, 3, 3, 4)], {}, "laid out (kh, kw, ci / groups, co)"),
        (ops.depthwise_conv2d, [IMAGE, floats(1, 3, 3, 4)], {}, "axes (kh, kw, c * m)"),
        (ops.depthwise_conv2d, [IMAGE, floats(4, 3, 3)], {}, "laid out (kh, kw, c * m)"),
        (ops.conv3d, [floats(1, 2, 5, 6, 4), floats(2, 4, 1, 1, 1)], {}, "laid out (kd, kh, kw, ci, co)"),
        (ops.fully_connected, [floats(2, 3), floats(5, 3)], {}, "laid out (ci, co)"),
        (ops.conv2d, [floats(5, 6, 4), floats(3, 3, 4, 2)], {}, "src must have the axes (n, h, w, ci)"),
        (ops.conv2d, [IMAGE, floats(3, 3, 2, 5)], {"groups": 2}, "cannot share 5 output channels"),
        (ops.conv2d, [IMAGE, floats(3, 3, 4, 2), floats(1)], {}, "bias has shape (1,)"),
        (ops.conv2d, [IMAGE, floats(3, 3, 4, 2)], {"stride": (1, 0)}, "stride along the width must be"),
        (ops.conv2d, [IMAGE, floats(3, 3, 4, 2)], {"stride": (-1, 1), "padding": "same"}, "stride along"),
        (ops.conv2d, [IMAGE, floats(3, 3, 4, 2)], {"stride": 2}, "stride: give two whole numbers, got 2"),
        (ops.depthwise_conv2d, [IMAGE, floats(3, 3, 4)], {"dilation": (0, 1)}, "dilation along the height"),
        (ops.conv2d, [IMAGE, floats(1, 1, 4, 2)], {"padding": ((0, 0), (-1, 0))}, "must not be negative"),
        (ops.conv2d, [IMAGE, floats(1, 1, 4, 2)], {"padding": (1, 1)}, "(before, after) for each spatial"),
        (ops.conv2d, [IMAGE, floats(1, 1, 4, 2)], {"padding": [(1, 1)]}, "padding needs 2 pairs"),
        (ops.conv2d, [IMAGE, floats(1, 1, 4, 2)], {"padding": "full"}, '"same", "same_lower" or "valid"'),
        (ops.transpose_conv2d, [IMAGE, floats(1, 1, 4, 2)], {"stride": (0, 1)}, "greater than 0"),
        (ops.transpose_conv2d, [IMAGE, floats(1, 1, 4, 2)], {"padding": ((3, 2), (0, 0))}, "no output"),
        (ops.conv2d, [IMAGE, np.ones((3, 3, 4, 2), np.int32)], {}, "weights is s32, but must be f32 or f16"),
        (ops.conv2d, [BYTES, signed(3, 3, 4, 2), floats(2)], UNIT, "bias is f32, but must be s32"),
        (ops.conv2d, [BYTES, signed(3, 3, 4, 2)], {}, "pass quantization="),
        (ops.conv2d, [BYTES, signed(3, 3, 4, 2, scales=[1] * 4, axis=2)], UNIT, "each output channel"),
        (
            ops.conv2d,
            [signed(1, 5, 6, 2, scales=[1, 2]), signed(3, 3, 2, 2)],
            UNIT,
            "src must have one scale",
        ),
        (ops.batch_matmul, [floats(2, 3), floats(4, 5)], {}, "3 columns and rhs has 4 rows"),
        (ops.batch_matmul, [floats(3), floats(3, 5)], {}, "needs two axes"),
        (ops.batch_matmul, [floats(2, 1, 3), floats(4, 3, 5)], {}, "does not broadcast"),
    ],
)
def test_bad_calls_name_their_cause(operator, inputs, arguments, message):
    status = generator.backend("numpy").validate(operator, *inputs, **arguments)
    assert not status
    assert message in str(status)


def test_a_wrong_number_of_scales_is_refused():
    with pytest.raises(dsl.Error, match="3 scales do not match axis -1"):
        generator.Tensor(np.zeros((3, 3, 4), np.int8), dsl.Quantization([1, 2, 3]))
