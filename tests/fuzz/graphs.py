"""Random small quantized graphs. Simplified, fused and planned, they must keep every bit."""

import math

import numpy as np
from hypothesis import strategies

from acl_gen import generator
from acl_gen.generator.models import importers
from acl_gen.generator.models.launches import launches

from ..generator.models.files import Tflite, together


class RandomGraph:
    """Every tensor has four axes. A step gives the index, the shape and the quantization of its result."""

    def __init__(self, random):
        self.random, self.file = random, Tflite()
        self.dtype, self.data = (
            random.choice(["int8", "int8", "uint8"]),
            np.random.default_rng(random.randrange(99)),
        )
        shape = [
            random.choice([1, 1, 2]),
            *(random.randint(1, 8) for _ in "hw"),
            random.choice([1, 3, 4, 8, 18]),
        ]
        q = self.quantization()
        self.tensors = [(self.file.input(shape, self.dtype, q), shape, q)]
        self.input = self.integers(shape)
        steps = [getattr(self, name) for name in vars(RandomGraph) if name.startswith("add_")]
        for _ in range(random.randint(2, 10)):
            x, shape, q = random.choice([each for each in self.tensors if math.prod(each[1]) < 4000][-3:])
            self.tensors.append(random.choice(steps)(x, [*shape], q, random.randrange(4)))
        self.file.graph.outputs = [*{self.tensors[-1][0]: None, random.choice(self.tensors[1:])[0]: None}]

    def quantization(self):
        return self.random.choice([0.02, 0.03, 0.05]), self.middle + self.random.choice([0, -128, -9, 20])

    @property
    def middle(self):
        return 128 * (self.dtype == "uint8")

    def integers(self, shape):
        return (self.data.integers(-127, 128, shape) + self.middle).astype(self.dtype)

    def node(self, kind, inputs, shape, q, options=None, **fields):
        inputs = [self.file.constant(each) if isinstance(each, list) else each for each in inputs]
        return self.file.add(kind, inputs, [self.file.tensor((), self.dtype, q)], options, **fields), shape, q

    def activated(self, kind, inputs, shape, options, **fields):
        fields["fusedActivationFunction"] = self.random.choice([0, 0, 1, 3])
        return self.node(kind, inputs, shape, self.quantization(), options, **fields)

    def add_unary(self, x, shape, q, axis):
        kind = self.random.choice(["QUANTIZE", "RELU", "RELU6", "LOGISTIC", "SOFTMAX"])
        if kind == "SOFTMAX":
            return self.node(kind, [x], shape, (1 / 256, self.middle - 128), "Softmax", beta=1.0)
        return self.node(
            kind, [x], shape, (1 / 256, self.middle - 128) if kind == "LOGISTIC" else self.quantization()
        )

    def add_floats(self, x, shape, q, axis):
        real = self.file.add("DEQUANTIZE", [x])
        for kind in self.random.choices(["MUL", "ADD", "SUB", "MAXIMUM"], k=self.random.randint(0, 3)):
            other = self.file.constant(self.data.normal(size=[shape[axis], *[1] * (3 - axis)]).astype("f4"))
            real = self.file.add(kind, self.random.sample([real, other], 2))
        return self.node("QUANTIZE", [real], shape, self.quantization())

    def add_binary(self, x, shape, q, axis):
        fitting = [
            y for y, own, _ in self.tensors if all(n in (1, m) for n, m in zip(own, shape, strict=True))
        ]
        other = self.random.choice(fitting)
        if self.random.random() < 0.3:
            other = self.file.constant(self.integers([shape[axis], *[1] * (3 - axis)]), self.quantization())
        kind = self.random.choice(["ADD", "SUB", "MUL"])
        return self.activated(kind, self.random.sample([x, other], 2), shape, kind.title())

    def _sliding(self, shape, channels):
        size, stride = self.random.choice([1, 2, 3, 3]), self.random.choice([1, 1, 2])
        valid = size <= min(shape[1:3]) and self.random.random() < 0.5
        result = [shape[0], *(-(-(n - (size - 1) * valid) // stride) for n in shape[1:3]), channels]
        return size, result, {"strideH": stride, "strideW": stride, "padding": int(valid)}

    def _weights(self, shape, axis, q, terms):
        count = shape[axis] if self.dtype == "int8" else 1
        scales = self.data.uniform(0.005, 0.02, count) / math.sqrt(terms)
        weights = self.file.constant(
            self.integers(shape), (scales, self.middle + 3 * (self.middle > 0), axis)
        )
        bias = self.data.integers(-999, 999, shape[axis]).astype("i4")
        return [weights, self.file.constant(bias, (scales.astype("f4") * np.float32(q[0]), 0))]

    def add_convolution(self, x, shape, q, axis):
        # Tiles end raggedly in the most ways just past a multiple of their width.
        ragged = 8 * self.random.randint(1, 6) + self.random.choice([1, 1, 2, 3, 5])
        size, result, fields = self._sliding(shape, self.random.choice([1, 5, 8, shape[3], ragged, ragged]))
        weights = self._weights([result[3], size, size, shape[3]], 0, q, size * size * shape[3])
        return self.activated("CONV_2D", [x, *weights], result, "Conv2D", **fields)

    def add_depthwise(self, x, shape, q, axis):
        fields = {"depthMultiplier": self.random.choice([1, 1, 2])}
        size, result, sliding = self._sliding(shape, shape[3] * fields["depthMultiplier"])
        weights = self._weights([1, size, size, result[3]], 3, q, size * size)
        return self.activated(
            "DEPTHWISE_CONV_2D", [x, *weights], result, "DepthwiseConv2D", **fields, **sliding
        )

    def add_pool(self, x, shape, q, axis):
        size, result, fields = self._sliding(shape, shape[3])
        kind = self.random.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
        return self.node(kind, [x], result, q, "Pool2D", filterHeight=size, filterWidth=size, **fields)

    def add_reduction(self, x, shape, q, axis):
        shape[axis] = 1
        return self.node(
            self.random.choice(["MEAN", "REDUCE_MAX"]), [x, [axis]], shape, q, "Reducer", keepDims=True
        )

    def add_transpose(self, x, shape, q, axis):
        order = self.random.sample(range(4), 4)
        return self.node("TRANSPOSE", [x, order], [shape[at] for at in order], q)

    def add_reshape(self, x, shape, q, axis):
        shape = self.random.choice(
            [self.random.sample(shape, 4), [1, shape[0], shape[1] * shape[2], shape[3]]]
        )
        return self.node("RESHAPE", [x, shape], shape, q)

    def add_slice(self, x, shape, q, axis):
        start = [self.random.randrange(n) * (at == axis) for at, n in enumerate(shape)]
        shape[axis] = self.random.randint(1, shape[axis] - start[axis])
        return self.node("SLICE", [x, start, shape], shape, q)

    def add_reversal(self, x, shape, q, axis):
        return self.node("REVERSE_V2", [x, [axis]], shape, q)

    def add_pad(self, x, shape, q, axis):
        sides = [[self.random.randrange(3) * (at in (axis, 2)) for _ in "ab"] for at in range(4)]
        return self.node("PAD", [x, sides], [n + sum(pair) for n, pair in zip(shape, sides, strict=True)], q)

    def add_resize(self, x, shape, q, axis):
        shape[1:3] = [self.random.choice([2 * n, n + 1, 3]) for n in shape[1:3]]
        return self.node("RESIZE_NEAREST_NEIGHBOR", [x, shape[1:3]], shape, q, "ResizeNearestNeighbor")

    def add_concatenation(self, x, shape, q, axis):
        def across(own):
            return own[:axis] + own[axis + 1 :]

        fitting = [each for each in self.tensors if across(each[1]) == across(shape)]
        pieces = [(x, [*shape], q), *self.random.choices(fitting, k=self.random.randint(1, 2))]
        shape[axis] = sum(own[axis] for _, own, _ in pieces)
        return self.node("CONCATENATION", [y for y, _, _ in pieces], shape, q, "Concatenation", axis=axis)


graphs = strategies.randoms(note_method_calls=False).map(RandomGraph)


def _unfused(path, x):
    """One launch after another as the file has them, with memory of its own for each tensor."""
    program = launches(importers.read(path, {}, (), False).graph, split_concatenations=False)
    outputs = program.empty_outputs()
    memory = {block: np.zeros(block.nbytes, np.uint8) for block in program.lifetimes()}
    ports = zip(program.inputs + program.outputs, [x, *outputs], strict=True)
    memory |= {port.block: array for port, array in ports}
    for layer in program.layers:
        layer.evaluate(memory)
    return outputs


def differing(backend, graphs, folder):
    """The model files whose outputs change. All run as one model, so that one compilation serves them."""
    paths = [graph.file.save(folder / f"{name}.tflite") for name, graph in graphs.items()]
    inputs = [graph.input for graph in graphs.values()]
    found = iter(backend.run(together([*map(generator.load_model, paths)]), *inputs))
    return [
        path
        for path, x in zip(paths, inputs, strict=True)
        if sum(not np.array_equal(next(found), expected) for expected in _unfused(path, x))
    ]
