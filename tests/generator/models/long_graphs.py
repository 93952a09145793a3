"""Graphs of any length. Each function adds about `nodes` nodes to a file, and may return its outputs."""

import numpy as np

from .files import floats

IMAGE = (1, 4, 8, 8)


def pads_and_slices(file, nodes):
    x = file.input(IMAGE)
    for _ in range(nodes // 2):
        x = file.add("Pad", x, np.int64([0, 0, 1, 1, 0, 0, 1, 1]), mode="reflect")
        x = file.add("Slice", x, np.int64([1, 1]), np.int64([9, 9]), np.int64([2, 3]))


def shifts(file, nodes, mode="reflect"):
    x = file.input(IMAGE)
    for _ in range(nodes // 2):
        x = file.add("Pad", x, np.int64([0, 0, 1, 1, 0, 0, 1, 1]), mode=mode)
        x = file.add("Slice", x, np.int64([0, 2]), np.int64([8, 10]), np.int64([2, 3]))


def zero_shifts(file, nodes):
    shifts(file, nodes, "constant")


def edge_shifts(file, nodes):
    shifts(file, nodes, "edge")


def wrapping_shifts(file, nodes):
    shifts(file, nodes, "wrap")


def transposes(file, nodes):
    x = file.input((2, 3, 4, 5))
    for _ in range(nodes // 2):
        x = file.add("Transpose", x, perm=[1, 3, 0, 2])
        x = file.add("Reshape", x, np.int64([2, 3, 4, 5]))


def reversals(file, nodes):
    x = file.input(IMAGE)
    for _ in range(nodes):
        x = file.add("Slice", x, *np.int64([[-1], [-9], [3], [-1]]))


def elementwise(file, nodes):
    x = file.input(IMAGE)
    for at in range(nodes):
        x = file.add(("Neg", "Abs", "Tanh")[at % 3], x)


def resizes(file, nodes):
    x = file.input(IMAGE)
    for at in range(nodes):
        x = file.add("Resize", x, "", "", np.int64([1, 4, 8 + 5 * (at % 2), 9]), mode="nearest")


def gathers(file, nodes):
    x = file.input(IMAGE)
    for _ in range(nodes):
        x = file.add("Gather", x, np.int64([2, 0, 3, 1]), axis=1)


def scalings_of_a_convolution(file, nodes):
    x = file.add("Conv", file.input(IMAGE), floats(4, 4, 1, 1))
    for _ in range(nodes):
        x = file.add("Mul", x, np.float32(1.001))


def residual_blocks(file, nodes):
    x = file.input(IMAGE)
    for _ in range(nodes // 3):
        x = file.add("Add", x, file.add("Relu", file.add("Conv", x, floats(4, 4, 1, 1) / 9)))


def one_wide_concatenation(file, nodes):
    x = file.input(IMAGE)
    file.add("Concat", *(file.add("Add", x, np.float32(at)) for at in range(nodes)), axis=1)


def nested_concatenations(file, nodes):
    whole = x = file.input((1, 4))
    for at in range(nodes // 2):
        whole = file.add("Concat", whole, file.add("Add", x, np.float32(at)), axis=1)


def all_alive_at_once(file, nodes):
    kept = [file.input(IMAGE)]
    for _ in range(nodes // 2):
        kept.append(file.add("Softmax", kept[-1]))
    total = kept.pop()
    for tensor in reversed(kept):
        total = file.add("Add", total, tensor)


def one_tensor_read_by_all(file, nodes):
    x = shared = file.add("Softmax", file.input(IMAGE))
    for _ in range(nodes // 2):
        x = file.add("Softmax", file.add("Add", x, shared))


def many_outputs(file, nodes):
    x = file.input(IMAGE)
    return [file.add("Add", x, np.float32(at)) for at in range(nodes)]


def requantizations(file, nodes):
    x = file.input(IMAGE)
    for _ in range(nodes // 3):
        stored = file.add("QuantizeLinear", x, np.float32(0.1), np.int8(1))
        x = file.add("Neg", file.add("DequantizeLinear", stored, np.float32(0.1), np.int8(1)))
