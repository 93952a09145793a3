import pytest

from acl_gen.dsl import ops

from .running import check_against_reference

OPERATORS = [
    ops.depthwise_conv2d,
    ops.conv2d,
    ops.transpose_conv2d,
    ops.conv3d,
    ops.fully_connected,
    ops.batch_matmul,
]


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_random_shapes_match_the_reference(backend, operator):
    check_against_reference(backend, operator, operator.forms, [0, 1, 2, 3, 4, 5, 6, 7, 16, 21, 37])
