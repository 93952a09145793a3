"""Calls of the catalogue's matrix products, with sizes that leave something over on every axis."""

import numpy as np

from acl_gen import dsl, generator
from acl_gen.dsl import Quantization, ops

RNG = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return RNG.normal(size=shape).astype(dtype)


def activations(*shape):
    return generator.Tensor(RNG.integers(-128, 128, shape, np.int8), Quantization(0.1, 3))


def weights(*shape):
    scales = Quantization(RNG.uniform(0.005, 0.02, shape[-1]).tolist(), 0, len(shape) - 1)
    data = RNG.integers(-127, 128, shape, np.int8)
    return generator.Tensor(data, dsl.TensorInfo(shape, dsl.qsymm8, scales))


def sums(count):
    return RNG.integers(-999, 999, count, np.int32)


QUANTIZED = {"quantization": Quantization(0.7, -3)}
BLOCKS = [floats(21, 64), RNG.integers(0, 256, (70, 2, 16), np.uint8), floats(70, 2)]
HALVES = [floats(*shape, dtype=np.float16) for shape in ((21, 37), (37, 83), (83,))]
CALLS = {
    "f32": (ops.fully_connected, [floats(21, 37), floats(37, 83), floats(83)], {"activation": "relu"}),
    "f16": (ops.fully_connected, HALVES, {}),
    "int8": (ops.fully_connected, [activations(21, 70), weights(70, 83), sums(83)], QUANTIZED),
    "q4": (ops.block_matmul, BLOCKS, {"fast_math": True}),
    "exact q4": (ops.block_matmul, BLOCKS, {}),
    "f32 windows": (ops.conv2d, [floats(1, 5, 19, 7), floats(3, 3, 7, 40), floats(40)], {"padding": "same"}),
    "int8 windows": (
        ops.conv2d,
        [activations(1, 5, 19, 9), weights(3, 3, 9, 40), sums(40)],
        {"padding": "same", **QUANTIZED},
    ),
}


def assert_right(backend, name):
    """Integers have numpy's bits. Floats may differ by the order of their sums, and then by one rounding."""
    operator, inputs, arguments = CALLS[name]
    found, expected = (
        np.asarray(each.run(operator, *inputs, **arguments)) for each in (backend, generator.backend("numpy"))
    )
    share = {"int8": 0, "float16": 2**-10, "float32": 1e-6}[expected.dtype.name]
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * float(np.abs(expected).max()))
