"""`emit` and `check` pass a user's settings to an operator's examples, which must then be valid calls."""

import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.generator.project.forms import variants_of
from acl_gen.generator.project.specs import select

from .running import check_against_reference

WINDOW = {"stride": (2, 1), "padding": "same", "dilation": (1, 3)}


@pytest.mark.parametrize("dtype", [dsl.f32, dsl.qasymm8_signed], ids=str)
@pytest.mark.parametrize(
    ("operator", "options"),
    [
        (ops.depthwise_conv2d, WINDOW | {"activation": "hard_swish"}),
        (ops.conv2d, WINDOW | {"groups": 4, "padding": ((0, 3), (0, 0))}),
        (ops.transpose_conv2d, {"groups": 2, "stride": (2, 2)}),
        (ops.transpose_conv2d, {"groups": 2, "stride": (7, 5)}),
        (ops.conv3d, {"groups": 3}),
        (ops.conv3d, {"stride": (1, 2, 2), "padding": "valid", "fast_math": True}),
        (ops.batch_matmul, {"transpose_lhs": True, "transpose_rhs": False}),
        (ops.max_pool, WINDOW | {"size": (3, 2)}),
        (ops.average_pool, {"size": (2, 1, 3), "padding": "same_lower"}),
        (ops.resize, {"scales": (2, 1.5), "coordinates": "half_pixel_symmetric"}),
        (ops.resize, {"exact": True, "coordinates": "pytorch_half_pixel"}),
        (ops.resize, {"exact": True, "mode": "nearest", "rounding": "round_prefer_floor"}),
        (ops.reduce_sum, {"axis": None}),
        (ops.argmin, {"axis": 0, "last": True}),
        (ops.softmax, {"axis": 1, "beta": 2}),
    ],
    ids=str,
)
def test_settings_reach_the_call(operator, options, dtype):
    form = dsl.Form(dtype, options)
    assert options.items() <= operator.make_example(form, 5).arguments.items()
    check_against_reference(generator.backend("numpy"), operator, [form], range(9))


@pytest.mark.parametrize(
    ("operator", "dtype", "options", "name"),
    [
        ("sub", dsl.u8, {}, "sub_u8"),
        ("resize", dsl.s16, {"mode": "nearest"}, "resize_nearest_asymmetric_floor_s16"),
        ("add", dsl.s16, {"rhs": "u8"}, "add_saturate_s16_u8"),
        ("requantize", dsl.qasymm8_signed, {"to": "qu8"}, "requantize_qs8_qu8"),
        ("conv3d", dsl.f32, {"bias": False}, "conv3d_no_bias_f32"),
    ],
)
def test_types_and_tensors_beyond_the_default_forms_can_be_emitted(operator, dtype, options, name):
    choices = select([operator], [dtype], options).choices
    assert name in {variant.name for each in choices for variant in variants_of(each.subject, each.form)}
