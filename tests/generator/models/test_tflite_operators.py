"""Each TFLite operator, as the importer reads it, against LiteRT's reference kernels."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from circle_schema import circle

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs
from acl_gen.generator.models.importers.tflite import CONVERTERS, schema

from .files import Tflite, assert_agree, floats, reference
from .test_control_flow import tflite_with_bodies
from .test_detection import suppression, top_k
from .test_recurrent import lstm, ring_buffer, rnn, svdf

X = (2, 6, 4, 8)
STRIDES = {"strideH": 2, "strideW": 1}
UNARY = (
    "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6 "
    "RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQRT SQUARE TANH ZEROS_LIKE"
)
BINARY = "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW PRELU SQUARED_DIFFERENCE"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
FLAGS = np.array([True, False])


def case(kind, operands, options=None, out=("float32",), **fields):
    """Among the operands a tuple is the shape of an input, and a list or an array is a constant."""
    return pytest.param(kind, operands, options, out, fields, id=kind)


CASES = [
    *(case(kind, [X]) for kind in UNARY.split()),
    *(case(kind, [X, (4, 8)]) for kind in BINARY.split()),
    *(case(kind, [X, (4, 1)], out=["bool"]) for kind in COMPARISONS.split()),
    *(
        case(kind, [X, (8,)], kind.title(), fusedActivationFunction=2)
        for kind in ("ADD", "SUB", "MUL", "DIV")
    ),
    *(
        case(kind, [X, [1, -1]], "Reducer", keepDims=kind == "SUM")
        for kind in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    ),
    *(case(kind, [FLAGS, FLAGS[:, None]], out=["bool"]) for kind in ("LOGICAL_AND", "LOGICAL_OR")),
    case("LOGICAL_NOT", [FLAGS], out=["bool"]),
    case("RSQRT", [np.abs(floats(5))]),
    case("ADD_N", [X, X, X]),
    case("ARG_MAX", [X, [1]], "ArgMax", ["int64"], outputType=4),
    case("ARG_MIN", [X, [-1]], "ArgMin", ["int32"], outputType=2),
    case("AVERAGE_POOL_2D", [X], "Pool2D", filterHeight=3, filterWidth=2, **STRIDES),
    case(
        "MAX_POOL_2D",
        [X],
        "Pool2D",
        filterHeight=3,
        filterWidth=2,
        padding=1,
        fusedActivationFunction=1,
        **STRIDES,
    ),
    case("BATCH_MATMUL", [X, (6, 5, 8)], "BatchMatMul", adjointRhs=True),
    case("BATCH_TO_SPACE_ND", [(12, 3, 2, 5), [2, 3], [[1, 0], [0, 2]]]),
    case("SPACE_TO_BATCH_ND", [X, [2, 3], [[1, 1], [0, 2]]]),
    case("BROADCAST_ARGS", [[2, 1], [3]], out=["int32"]),
    case("BROADCAST_TO", [(4, 1), [3, 4, 5]]),
    case("CAST", [X], out=["bool"]),
    case("CAST", [floats(9) * 100], out=["int32"]),
    case("CONCATENATION", [X, (2, 6, 1, 8), floats(2, 6, 3, 8)], "Concatenation", axis=-2),
    case("CONV_2D", [X, floats(6, 3, 2, 4), floats(6)], "Conv2D", dilationWFactor=2, **STRIDES),
    case("CONV_2D", [X, (5, 3, 2, 8), (5,)], "Conv2D", padding=1, **STRIDES),
    case(
        "CONV_3D",
        [(1, 5, 6, 7, 2), floats(2, 3, 1, 2, 3), floats(3)],
        "Conv3D",
        strideD=3,
        dilationDFactor=2,
        **STRIDES,
    ),
    case(
        "DEPTHWISE_CONV_2D",
        [X, floats(1, 3, 2, 16), floats(16)],
        "DepthwiseConv2D",
        depthMultiplier=2,
        **STRIDES,
    ),
    case("CUMSUM", [X, np.array(1, np.int32)], "Cumsum"),
    case("CUMSUM", [X, np.array(-1, np.int32)], "Cumsum", exclusive=True, reverse=True),
    case("DEPTH_TO_SPACE", [X], "DepthToSpace", blockSize=2),
    case("SPACE_TO_DEPTH", [X], "SpaceToDepth", blockSize=2),
    case("DEQUANTIZE", [floats(7).astype(np.float16)]),
    case("DYNAMIC_UPDATE_SLICE", [X, (1, 2, 4, 3), [1, 9, 0, -2]]),
    case("EMBEDDING_LOOKUP", [[3, 0, 3], (4, 5)]),
    case("EXPAND_DIMS", [X, [-2]]),
    case("FILL", [[2, 3], ()]),
    case("FLOOR_DIV", [[7, -7, 7, -7, 6], [2, 2, -2, -2, -3]], out=["int32"]),
    case("FULLY_CONNECTED", [X, floats(5, 32), floats(5)], "FullyConnected"),
    case("FULLY_CONNECTED", [X, floats(5, 8), None], "FullyConnected", keepNumDims=True),
    case("GATHER", [X, [[3, 0], [1, 1]]], "Gather", axis=2),
    case("GATHER_ND", [X, [[[1, 5], [0, 2]], [[1, 0], [1, 5]]]]),
    case("GELU", [X], "Gelu", approximate=True),
    case("L2_NORMALIZATION", [X], "L2Norm"),
    case(
        "LOCAL_RESPONSE_NORMALIZATION", [X], "LocalResponseNormalization", radius=2, bias=1, alpha=2, beta=0.6
    ),
    case("LEAKY_RELU", [X], "LeakyRelu", alpha=0.3),
    *(case("MIRROR_PAD", [X, [[0, 0], [2, 1], [0, 3], [1, 0]]], "MirrorPad", mode=mode) for mode in (0, 1)),
    case("PACK", [(3, 4), (3, 4)], "Pack", valuesCount=2, axis=-1),
    case("PAD", [X, [[0, 1], [2, 1], [0, 3], [1, 0]]]),
    case("PADV2", [(3, 4), [[0, 1], [2, 1]], floats(1)]),
    case("RANGE", [np.array(x, np.float32) for x in (0, 0.3, 0.1)]),
    case("RANGE", [np.array(x, np.int32) for x in (40, 6, -3)], out=["int32"]),
    case("RANK", [X], out=["int32"]),
    case("RESHAPE", [X, [-1, 12]]),
    case("RESHAPE", [X], "Reshape", newShape=[3, -1]),
    *(
        case(kind, [X, [9, 3]], kind.title().replace("_", ""), **fields)
        for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
    case("REVERSE_V2", [X, [1]]),
    case("SELECT", [FLAGS, X, X]),
    case("SELECT_V2", [FLAGS, (3, 2), (3, 1)]),
    case("SHAPE", [X], "Shape", ["int32"], outType=2),
    case("SLICE", [X, [0, 1, 2, 3], [1, -1, 2, 4]]),
    case("SOFTMAX", [X], "Softmax", beta=0.7),
    case("SPLIT", [[1], X], "Split", ["float32"] * 3, numSplits=3),
    case("SPLIT_V", [X, [1, -1, 2], [-1]], "SplitV", ["float32"] * 3, numSplits=3),
    case("SQUEEZE", [(1, 3, 1, 2)], "Squeeze", squeezeDims=[-2]),
    case("SQUEEZE", [(1, 3, 1, 2)], "Squeeze"),
    case("STRIDED_SLICE", [X, [1, 5, 0], [2, 0, 3], [1, -2, 2]], "StridedSlice", endMask=2, shrinkAxisMask=1),
    case("TILE", [(2, 3, 1), [2, 1, 3]]),
    case("TRANSPOSE", [X, [3, 0, 2, 1]]),
    case("TRANSPOSE_CONV", [[2, 12, 4, 3], floats(3, 4, 3, 8), X, floats(3)], "TransposeConv", **STRIDES),
    case("TRANSPOSE_CONV", [[2, 14, 6, 3], floats(3, 3, 3, 8), X], "TransposeConv", padding=1, **STRIDES),
    case("UNPACK", [X], "Unpack", ["float32"] * 4, num=4, axis=2),
]


def agree_with_litert(path, *resolver):
    model = generator.load_model(path)
    inputs = random_inputs(model.program.inputs)
    assert_agree(generator.backend("numpy").run(model, *inputs), reference(path, inputs, *resolver), 1e-5)


def one_operator(kind, operands, options, out, fields):
    file = Tflite()
    inputs = [
        -1 if x is None else file.input(x) if isinstance(x, tuple) else file.constant(x) for x in operands
    ]
    file.add(kind, inputs, [file.tensor((), dtype) for dtype in out], options, **fields)
    return file


@pytest.mark.parametrize(("kind", "operands", "options", "out", "fields"), CASES)
def test_operator(kind, operands, options, out, fields, tmp_path):
    file = one_operator(kind, operands, options, out, fields)
    # The reference kernel of this one leaves out the last cell of its window; the default one does not.
    resolver = OpResolverType.AUTO if kind == "LOCAL_RESPONSE_NORMALIZATION" else OpResolverType.BUILTIN_REF
    agree_with_litert(file.save(tmp_path / "one.tflite"), resolver)


def cases_of(dtype, kinds):
    return [
        pytest.param(dtype, *each.values, id=f"{each.id}-{dtype}")
        for each in CASES
        if each.id in kinds.split()
    ]


@pytest.mark.parametrize(
    ("dtype", "kind", "operands", "options", "out", "fields"),
    cases_of("int8", "ABS EXP GELU GREATER LEAKY_RELU MAXIMUM MINIMUM NEG PAD SELECT SELECT_V2 SQRT")
    + cases_of("int16", "CONCATENATION LESS MAXIMUM SELECT SQRT"),
)
def test_operands_of_different_scales(dtype, kind, operands, options, out, fields, tmp_path):
    file, rng, limits = Tflite(), np.random.default_rng(0), np.iinfo(dtype)
    quantizations = (((4 + at) / limits.max, -at * (dtype == "int8")) for at in range(1, 9))

    def values(shape):
        return rng.integers(0 if kind == "SQRT" else limits.min, limits.max, shape, dtype)

    def operand(x):
        if isinstance(x, tuple):
            return file.input(x, dtype, next(quantizations))
        is_float = np.asarray(x).dtype == np.float32
        return file.constant(values(x.shape), next(quantizations)) if is_float else file.constant(x)

    inputs = [*map(operand, operands)]
    result = file.tensor((), "bool") if "bool" in out else file.tensor((), dtype, next(quantizations))
    file.add(kind, inputs, [result], options, **fields)
    path, given = file.save(tmp_path / "m.tflite"), [values(x) for x in operands if isinstance(x, tuple)]
    assert_agree(generator.backend("numpy").run(generator.load_model(path), *given), reference(path, given))


def spectrum(height):
    file = Tflite()
    operands = [file.input((2, 3, 14)), file.constant([height, 16])]
    whole = file.add("RFFT2D", operands, [file.tensor((2, height, 9), "complex64")])
    flat = file.add("RESHAPE", [whole, file.constant([-1, 9])], [file.tensor((2 * height, 9), "complex64")])
    file.graph.outputs = [file.add(kind, [flat]) for kind in ("COMPLEX_ABS", "REAL", "IMAG")]
    return file


@pytest.mark.parametrize("height", [1, 4])
def test_complex_numbers(height, tmp_path):
    agree_with_litert(spectrum(height).save(tmp_path / "m.tflite"), OpResolverType.BUILTIN_REF)


def larger_files():
    """Of the operators that have tests of their own."""
    layers = [lstm("float", "clip"), lstm("float", "one_step"), svdf("float", 1), rnn(False), rnn(True)]
    return [
        *layers,
        ring_buffer(),
        tflite_with_bodies(),
        suppression(4),
        suppression(5),
        top_k(),
        spectrum(1),
    ]


def test_every_operator_has_a_case():
    codes = {code.builtinCode for file in larger_files() for code in file.model.operatorCodes}
    assert CONVERTERS.keys() - {each.id for each in CASES} - {*map(schema.OPERATORS.get, codes)} == {
        "DENSIFY",
        "QUANTIZE",
        "INSTANCE_NORM",
        "RMS_NORM",
    }


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_quantized_chain_keeps_its_bits_when_fused(dtype, tmp_path):
    file, middle = Tflite(), 128 * (dtype == "uint8")

    def quantized(scale, zero_point):
        return [file.tensor((), dtype, (scale, middle + zero_point))]

    x = file.add("QUANTIZE", [file.input(X)], quantized(0.01, 3))
    padded = file.add("PAD", [x, file.constant([[0, 0], [1, 1], [1, 1], [0, 0]])], quantized(0.01, 3))
    weights = file.constant((floats(8, 3, 3, 8) * 20 + middle).astype(dtype), (0.01, middle))
    bias = file.constant((floats(8) * 500).astype(np.int32), (0.0001, 0))
    y = file.add(
        "CONV_2D", [padded, weights, bias], quantized(0.03, -7), "Conv2D", strideH=1, strideW=1, padding=1
    )
    y = file.add("ADD", [y, x], quantized(0.04, 5), "Add")
    gate = file.add("LOGISTIC", [y], quantized(1 / 256, -128))
    y = file.add("MUL", [y, gate], quantized(0.02, -90), "Mul")
    y = file.add("QUANTIZE", [y], quantized(0.03, -60))
    file.add("DEQUANTIZE", [y])
    path = file.save(tmp_path / "chain.tflite")
    agree_with_litert(path)
    assert len(generator.load_model(path).program.layers) == 2


def test_circles_own_normalizations(tmp_path):
    file, x, gain, shift = Tflite(), floats(*X), floats(8), floats(8, seed=1)
    source = file.input(X)
    first = file.add(
        "INSTANCE_NORM",
        [source, file.constant(gain), file.constant(shift)],
        None,
        "InstanceNorm",
        epsilon=0.1,
    )
    file.graph.outputs = [
        first,
        file.add("RMS_NORM", [source, file.constant(gain)], None, "RmsNorm", epsilon=0.2),
    ]
    found = generator.backend("numpy").run(generator.load_model(file.save(tmp_path / "norms.circle")), x)
    standard = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.1)
    assert_agree(found, [standard * gain + shift, x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.2) * gain])


def test_weights_that_are_sparse_in_blocks(tmp_path):
    levels = [circle.DimensionMetadata.DimensionMetadataT() for _ in range(3)]
    levels[0].denseSize, levels[1].format, levels[2].denseSize = 3, 1, 2
    for field, values in (("arraySegments", [0, 2, 2, 3]), ("arrayIndices", [0, 2, 1])):
        vector = circle.Uint8Vector.Uint8VectorT()
        vector.values = values
        vars(levels[1]).update(
            {field: vector, f"{field}Type": circle.SparseIndexVector.SparseIndexVector.Uint8Vector}
        )
    file, sparsity = Tflite(), circle.SparsityParameters.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2], [1], levels
    weights = file.constant(np.float32([1, 2, 3, 4, 5, 6]))
    vars(file.graph.tensors[weights]).update(shape=[3, 6], sparsity=sparsity)
    file.add("DENSIFY", [weights])
    (dense,) = generator.backend("numpy").run(generator.load_model(file.save(tmp_path / "m.tflite")))
    assert dense.tolist() == [[1, 2, 0, 0, 3, 4], [0] * 6, [0, 0, 5, 6, 0, 0]]
