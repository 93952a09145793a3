"""MediaPipe's custom operator Convolution2DTransposeBias, for a stride that equals the kernel's size.

acl-gen compile selfie_segmentation.tflite -o out --custom examples/transpose_conv_bias.py
"""

import struct

import numpy as np

from acl_gen import dsl


@dsl.kernel(
    operands={
        "src": dsl.Input("n h w ci"),
        "weights": dsl.Input("co kh kw ci", constant=True),
        "bias": dsl.Input("co", constant=True),
        "dst": dsl.Output("n oh ow co"),
    },
    static=["kh", "kw"],
)
def convolution_2d_transpose_bias(
    src: dsl.Tensor, weights: dsl.Tensor, bias: dsl.Tensor, dst: dsl.Tensor, options: bytes = b""
) -> None:
    _, rows, columns, _ = weights.shape
    if options:  # the file's three integers: a padding mode, which changes nothing here, and the strides
        _, stride_w, stride_h = struct.unpack("<3i", options)
        dsl.require((rows == stride_h) & (columns == stride_w), "the stride must equal the kernel's size")
    dst.resize(oh=src.shape[1] * rows, ow=src.shape[2] * columns)
    (n, oh, ow, co), ci = dst.axes, src.axes[3]
    x = src[n, oh // rows, ow // columns, ci]
    dst[n, oh, ow, co] = dsl.sum(x * weights[co, oh % rows, ow % columns, ci], ci) + bias[co]


@convolution_2d_transpose_bias.reference
def expected(src: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    blocks = np.einsum("nhwi,oyxi->nhywxo", src, weights)
    n, h, rows, w, columns, channels = blocks.shape
    return blocks.reshape(n, h * rows, w * columns, channels) + bias
