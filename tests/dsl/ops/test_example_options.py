"""`emit` and `check` pass a user's settings to an operator's examples, which must then be valid calls."""

import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops

from .running import check_against_reference

WINDOW = {"stride": (2, 1), "padding": "same", "dilation": (1, 3)}


@pytest.mark.parametrize("dtype", [dsl.f32, dsl.qasymm8_signed], ids=str)
@pytest.mark.parametrize(
    ("operator", "options"),
    [
        (ops.depthwise_conv2d, WINDOW | {"activation": "hard_swish"}),
        (ops.conv2d, WINDOW | {"groups": 4, "padding": ((0, 3), (0, 0))}),
        (ops.transpose_conv2d, {"groups": 2, "stride": (2, 2)}),
        (ops.conv3d, {"stride": (1, 2, 2), "padding": "valid", "fast_math": True}),
        (ops.batch_matmul, {"transpose_lhs": True, "transpose_rhs": False}),
        (ops.max_pool, WINDOW | {"size": (3, 2)}),
        (ops.average_pool, {"size": (2, 1, 3), "padding": "same_lower"}),
        (ops.resize, {"scales": (2, 1.5), "coordinates": "half_pixel_symmetric"}),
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
