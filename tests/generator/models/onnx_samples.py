"""For each ONNX operator that is imported, sample nodes that between them set every field that it ever had.

A sample has its first inputs, then fields by name. A field is an attribute, a constant input or an output,
as the opset has it. The first fields are always set. Each later dictionary is one more node, which is made in
the opsets that have all of its fields.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser

from .files import floats

OUTPUT = object()  # as a field's value, it asks for the output of that name


class Sample(NamedTuple):
    inputs: list
    fields: dict
    variations: list


class Constant(NamedTuple):
    value: np.ndarray


def sample(inputs, fields=None, *variations):
    """A variation may bring its own `inputs`, and be for the opsets `since` one or `before` one.

    If ONNX Runtime cannot judge it, it gives the `right` outputs, or the variation that it is the `same_as`.
    """
    return Sample(inputs, fields or {}, [{}, *variations])


def integers(*shape, dtype="int32", low=-9):
    return np.random.default_rng(shape).integers(low, 100, shape).astype(dtype)


def steps(*shape):
    return integers(*shape, dtype="uint8", low=0)


def q(scale, zero, dtype="uint8"):
    return [Constant(np.float32(scale)), Constant(np.array(zero, dtype))]


X, IMAGE, ROW = floats(2, 3, 4), floats(1, 4, 5, 6), floats(4)
POSITIVE, FLAGS, CHANNELS = np.abs(X) + 0.5, X > 0, [floats(4, seed=seed) ** 2 for seed in range(4)]
INTEGERS, DIVISORS = integers(2, 3, 4), np.int32([3, -7, 5, -2])
BYTES = [steps(1, 4, 5, 6), *q(0.05, 40)]
ALPHA = {"alpha": 0.3}
WINDOWS = [
    {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
    {"auto_pad": "SAME_LOWER", "strides": [2, 2]},
    {"auto_pad": "VALID"},
    {"pads": [1, 0, 0, 1]},
    {"dilations": [2, 1]},
]
CONVOLUTIONS = [*WINDOWS, {"kernel_shape": [2, 3]}]
POOL, CEILING = {"kernel_shape": [2, 3]}, {"ceil_mode": 1, "strides": [2, 2]}
OVERHANGING = {"ceil_mode": 1, "kernel_shape": [7, 3], "strides": [3, 2], "pads": [1, 0, 0, 0]}
AVERAGES = [*WINDOWS, CEILING, OVERHANGING, {"count_include_pad": 1, "pads": [1, 1, 0, 1]}]
NORMALIZING = [
    {"epsilon": 0.5},
    {"stash_type": TensorProto.FLOAT16, "same_as": {}},
    {"stash_type": TensorProto.DOUBLE},
]
SPARSE = helper.make_sparse_tensor(*map(numpy_helper.from_array, (ROW[:2], np.int64([1, 4]))), [2, 3])
DENSE = np.float32([[0, ROW[0], 0], [0, ROW[1], 0]])
DOUBLED = {"scales": [1.0, 1.0, 2.0, 1.5]}
ON_BYTES = {"since": 13, "inputs": [steps(1, 5, 6, 3)], "scales": [1.0, 2.0, 1.5, 1.0]}


def binary(a, b, *more):
    column = b[0, :, :1].copy()
    old_broadcast = {
        "inputs": [a, column[:, 0]],
        "broadcast": 1,
        "axis": 1,
        "same_as": {"inputs": [a, column]},
    }
    return sample([a, b[::-1].copy()], {}, old_broadcast, {"since": 7, "inputs": [a, b[0, 0]]}, *more)


def reduction(x):
    axes = [{"axes": [1]}, {"axes": [0, 2], "keepdims": 0}, {"since": 11, "axes": [-1]}]
    return sample([x], {}, *axes, {"noop_with_empty_axes": 1}, {"noop_with_empty_axes": 1, "keepdims": 0})


def each(kinds, given):
    return dict.fromkeys(kinds.split(), given)


HEADS = [floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 8, seed=1)]
JOINED = [floats(2, 3, 32, seed=seed) for seed in range(3)]
PAST = {"past_key": floats(2, 2, 4, 8), "past_value": floats(2, 2, 4, 8, seed=1)}
PRESENT = {"present_key": OUTPUT, "present_value": OUTPUT}
CACHES = {"cos_cache": np.cos(floats(9, 4)), "sin_cache": np.sin(floats(9, 4))}
POSITIONS = np.int64([[0, 4, 2], [8, 1, 1]])
SEEN = floats(3, 5) > -0.5
SKIPPING = [
    {"epsilon": 0.5},
    {"bias": ROW},
    {"input_skip_bias_sum": OUTPUT, "mean": OUTPUT, "inv_std_var": OUTPUT},
]


def recurrent(gates, functions, *more):
    """Of 5 steps, a batch of 2, 3 inputs and 4 units."""
    one, two = (
        [floats(5, 2, 3), *(Constant(floats(ways, 4 * gates, n) / 2) for n in (3, 4))] for ways in (1, 2)
    )
    return sample(
        one,
        {"hidden_size": 4, "Y_h": OUTPUT},
        {"B": floats(1, 8 * gates), "initial_h": floats(1, 2, 4), "clip": 0.75},
        {"direction": "reverse", "sequence_lens": np.int32([3, 5])},
        {"direction": "bidirectional", "inputs": two, "B": floats(2, 8 * gates)},
        {"direction": "bidirectional", "inputs": two, "sequence_lens": np.int32([4, 1])},
        {
            "activations": ["HardSigmoid", "LeakyRelu", "Softsign"][:functions],
            "activation_alpha": [0.3, 0.1][:functions],
            "activation_beta": [0.4],
        },
        {"layout": 1, "initial_h": floats(5, 1, 4)},
        {"output_sequence": 1, "same_as": {}},
        *more,
    )


def body(text, **constants):
    graph = parser.parse_graph(f"body {text}")
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return graph


BRANCHES = {
    f"{name}_branch": body("() => (float[4] y) { y = Identity (c) }", c=value)
    for name, value in (("then", ROW), ("else", -ROW))
}
TURN = body(
    """(int64 turn, bool go, float[4] a) => (bool on, float[4] b, float[4] each) {
        on = Identity (go)  b = Mul (a, c)  each = Neg (a)
    }""",
    c=ROW,
)
STEP = body("(float[4] a, float[4] x) => (float[4] b, float[4] each) { b = Add (a, x)  each = Tanh (b) }")
CORNERS = floats(2, 12, 2) / 2
BOXES = [np.concatenate([CORNERS, CORNERS + 1], axis=2), floats(2, 3, 12)]
POINTS = floats(1, 3, 7, 2)
STANDARD = {
    **each(
        "BlackmanWindow HammingWindow HannWindow",
        sample(
            [],
            {"size": 10},
            {"periodic": 0},
            {"output_datatype": TensorProto.FLOAT16},
            {"alpha": 0.6, "beta": 0.3},
        ),
    ),
    **each("Ceil Cos Erf Exp Floor HardSwish Identity IsNaN Mish Reciprocal Round", sample([X])),
    **each("Sigmoid Sin Size Softplus Softsign Tanh", sample([X])),
    **each("Abs Neg Sign", sample([X], {}, {"inputs": [INTEGERS]})),
    **each("Log Sqrt", sample([POSITIVE])),
    **each("Elu LeakyRelu Swish ThresholdedRelu", sample([X], {}, ALPHA)),
    **each("Add Div Mul Sub", binary(X, POSITIVE, {"since": 7, "inputs": [INTEGERS, DIVISORS]})),
    **each("Greater GreaterOrEqual Less LessOrEqual", binary(X, X)),
    **each("And Or Xor", binary(FLAGS, FLAGS)),
    **each("Max Mean Min Sum", sample([X, POSITIVE, -X])),
    **each("ArgMax ArgMin", sample([X.round()], {}, {"axis": 2}, {"keepdims": 0}, {"select_last_index": 1})),
    **each("GlobalAveragePool GlobalMaxPool", sample([IMAGE])),
    **each("LogSoftmax Softmax", sample([X], {}, {"axis": 0}, {"axis": 1}, {"axis": 2})),
    **each("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin", reduction(X)),
    **each("ReduceProd ReduceSum ReduceSumSquare", reduction(X)),
    **each("DepthToSpace SpaceToDepth", sample([floats(1, 8, 2, 4)], {"blocksize": 2}, {"mode": "CRD"})),
    "Attention": sample(
        HEADS,
        {},
        {"scale": 0.2, "softcap": 1.5, "softmax_precision": TensorProto.FLOAT},
        {"is_causal": 1},
        {"attn_mask": SEEN},
        {"attn_mask": floats(2, 1, 3, 5), "is_causal": 1},
        {"is_causal": 1, **PAST, **PRESENT, "inputs": [floats(2, 4, 5, 8), *HEADS[1:]]},
        {"inputs": JOINED, "q_num_heads": 4, "kv_num_heads": 4},
        {"nonpad_kv_seqlen": [4, 3]},
        {"left_window_size": 1, "right_window_size": 2},
        {"qk_matmul_output": OUTPUT, "qk_matmul_output_mode": 1, **PAST, **PRESENT},
    ),
    "AveragePool": sample([IMAGE], POOL, *AVERAGES),
    "BatchNormalization": sample(
        [IMAGE, *CHANNELS],
        {"is_test": 1},
        {"epsilon": 0.5},
        {"since": 7, "momentum": 0.1},
        {"since": 7, "spatial": 0, "inputs": [X, *(floats(3, 4, seed=seed) ** 2 for seed in range(4))]},
        {"before": 7, "momentum": 0.1, "spatial": 1},
        {"since": 15, "inputs": [IMAGE.astype(np.float16), *CHANNELS]},
        {"training_mode": 1},
        *(
            {name: OUTPUT}
            for name in ["mean", "var", "saved_mean", "saved_var", "running_mean", "running_var"]
        ),
    ),
    "Cast": sample(
        [X * 9],
        {"to": TensorProto.INT32},
        {"to": TensorProto.BOOL, "inputs": [np.float64([0.0, -0.0, 1e-300, np.nan, 256])]},
        {"to": TensorProto.UINT8, "inputs": [INTEGERS * 9]},
        {"saturate": 0},
        {"round_mode": "down"},
    ),
    "CastLike": sample(
        [X * 9, INTEGERS], {}, {"inputs": [X, FLAGS]}, {"saturate": 0}, {"round_mode": "down"}
    ),
    "Celu": sample([X], {}, ALPHA, {"alpha": -2.0}),
    "Clip": sample([X], {}, {"min": -0.5}, {"max": 0.5}, {"min": 0.5, "max": -0.5}),
    "Concat": sample([X, POSITIVE], {"axis": 1}, {"since": 11, "axis": -1}),
    "Constant": sample(
        [],
        {"value": numpy_helper.from_array(X)},
        {"value": None, "sparse_value": SPARSE, "right": [DENSE]},
        {"value": None, "value_float": 1.5},
        {"value": None, "value_floats": [1.5, 2.0]},
        {"value": None, "value_int": 3},
        {"value": None, "value_ints": [3, 4]},
        {"value": None, "value_string": "a"},
        {"value": None, "value_strings": ["a"]},
    ),
    "ConstantOfShape": sample(
        [Constant(np.int64([2, 3]))], {}, {"value": numpy_helper.from_array(DIVISORS[:1])}
    ),
    "Conv": sample(
        [IMAGE, floats(4, 4, 2, 3)],
        {},
        *CONVOLUTIONS,
        {"B": ROW},
        {"group": 2, "inputs": [IMAGE, floats(4, 2, 2, 3)]},
    ),
    "ConvInteger": sample(
        [steps(1, 4, 5, 6), Constant(steps(4, 4, 2, 3))],
        {},
        *CONVOLUTIONS,
        {"x_zero_point": np.uint8(9), "w_zero_point": np.uint8(40), "pads": [1, 0, 0, 1]},
        {"group": 2, "w": steps(4, 2, 2, 3)},
    ),
    "ConvTranspose": sample(
        [IMAGE, floats(4, 4, 2, 3)],
        {},
        *CONVOLUTIONS,
        {"B": ROW},
        {"group": 2},
        {"strides": [2, 3], "output_padding": [1, 2]},
        {"strides": [2, 2], "output_shape": [9, 12]},
        {"strides": [2, 2], "output_shape": [9, 12], "auto_pad": "SAME_UPPER"},
    ),
    "CumSum": sample([X], {"axis": 1}, {"exclusive": 1}, {"reverse": 1}),
    "DFT": sample(
        [floats(2, 12, 7, 1)],
        {},
        {"axis": 2},
        {"axis": 1, "onesided": 1},
        {"axis": 2, "onesided": 1},
        {"axis": 1, "dft_length": 16},
        {"axis": 1, "dft_length": 5, "inverse": 1, "inputs": [floats(2, 12, 2)]},
        {"axis": 1, "inverse": 1, "inputs": [floats(2, 11, 2)]},
        {"axis": 1, "inverse": 1, "onesided": 1, "inputs": [np.float32([[[1, 0], [2, 3], [-1, 0]]])]},
    ),
    "DequantizeLinear": sample(
        [steps(2, 3, 4)],
        {"x_scale": 0.5},
        {"x_zero_point": np.uint8(7)},
        {"axis": 2, "x_scale": ROW, "x_zero_point": steps(4)},
        {"axis": 1, "block_size": 2, "x_scale": floats(2, 2, 4), "x_zero_point": steps(2, 2, 4)},
        {"output_dtype": TensorProto.FLOAT16},
    ),
    "Dropout": sample(
        [X],
        {"is_test": 1},
        {"ratio": 0.25},
        {"seed": 3},
        {"since": 12, "mask": OUTPUT},
        {"since": 10, "before": 12, "mask": OUTPUT, "right": [X, np.ones(X.shape, bool)]},
        {"before": 10, "mask": OUTPUT, "right": [X, np.ones_like(X)]},
        {"training_mode": np.False_},
        {"training_mode": np.True_},
        {"is_test": 0},
    ),
    "DynamicQuantizeLinear": sample([X], {"y_scale": OUTPUT, "y_zero_point": OUTPUT}, {"inputs": [POSITIVE]}),
    "Einsum": sample(
        [X, floats(4, 5)],
        {"equation": "...j,jk"},
        {"equation": "iji,kk->jk", "inputs": [floats(3, 2, 3), floats(4, 4)]},
        {"equation": "iij", "inputs": [floats(3, 3, 2)]},
        {"inputs": [INTEGERS, integers(4, 5)]},
    ),
    "Equal": binary(INTEGERS // 40, INTEGERS // 40),
    "Expand": sample([floats(3, 1)], {"shape": [2, 1, 4]}),
    "Flatten": sample([X], {}, {"axis": 0}, {"since": 11, "axis": -1}),
    "GRU": recurrent(3, 2, {"linear_before_reset": 1, "B": floats(1, 24)}),
    "Gather": sample([X, np.int64([[1, 0]])], {}, {"axis": 2}),
    "GatherElements": sample([X, FLAGS.astype(np.int64)], {}, {"axis": 2}),
    "GatherND": sample([X, np.int64([[1, 0], [-1, 2]])], {}, {"batch_dims": 1}),
    "Gelu": sample([X], {}, {"approximate": "tanh"}),
    "Gemm": sample(
        [floats(4, 4), floats(4, 4, seed=1), floats(4, 4, seed=2)],
        {},
        ALPHA,
        {"beta": 0.0},
        {"beta": 2.0},
        {"transA": 1},
        {"transB": 1},
        {"broadcast": 1, "C": ROW},
        {"since": 9, "alpha": 2.0, "inputs": [integers(2, 4), integers(4, 4), DIVISORS]},
        {"since": 29, "transA": 1, "inputs": [X, floats(3, 4), ROW]},
    ),
    "GridSample": sample(
        [IMAGE, POINTS],
        {},
        {"align_corners": 1, "padding_mode": "reflection"},
        {"mode": "nearest", "padding_mode": "border"},
        {"mode": "bicubic", "before": 20},
        {"mode": "cubic", "since": 20, "padding_mode": "reflection"},
        {"since": 20, "inputs": [floats(1, 2, 3, 4, 5), floats(1, 2, 3, 2, 3)]},
    ),
    "GroupNormalization": sample(
        [IMAGE, *CHANNELS[:2]],
        {"num_groups": 4},
        {"since": 21, "num_groups": 2},
        {"before": 21, "num_groups": 2, "inputs": [IMAGE, ROW[:2], ROW[2:]]},
        *NORMALIZING,
    ),
    "HardSigmoid": sample([X], {}, ALPHA, {"beta": 0.1}),
    "If": sample([np.array(True)], BRANCHES, {"inputs": [np.array(False)]}, {"cond": np.False_}),
    "InstanceNormalization": sample([IMAGE, *CHANNELS[:2]], {}, {"epsilon": 0.5}),
    "IsInf": sample(
        [np.float32([np.inf, -np.inf, np.nan, 1])], {}, {"detect_negative": 0}, {"detect_positive": 0}
    ),
    "LRN": sample([IMAGE], {"size": 3}, ALPHA, {"beta": 0.5, **ALPHA}, {"bias": 2.0}),
    "LSTM": recurrent(
        4, 3, {"initial_c": floats(1, 2, 4), "P": floats(1, 12), "Y_c": OUTPUT}, {"input_forget": 1}
    ),
    "LayerNormalization": sample(
        [X, ROW],
        {},
        {"B": ROW},
        {"axis": 1, "inputs": [X, X[0]]},
        {"Mean": OUTPUT},
        {"InvStdDev": OUTPUT},
        *NORMALIZING,
    ),
    "Loop": sample(
        [Constant(np.int64(7)), Constant(np.True_), ROW],
        {"body": TURN, "v_final_and_scan_outputs": OUTPUT},
        {"M": 2},
    ),
    "LpNormalization": sample([X], {}, {"axis": 1}, {"p": 1}),
    "MatMul": sample(
        [X, floats(4, 2)], {}, {"inputs": [X, ROW]}, {"since": 9, "inputs": [INTEGERS, DIVISORS]}
    ),
    "MatMulInteger": sample(
        [steps(2, 3, 9), Constant(integers(9, 5, dtype="int8"))],
        {},
        {"a_zero_point": np.uint8(9), "b_zero_point": np.int8([1, 0, -3, 7, 2])},
        {"inputs": [steps(9), steps(2, 9, 5)]},
    ),
    "MaxPool": sample(
        [IMAGE.round()],
        POOL,
        *WINDOWS,
        CEILING,
        OVERHANGING,
        {"Indices": OUTPUT, "pads": [1, 2, 1, 1]},
        {"Indices": OUTPUT, "storage_order": 1},
        {"Indices": OUTPUT, "dilations": [2, 2], "pads": [1, 1, 1, 1], **CEILING},
        {"since": 12, "Indices": OUTPUT, "inputs": BYTES[:1]},
    ),
    "MeanVarianceNormalization": sample([IMAGE], {}, {"axes": [1, 2]}, {"epsilon": 0.5}),
    "Mod": sample(
        [INTEGERS, DIVISORS],
        {},
        {"fmod": 1},
        {"fmod": 1, "inputs": [np.float32([1, -1e8, 5, 7]), np.float32([0.1, 3, np.inf, -2])]},
        {"since": 28, "inputs": [np.float32([1, -1e8, 5, 7]), np.float32([0.1, 3, np.inf, -2])]},
    ),
    "NonMaxSuppression": sample(
        BOXES,
        {"max_output_boxes_per_class": [5]},
        {"iou_threshold": [0.3], "score_threshold": [0.1]},
        {"iou_threshold": [0.4], "center_point_box": 1},
        {"max_output_boxes_per_class": [2**62], "iou_threshold": [0.5]},
        {"score_threshold": [9.0]},
    ),
    "Not": sample([FLAGS]),
    "PRelu": sample(
        [X, POSITIVE],
        {},
        {"since": 7, "inputs": [X, ROW]},
        {"before": 7, "inputs": [X, ROW[:3]], "same_as": {"inputs": [X, ROW[:3, None]]}},
        {"since": 9, "inputs": [INTEGERS, DIVISORS]},
    ),
    "Pad": sample(
        [X],
        {"pads": [0, 1, 2, 1, 0, -1]},
        {"value": 2.0},
        {"constant_value": 2.0},
        {"mode": "edge", "constant_value": 2.0},
        {"mode": "reflect", "pads": [0, 1, 2, 1, 0, 3]},
        {"since": 19, "mode": "wrap", "pads": [0, 1, 2, 1, 0, 3]},
        {"axes": [-1, 0], "pads": [1, 0, 2, 1]},
    ),
    "Pow": binary(
        POSITIVE,
        X,
        {"since": 12, "inputs": [X, DIVISORS]},
        {"since": 12, "inputs": [np.int32([7, -1, 1, 0, -3, 2]), np.int64([9, -3, 70, 0, 5, -1])]},
        {"since": 12, "inputs": [np.int64([7, 9, 1000, 8]), np.float32([13, 0.5, 1.5, -0.5])]},
    ),
    "QLinearConv": sample(
        [*BYTES, Constant(steps(4, 4, 2, 3)), *q(0.01, 50), *q(0.1, 128)],
        {},
        *CONVOLUTIONS,
        {"B": DIVISORS * 500},
        {"w_scale": CHANNELS[0] / 99, "w_zero_point": np.uint8([50] * 4)},
        {"group": 2, "w": steps(4, 2, 2, 3)},
    ),
    "QLinearMatMul": sample(
        [steps(2, 3, 4), *q(0.05, 40), steps(4, 4), *q(0.01, 50), *q(0.1, 128)],
        {},
        {"b_scale": CHANNELS[0] / 99, "b_zero_point": steps(4)},
        {"b": steps(2, 4, 4), "b_scale": floats(2, 1, 4) ** 2 / 99, "b_zero_point": steps(2, 1, 4)},
    ),
    "QuantizeLinear": sample(
        [X * 9],
        {"y_scale": 0.1},
        {"y_zero_point": np.int8(7)},
        {"inputs": [INTEGERS], "y_scale": 2.0, "before": 19},
        {"axis": 2, "y_scale": CHANNELS[0], "y_zero_point": steps(4)},
        {"axis": 1, "block_size": 2, "y_scale": floats(2, 2, 4) ** 2, "y_zero_point": steps(2, 2, 4)},
        {"output_dtype": TensorProto.INT16},
        {"saturate": 0},
        {"precision": TensorProto.FLOAT16},
        {"precision": TensorProto.DOUBLE},
    ),
    "RMSNormalization": sample([X, ROW], {}, {"axis": 1, "inputs": [X, X[0]]}, *NORMALIZING),
    "RNN": recurrent(1, 1),
    "Range": sample([], {"start": 1.0, "limit": -2.0, "delta": -0.75}, {"stash_type": TensorProto.DOUBLE}),
    "ReduceLogSum": reduction(POSITIVE),
    "Relu": sample([X], {}, {"since": 14, "inputs": [INTEGERS]}),
    "Reshape": sample([X], {"shape": [0, -1]}, {"allowzero": 1, "shape": [0, 5], "inputs": [floats(3, 0)]}),
    "Resize": sample(
        [IMAGE],
        {"roi": np.float32([]), **DOUBLED},
        {"scales": [1.0, 1.0, 0.75, 2.0]},
        {"mode": "linear"},
        {"scales": np.float32([]), "sizes": [1, 4, 7, 3]},
        {"coordinate_transformation_mode": "align_corners"},
        {"nearest_mode": "ceil"},
        {"mode": "cubic", "cubic_coeff_a": -0.5},
        {"mode": "cubic", "exclude_outside": 1},
        {"mode": "linear", "antialias": 1, "scales": [1.0, 1.0, 0.5, 0.5]},
        {"scales": None, "axes": [3, 2], "sizes": [9, 3], "keep_aspect_ratio_policy": "not_smaller"},
        {
            "coordinate_transformation_mode": "tf_crop_and_resize",
            "roi": [0.0, 0.0, 0.25, -0.5, 1.0, 1.0, 1.5, 0.75],
            "extrapolation_value": 7.0,
            "mode": "linear",
        },
        ON_BYTES,
        ON_BYTES | {"mode": "linear"},
        ON_BYTES | {"mode": "linear", "inputs": [integers(1, 5, 6, 3, dtype="int8")]},
    ),
    "RotaryEmbedding": sample(
        HEADS[:1],
        {**CACHES, "position_ids": POSITIONS},
        {"interleaved": 1},
        {"rotary_embedding_dim": 4, **{name: each[:, :2] for name, each in CACHES.items()}},
        {"inputs": JOINED[:1], "num_heads": 4},
        {"position_ids": None, **{name: each[POSITIONS] for name, each in CACHES.items()}},
    ),
    "STFT": sample(
        [floats(2, 40, 1)],
        {"frame_step": 6, "frame_length": 16},
        {"window": floats(16)},
        {"window": floats(7), "frame_length": None, "onesided": 0},
        {"inputs": [floats(2, 40, 2)], "onesided": 0},
    ),
    "Scan": sample(
        [ROW, floats(7, 4)],
        {"body": STEP, "num_scan_inputs": 1, "final_state_and_scan_outputs": OUTPUT},
        {"inputs": [ROW, floats(2, 4)], "scan_input_directions": [1]},
        {"inputs": [ROW, floats(4, 6)], "scan_input_axes": [1], "scan_output_axes": [1]},
        {"scan_output_directions": [1]},
    ),
    "ScatterElements": sample(
        [X, Constant(np.int64([[[1, 0], [-1, 1]]])), floats(1, 2, 2)],
        {},
        {"axis": 2},
        *({"since": since, "reduction": name} for name, since in {"add": 16, "mul": 16, "max": 18}.items()),
    ),
    "TensorScatter": sample(
        [X, floats(2, 2, 4)],
        {},
        {"write_indices": [1, 0]},
        {"write_indices": [2, 4], "mode": "circular"},
        {"inputs": [X, floats(2, 3, 1)], "axis": -1},
    ),
    "ScatterND": sample(
        [X, Constant(np.int64([[1, 2], [0, -1]])), floats(2, 4)],
        {},
        *(
            {"since": since, "reduction": name, "indices": [[1, 2], [0, 1], [1, -1]], "updates": floats(3, 4)}
            for name, since in {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}.items()
        ),
        {
            "since": 29,
            "reduction": "mean",
            "inputs": [-INTEGERS, Constant(np.int64([[1], [1]])), INTEGERS // 3],
        },
    ),
    "Selu": sample([X], {}, ALPHA, {"gamma": 2.0}),
    "Shape": sample([X], {}, {"start": -2}, {"end": 1}),
    "Slice": sample(
        [X], {"starts": [1, -2], "ends": [9, -1]}, {"axes": [2, 1]}, {"steps": [-1, 2], "ends": [-9, 3]}
    ),
    "Split": sample(
        [X],
        {"outputs": OUTPUT, "num_outputs": 2},
        {"axis": 2},
        {"axis": 1, "num_outputs": 2},
        {"before": 18, "axis": 2, "split": [1, 3]},
        {"axis": 2, "split": [1, 3], "num_outputs": None},
    ),
    "Squeeze": sample([floats(1, 3, 1)], {}, {"axes": [2]}),
    "Tile": sample([X], {"repeats": [2, 1, 3]}),
    "TopK": sample(
        [X.round()], {"k": 2, "K": [2], "Indices": OUTPUT}, {"axis": 1}, {"largest": 0}, {"sorted": 1}
    ),
    "Transpose": sample([X], {}, {"perm": [1, 0, 2]}),
    "Trilu": sample([X], {}, {"k": -1}, {"upper": 0}),
    "Unsqueeze": sample([X], {"axes": [3, 0]}),
    "Upsample": sample(
        [IMAGE],
        {"height_scale": 2.0, "width_scale": 1.5, **DOUBLED},
        {"since": 7, "mode": "linear"},
        {"before": 7, "mode": "bilinear", "same_as": {"mode": "linear"}},
    ),
    "Where": sample([FLAGS, X, ROW]),
}

MICROSOFT = {
    **each("QLinearAdd QLinearMul", sample([*BYTES, steps(6), *q(0.03, 20), *q(0.1, 100)])),
    "BiasGelu": sample([X, ROW]),
    "Attention": sample(
        [JOINED[0], Constant(floats(32, 96) / 6), Constant(floats(96))],
        {"num_heads": 4},
        {"unidirectional": 1, "scale": 0.2},
        {"mask_index": np.int32([2, 3]), "mask_filter_value": -3.0},
        {"mask_index": np.int32([[1, 0, 1], [1, 1, 0]]), "attention_bias": floats(1, 4, 3, 3)},
        {"past": floats(2, 2, 4, 5, 8), "present": OUTPUT, "unidirectional": 1},
        {"qkv_hidden_sizes": [24, 24, 48]},
        {"do_rotary": 1},
        {"rotary_embedding_dim": 4},
        {"past_present_share_buffer": 1},
        {"past_sequence_length": np.int32([1])},
    ),
    "DequantizeLinear": STANDARD["DequantizeLinear"],
    "DynamicQuantizeMatMul": sample(
        [X, Constant(integers(4, 4, dtype="int8")), Constant(CHANNELS[0] / 99)],
        {},
        {"b_zero_point": np.int8([1, 0, -3, 7]), "bias": ROW},
    ),
    "EmbedLayerNormalization": sample(
        [np.int32(POSITIONS), np.int32(POSITIONS % 2), floats(9, 4), floats(10, 4), floats(2, 4), ROW, -ROW],
        {"mask_index": OUTPUT},
        {"epsilon": 0.5, "position_ids": np.int32(POSITIONS[::-1])},
        {
            "mask": np.int32([[1, 1, 0], [1, 0, 0]]),
            "mask_index": OUTPUT,
            "embedding_sum": OUTPUT,
            "mask_index_type": 1,
        },
    ),
    "FastGelu": sample([X], {}, {"bias": ROW}),
    "FusedMatMul": sample(
        [floats(2, 4, 4), floats(4, 4)],
        {},
        ALPHA,
        {"transA": 1},
        {"transB": 1},
        {"transBatchA": 1},
        {"transBatchB": 1},
    ),
    "GatherBlockQuantized": sample(
        [Constant(steps(9, 16) * 7), POSITIONS, Constant(floats(9, 2))],
        {"block_size": 16},
        {"zero_points": steps(9, 1) * 3, "gather_axis": 0, "quantize_axis": 1},
        {"bits": 8, "scales": floats(9, 1)},
    ),
    "Gelu": sample([X]),
    "GroupQueryAttention": sample(
        [floats(1, 3, 32), floats(1, 3, 16), floats(1, 3, 16, seed=1)],
        {"num_heads": 4, "kv_num_heads": 2, "seqlens_k": np.int32([6]), "total_sequence_length": np.int32(7)}
        | {name: each[:1] for name, each in PAST.items()}
        | PRESENT,
        {"scale": 0.2, "softcap": 1.5, "causal": 1},
        {"local_window_size": 2},
        {"attention_bias": floats(1, 1, 3, 7)},
        {"inputs": [floats(1, 3, 64)]},
        {
            "seqlens_k": np.int32([2]),
            "total_sequence_length": np.int32(3),
            "past_key": None,
            "past_value": None,
        },
        *(
            {"do_rotary": 1, "num_heads": 2, "kv_num_heads": 1, "cos_cache": np.cos(floats(9, 8))}
            | {
                "sin_cache": np.sin(floats(9, 8)),
                "past_key": floats(1, 1, 4, 16),
                "past_value": -floats(1, 1, 4, 16),
            }
            | more
            for more in ({}, {"rotary_interleaved": 1}, {"position_ids": POSITIONS[:1]})
        ),
        {"smooth_softmax": 1},
        {"output_qk": OUTPUT},
        {"query_seqlens": np.int32([3])},
        *({name: ROW} for name in ("head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight")),
        *({name: 0.5} for name in ("k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon")),
        *({name: 8} for name in ("kv_cache_bit_width", "qk_output", "sliding_window_cache")),
        *({name: "PER_TENSOR"} for name in ("k_quant_type", "v_quant_type")),
    ),
    "MatMulIntegerToFloat": sample(
        [steps(2, 3, 4), Constant(steps(4, 4)), np.float32([0.05]), Constant(CHANNELS[0] / 99)],
        {},
        {"a_zero_point": np.uint8([9]), "b_zero_point": steps(4), "bias": ROW},
    ),
    "MatMulNBits": sample(
        [floats(2, 3, 40), Constant(steps(4, 3, 8) * 7), Constant(floats(4, 3) / 9)],
        {"K": 40, "N": 4, "block_size": 16},
        {"zero_points": steps(4, 2) * 3, "bias": ROW, "accuracy_level": 1},
        {"zero_points": np.float32(steps(4, 3) % 16)},
        {"bits": 8, "B": steps(4, 3, 16) * 2, "scales": floats(4, 3) / 99, "accuracy_level": 0},
        {"g_idx": np.arange(48, dtype=np.int32) // 16},
        {"weight_prepacked": 1},
    ),
    "MultiHeadAttention": sample(
        JOINED,
        {"num_heads": 4},
        {"bias": floats(96), "scale": 0.2},
        {"unidirectional": 1},
        {"key_padding_mask": np.int32([[1, 0, 1], [1, 1, 0]]), "mask_filter_value": -3.0},
        {"attention_bias": floats(1, 4, 3, 3)},
        {"past_key": floats(2, 4, 5, 8), "past_value": -floats(2, 4, 5, 8), **PRESENT},
        {"past_sequence_length": np.int32([1])},
        {"cache_indirection": np.int32([[[0]]])},
        {"qk": OUTPUT},
    ),
    "QuickGelu": sample([X], {}, ALPHA),
    "RotaryEmbedding": sample(
        [HEADS[0], POSITIONS],
        CACHES,
        {"interleaved": 1},
        {"inputs": [JOINED[0], np.int64([2])]},
        {"rotary_embedding_dim": 4, "num_heads": 4, **{name: each[:, :2] for name, each in CACHES.items()}},
        {"is_packed_batching": 1},
        {"scale": 2.0},
    ),
    "SkipLayerNormalization": sample([X, POSITIVE, ROW], {}, {"beta": -ROW}, *SKIPPING),
    "SkipSimplifiedLayerNormalization": sample([X, POSITIVE, ROW], {}, *SKIPPING),
    "QGemm": sample(
        [steps(4, 4), *q(0.05, 40), Constant(steps(4, 4)[::-1].copy()), *q(0.01, 50)],
        {"y_scale": 0.1, "y_zero_point": np.uint8(100)},
        {"transA": 1},
        {"transB": 1, "b_scale": CHANNELS[0] / 99, "b_zero_point": steps(4)},
        {"C": DIVISORS * 500},
        {"C": DIVISORS * 500, **ALPHA},
        {"C": integers(4, 4) * 50, "y_scale": None, "y_zero_point": None},
    ),
    "QLinearAveragePool": sample([*BYTES, *q(0.04, 30)], POOL, *AVERAGES, {"channels_last": 1}),
    "QLinearConcat": sample([*q(0.1, 100), *BYTES, BYTES[0], *q(0.02, 3)], {"axis": 1}),
    "QLinearGlobalAveragePool": sample([*BYTES, *q(0.01, 30)], {}, {"channels_last": 1}),
    "QLinearLeakyRelu": sample([*BYTES, *q(0.02, 100)], {}, ALPHA),
    "QLinearSigmoid": sample([*BYTES, *q(1 / 256, 0)]),
    "QLinearSoftmax": sample(
        [*BYTES, *q(1 / 256, 0)], {"opset": 13}, {"axis": 1}, {"opset": 11}, {"opset": 11, "axis": 2}
    ),
    "QuantizeLinear": sample(
        [X * 9],
        {"y_scale": 0.1},
        {"y_zero_point": np.int8(7)},
        {"axis": 2, "y_scale": CHANNELS[0], "y_zero_point": steps(4)},
    ),
}
