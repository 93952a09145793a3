"""The single layers that are measured, with their data, and as .tflite files.

`python benchmarks/neon_layers.py FOLDER` writes the files.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Shape = tuple[int, ...]

_BUILTINS = {
    "relu6": ("RELU6", ""),
    "logistic": ("LOGISTIC", ""),
    "tanh": ("TANH", ""),
    "add": ("ADD", "Add"),
    "mul": ("MUL", "Mul"),
    "concatenate": ("CONCATENATION", "Concatenation"),
    "depthwise": ("DEPTHWISE_CONV_2D", "DepthwiseConv2D"),
    "conv2d": ("CONV_2D", "Conv2D"),
    "conv3d": ("CONV_3D", "Conv3D"),
}


class Operand(NamedTuple):
    data: np.ndarray
    scales: tuple[float, ...] = ()
    zero_point: int = 0
    constant: bool = False


@dataclass(frozen=True)
class Layer:
    """Convolutions have a bias and "same" padding. `second` is the shape of a second input."""

    kind: str
    dtype: str
    shape: Shape
    second: Shape = ()
    size: int = 0
    channels: int = 0
    stride: int = 1
    scales: tuple[float, float, float] = (0.05, 0.04, 0.08)  # of an elementwise layer's inputs and result

    def __str__(self) -> str:
        text = f"{self.kind} {self.dtype.replace('float', 'f')} {_without_batch(self.shape)}"
        if self.second not in ((), self.shape):
            text += f" and {_without_batch(self.second)}"
        if self.channels:
            text += f" → {self.channels}"
        if self.size:
            text += ", " + "x".join([str(self.size)] * (len(self.shape) - 2))
        if self.stride > 1:
            text += f", stride {self.stride}"
        return text

    @property
    def result_shape(self) -> Shape:
        if self.size:
            batch, *space, channels = self.shape
            return (batch, *(-(-extent // self.stride) for extent in space), self.channels or channels)
        if self.kind == "concatenate":
            return (*self.shape[:-1], self.shape[-1] + self.second[-1])
        return self.shape

    @cached_property
    def operands(self) -> list[Operand]:
        """In TFLite's order and layout; the last is the result, as zeros."""
        rng, quantized = np.random.default_rng(0), self.dtype == "int8"

        def operand(shape: Shape, scales: Any, zero_point: int = 0, constant: bool = False) -> Operand:
            if not quantized:
                return Operand(rng.uniform(-2, 2, shape).astype(np.float32), constant=constant)
            data = rng.integers(-127, 128, shape, np.int8)
            return Operand(data, tuple(np.ravel(scales).astype(np.float32).tolist()), zero_point, constant)

        found = [] if self.kind == "range" else [operand(self.shape, self.scales[0], 3)]
        if self.second:
            found.append(operand(self.second, self.scales[1], -2))
        result_scale = self.scales[2]
        if self.size:
            inputs, outputs, size = self.shape[-1], self.result_shape[-1], self.size
            layout = {
                "depthwise": (1, size, size, outputs),
                "conv2d": (outputs, size, size, inputs),
                "conv3d": (size, size, size, inputs, outputs),
            }[self.kind]
            scales = rng.uniform(0.005, 0.01, outputs).astype(np.float32)
            bias = operand((outputs,), scales * np.float32(0.05), constant=True)
            bias = bias._replace(data=bias.data.astype(np.int32) * 8) if quantized else bias
            found += [operand(layout, scales, constant=True), bias]
            # Most results then lie inside the range of int8.
            result_scale = 0.05 * (np.prod(layout) / outputs) ** 0.5
        result = operand(self.result_shape, result_scale, -5)
        return [*found, result._replace(data=np.zeros_like(result.data))]

    def tflite(self) -> bytes:
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.subgraphs, model.buffers, graph.tensors = 3, [graph], [schema.BufferT()], []
        for at, operand in enumerate(self.operands):
            graph.tensors.append(self._tensor(f"tensor{at}", operand, model))
        *read, written = range(len(self.operands))
        graph.inputs, graph.outputs = [at for at in read if not self.operands[at].constant], [written]
        builtin, options = _BUILTINS[self.kind]
        number = getattr(schema.BuiltinOperator, builtin)
        model.operatorCodes = [
            _table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        ]
        graph.operators = [node := _table("Operator", inputs=read, outputs=[written])]
        if options:
            strides = {f"stride{axis}": self.stride for axis in "DHW"}
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            node.builtinOptions = _table(f"{options}Options", axis=-1, depthMultiplier=1, **strides)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, name: str, operand: Operand, model: Any) -> Any:
        kind = getattr(schema.TensorType, operand.data.dtype.name.upper())
        tensor = _table("Tensor", name=name, shape=[*operand.data.shape], type=kind)
        if operand.scales:
            tensor.quantization = _table(
                "QuantizationParameters",
                scale=[*operand.scales],
                zeroPoint=[operand.zero_point] * len(operand.scales),
                quantizedDimension=operand.data.ndim - 1 if self.kind == "depthwise" else 0,
            )
        if operand.constant:
            tensor.buffer = len(model.buffers)
            model.buffers.append(_table("Buffer", data=operand.data.reshape(-1).view(np.uint8)))
        return tensor


def _without_batch(shape: Shape) -> str:
    return "x".join(map(str, shape[1:] or shape))


def _table(kind: str, **fields: Any) -> Any:
    """Fields that the table does not have are left out of the file."""
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


def _both(name: str, kind: str, shape: Shape, **more: Any) -> dict[str, Layer]:
    types = {"f32": "float32", "s8": "int8"}
    return {f"{name}_{suffix}": Layer(kind, dtype, shape, **more) for suffix, dtype in types.items()}


_IMAGE = (1, 56, 56, 32)
COMMON = {
    "relu6": Layer("relu6", "float32", _IMAGE),
    "sigmoid": Layer("logistic", "float32", _IMAGE),
    **_both("add", "add", _IMAGE, second=_IMAGE),
    "mul_bcast": Layer("mul", "float32", (1, 56, 56, 19), (19,)),
    "concat": Layer("concatenate", "float32", (1, 28, 28, 24), (1, 28, 28, 19)),
    **_both("dw", "depthwise", _IMAGE, size=3),
    **_both("pw", "conv2d", (1, 28, 28, 64), size=1, channels=128),
    "conv3d": Layer("conv3d", "float32", (1, 8, 14, 14, 16), size=3, channels=16),
}
# It has no .tflite file, because a model compiler would compute it ahead of time.
RANGE = {"range": Layer("range", "float32", (10007,))}
AWKWARD = {
    "tanh": Layer("tanh", "float32", _IMAGE),
    "add_calibrated_s8": Layer("add", "int8", _IMAGE, _IMAGE, scales=(0.0517, 0.0389, 0.0823)),
    **_both("add_odd", "add", (1, 37, 29, 7), second=(1, 37, 29, 7)),
    **_both("mul_c91", "mul", (1, 19, 19, 91), second=(91,)),
    **_both("dw_c7", "depthwise", (1, 37, 29, 7), size=3),
    **_both("dw_c91", "depthwise", (1, 19, 19, 91), size=3),
    **_both("dw_stride2", "depthwise", (1, 57, 57, 48), size=3, stride=2),
    **_both("dw_5x5", "depthwise", (1, 27, 27, 40), size=5),
    **_both("pw_c7", "conv2d", (1, 37, 29, 24), size=1, channels=7),
    **_both("pw_c91", "conv2d", (1, 19, 19, 91), size=1, channels=91),
    **_both("conv_rgb", "conv2d", (1, 97, 97, 3), size=3, channels=16, stride=2),
    **_both("conv_3x3", "conv2d", (1, 23, 23, 24), size=3, channels=40),
    **_both("conv_5x5", "conv2d", (1, 29, 29, 7), size=5, channels=20, stride=2),
}
LAYERS = COMMON | RANGE | AWKWARD

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, layer in (COMMON | AWKWARD).items():
        (folder / f"{name}.tflite").write_bytes(layer.tflite())
