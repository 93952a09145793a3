"""The cases of the GPU benchmark: a call of acl-gen, and the same work in PyTorch."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import Quantization, TensorInfo, ops

IMAGE = (64, 112, 112, 128)
_SAME = ((1, 1), (1, 1))
EXAMPLES = Path(__file__).parents[1] / "examples"
_BIAS_SWISH = runpy.run_path(str(EXAMPLES / "bias_swish.py"))["bias_swish"]


@dataclass(frozen=True)
class Case:
    """`peer` takes the torch module and the inputs, as `layout` has put them in PyTorch's order of axes."""

    subject: Any
    inputs: list[TensorInfo]
    peer: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    layout: Callable[..., tuple[Any, ...]] = lambda torch, *tensors: tensors
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict)  # of the inputs' values, by position
    tolerance: float | None = None  # absolute; by default none for integers, and rounding for floats
    share_wrong: float = 0  # of the outputs, which may be further off
    share_read: float = 1  # of the inputs' bytes
    flops: float = 0  # for the cases that arithmetic limits, and not memory
    computes: bool = False  # arithmetic or scattered reads limit it, though it has no count of flops


def _floats(*shapes: tuple[int, ...], dtype: dsl.DType = dsl.f32) -> list[TensorInfo]:
    return [TensorInfo(shape, dtype) for shape in shapes]


def _bytes(shape: tuple[int, ...], scale: float, zero_point: int) -> TensorInfo:
    return TensorInfo(shape, dsl.qasymm8_signed, Quantization(scale, zero_point))


def _channels_last(torch: Any, src: Any, weights: Any, bias: Any) -> tuple[Any, ...]:
    weights = weights.unsqueeze(-2) if weights.dim() < src.dim() else weights
    order = torch.channels_last if src.dim() == 4 else torch.channels_last_3d
    weights = weights.movedim((-1, -2), (0, 1)).contiguous(memory_format=order)
    return src.movedim(-1, 1), weights, bias


def _depthwise(torch: Any, src: Any, weights: Any, bias: Any) -> Any:
    return torch.conv2d(src, weights, bias, padding=1, groups=len(bias)).clamp(0, 6).movedim(1, -1)


def _add_bytes(torch: Any, a: Any, b: Any) -> Any:
    total = (a.float() - 3) * 0.02 + (b.float() + 5) * 0.03
    return (torch.round(total / 0.045) + 1).clamp(-128, 127).to(torch.int8)


_SCALES = np.linspace(0.004, 0.008, IMAGE[-1], dtype=np.float32)


def _depthwise_bytes(torch: Any, src: Any, weights: Any, bias: Any) -> Any:
    scales = torch.linspace(0.004, 0.008, len(bias), device=src.device)
    real = _depthwise(
        torch, (src.float() - 3) * 0.02, weights * scales.view(-1, 1, 1, 1), bias * scales * 0.02
    )
    return (torch.round(real * (255 / 6)) - 128).to(torch.int8)


def _four_bit_product(torch: Any, src: Any, weights: Any, scales: Any) -> Any:
    steps = torch.stack([weights & 15, weights >> 4], -1).flatten(2).float() - 8
    return ((steps * src.view(-1, 32)).sum(2) * scales).sum(1)[None]


_DEPTHWISE = {"padding": _SAME, "activation": "relu6"}
_DEPTHWISE_SHAPES = IMAGE, (3, 3, 128), (128,)
_BYTE_PAIR = [_bytes(IMAGE, 0.02, 3), _bytes(IMAGE, 0.03, -5)]
_BYTE_SUM = {"quantization": Quantization(0.045, 1)}

CASES = {
    "relu6": Case(ops.activation, _floats(IMAGE), lambda torch, x: x.clamp(0, 6), {"function": "relu6"}),
    "bias_swish": Case(
        _BIAS_SWISH,
        _floats(IMAGE, (128,)),
        lambda torch, x, b: torch.nn.functional.silu(x + b),
        tolerance=1e-5,
    ),
    "add": Case(ops.add, _floats(IMAGE, IMAGE), lambda torch, a, b: a + b),
    "add_s8": Case(ops.add, _BYTE_PAIR, _add_bytes, _BYTE_SUM | {"fast_math": True}, tolerance=1),
    "add_s8_exact": Case(ops.add, _BYTE_PAIR, _add_bytes, _BYTE_SUM, tolerance=1),
    "mul_bcast19": Case(ops.mul, _floats((256, 112, 112, 19), (19,)), lambda torch, a, b: a * b),
    "concat24_19": Case(
        ops.concatenate,
        _floats((128, 112, 112, 24), (128, 112, 112, 19)),
        lambda torch, a, b: torch.cat([a, b], -1),
        {"axis": -1},
    ),
    "slice": Case(
        ops.strided_slice,
        _floats(IMAGE),
        lambda torch, x: x[:, ::2, 1:-1, 3:].contiguous(),
        {"begin": (0, 0, 1, 3), "end": (None, None, -1, None), "strides": (1, 2, 1, 1)},
        share_read=110 / 112 * 125 / 128 / 2,
    ),
    "softmax": Case(ops.softmax, _floats((65536, 1001)), lambda torch, x: x.softmax(-1), tolerance=1e-6),
    "dw_relu6": Case(
        ops.depthwise_conv2d,
        _floats(*_DEPTHWISE_SHAPES),
        _depthwise,
        _DEPTHWISE,
        _channels_last,
        tolerance=1e-5,
    ),
    "dw_relu6_f16": Case(
        ops.depthwise_conv2d,
        _floats(*_DEPTHWISE_SHAPES, dtype=dsl.f16),
        _depthwise,
        _DEPTHWISE,
        _channels_last,
        tolerance=1e-2,
    ),
    "dw_relu6_s8": Case(
        ops.depthwise_conv2d,
        [
            _bytes(IMAGE, 0.02, 3),
            TensorInfo((3, 3, 128), dsl.qsymm8, Quantization(_SCALES.tolist(), 0, 2)),
            TensorInfo((128,), dsl.s32),
        ],
        _depthwise_bytes,
        _DEPTHWISE | {"quantization": Quantization(6 / 255, -128)},
        _channels_last,
        tolerance=1,
    ),
    "pw_relu6": Case(
        ops.conv2d,
        _floats((64, 56, 56, 128), (1, 1, 128, 256), (256,)),
        lambda torch, x, w, b: torch.conv2d(x, w, b).clamp(0, 6).movedim(1, -1),
        {"activation": "relu6"},
        _channels_last,
        tolerance=1e-4,
        flops=2 * 64 * 56 * 56 * 128 * 256,
    ),
    "matvec_q4": Case(
        ops.block_matmul,
        [*_floats((1, 8192)), TensorInfo((32768, 256, 16), dsl.u8), *_floats((32768, 256), dtype=dsl.f16)],
        _four_bit_product,
        {"fast_math": True},
        tolerance=20,  # of sums that reach 2,000
    ),
    "conv3d": Case(
        ops.conv3d,
        _floats((8, 16, 56, 56, 32), (3, 3, 3, 32, 64), (64,)),
        lambda torch, x, w, b: torch.conv3d(x, w, b, padding=1).movedim(1, -1),
        {"padding": ((1, 1),) * 3},
        _channels_last,
        tolerance=1e-3,
        flops=2 * 8 * 16 * 56 * 56 * 27 * 32 * 64,
    ),
}
