"""Random small graphs, simplified, fused and planned, against ONNX Runtime with no rewriting."""

import math
import os
from itertools import chain

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs

from .files import Onnx, floats, reference, together

COUNT = int(os.environ.get("ACL_GEN_GRAPHS", 60))


class RandomGraph:
    """Every tensor has four axes."""

    def __init__(self, seed):
        self.rng, self.file = np.random.default_rng(seed), Onnx()
        shape = (self.choose([1, 1, 2]), *self.rng.integers(1, 10, 3).tolist())
        self.shapes = {self.file.input(shape): shape}
        steps = [getattr(self, name) for name in vars(RandomGraph) if name.startswith("add_")]
        for _ in range(self.rng.integers(2, 14)):
            x = self.choose([*self.shapes][-3:])
            y, shape = self.choose(steps)(x, [*self.shapes[x]], int(self.rng.integers(4)))
            self.shapes[y] = tuple(shape)
        self.outputs = {y: None, self.choose([*self.shapes][1:]): None}

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def add_unary(self, x, shape, axis):
        return self.file.add(self.choose(["Relu", "Neg", "Tanh", "Sigmoid", "Identity"]), x), shape

    def add_binary(self, x, shape, axis):
        fitting = [
            y for y, own in self.shapes.items() if all(n in (1, m) for n, m in zip(own, shape, strict=True))
        ]
        return self.file.add(
            self.choose(["Add", "Sub", "Max"]), *self.rng.permutation([x, self.choose(fitting)])
        ), shape

    def add_constant(self, x, shape, axis):
        values = floats(shape[axis], *[1] * (3 - axis))
        return self.file.add(
            self.choose(["Add", "Sub", "Mul"]), *self.choose([(x, values), (values, x)])
        ), shape

    def add_convolution(self, x, shape, axis):
        (n, c, h, w), size, stride = shape, self.choose([1, 3]), self.choose([1, 1, 2])
        groups, outputs = self.choose([(1, c), (1, 5), (c, c)])
        weights = floats(outputs, c // groups, size, size) / size
        y = self.file.add("Conv", x, weights, group=groups, strides=[stride] * 2, pads=[size // 2] * 4)
        return y, (n, outputs, -(-h // stride), -(-w // stride))

    def add_product(self, x, shape, axis):
        return self.file.add("MatMul", x, floats(shape[3], 6) / 2), (*shape[:3], 6)

    def add_pool(self, x, shape, axis):
        return self.file.add(
            self.choose(["MaxPool", "AveragePool"]), x, kernel_shape=[2, 3], pads=[0, 1, 1, 1]
        ), shape

    def add_reduction(self, x, shape, axis):
        shape[axis] = 1
        return self.file.add(self.choose(["ReduceMean", "ReduceMax"]), x, axes=[axis]), shape

    def add_softmax(self, x, shape, axis):
        return self.file.add("Softmax", x, axis=axis), shape

    def add_transpose(self, x, shape, axis):
        order = self.rng.permutation(4).tolist()
        return self.file.add("Transpose", x, perm=order), [shape[at] for at in order]

    def add_reshape(self, x, shape, axis):
        shape = self.choose(
            [self.rng.permutation(shape).tolist(), [1, shape[0], math.prod(shape[1:3]), shape[3]]]
        )
        return self.file.add("Reshape", x, np.int64(shape)), shape

    def add_slice(self, x, shape, axis):
        start, step = int(self.rng.integers(shape[axis])), self.choose([1, 1, 2, -1])
        shape[axis] = len(range(shape[axis])[start::step])
        return self.file.add("Slice", x, *np.int64([[start], [step * 999], [axis], [step]])), shape

    def add_pad(self, x, shape, axis):
        sides = np.zeros(8, np.int64)
        sides[axis::4] = self.rng.integers(0, 3, 2)
        shape[axis] += int(sides.sum())
        value, mode = np.float32(self.choose([0, 0, 2])), self.choose(["constant", "constant", "edge"])
        return self.file.add("Pad", x, sides, value, mode=mode), shape

    def add_concatenation(self, x, shape, axis):
        fitting = [
            y
            for y, own in self.shapes.items()
            if np.array_equal(np.delete(own, axis), np.delete(shape, axis))
        ]
        pieces = [x, *(self.choose(fitting) for _ in range(self.rng.integers(1, 3)))]
        shape[axis] = sum(self.shapes[piece][axis] for piece in pieces)
        return self.file.add("Concat", *pieces, axis=axis), shape


def check(backend, seeds, folder):
    graphs = {folder / f"{seed}.onnx": RandomGraph(seed) for seed in seeds}
    models = [generator.load_model(graph.file.save(path, *graph.outputs)) for path, graph in graphs.items()]
    inputs = [random_inputs(model.program.inputs) for model in models]
    results = iter(backend.run(together(models) if len(models) > 1 else models[0], *chain(*inputs)))
    for path, own in zip(graphs, inputs, strict=True):
        for expected in reference(path, own):
            # A difference of nearly equal values is small, but its error is theirs.
            np.testing.assert_allclose(next(results), expected, 1e-4, 1e-5, err_msg=path.name, strict=True)


@pytest.mark.parametrize("seed", range(COUNT))
def test_in_numpy(seed, tmp_path):
    check(generator.backend("numpy"), [seed], tmp_path)


def test_compiled(backend, tmp_path):
    check(backend, range(COUNT, COUNT + COUNT // 12), tmp_path)
