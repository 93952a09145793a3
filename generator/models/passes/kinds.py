"""The families of catalogue operators that the passes know."""

from acl_gen.dsl import Kernel, Operator, ops
from acl_gen.dsl.ops.common.activation import Activation, as_activation

from .. import kernels, moments, remainders
from ..graph import GraphNode


def _named(names: str) -> frozenset[Operator | Kernel]:
    return frozenset(ops.CATALOGUE[name] for name in names.split())


ELEMENTWISE = {
    kernels.pointwise,
    kernels.truncated_sqrt,
    remainders.floor_divide,
    remainders.remainder,
} | _named(
    "abs activation add cast ceil cos dequantize div equal erf exp floor greater greater_equal less "
    "less_equal log logical_and logical_not logical_or maximum minimum mul neg not_equal power prelu "
    "quantize requantize round rsqrt select sin sqrt squared_difference sub"
)
ALONG_AXES = {moments.pivoted_mean, moments.standardize} | _named(
    "argmax argmin concatenate l2_normalize log_softmax reduce_max reduce_mean reduce_min reduce_prod "
    "reduce_sum softmax"
)
CONVOLUTIONS = _named("conv2d conv3d depthwise_conv2d")
WEIGHTED = CONVOLUTIONS | _named("fully_connected transpose_conv2d")
# Each output element is one of the input's, or zero.
MOVEMENTS = _named("max_pool pad strided_slice transpose")
QUANTIZABLE = WEIGHTED | _named(
    "activation add average_pool batch_matmul concatenate mul reduce_mean resize softmax sub"
)


def activation_of(node: GraphNode) -> Activation:
    """The function that the node ends in."""
    if node.operator is ops.activation:
        return Activation(*map(node.arguments.get, ("function", "a", "b")))  # type: ignore[arg-type]
    return as_activation(node.arguments.get("activation"))
