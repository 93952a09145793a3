"""A product with weights in GGUF's Q4_0 format, read from their raw bytes.

A block is 18 bytes: an f16 scale, then 32 weights of 4 bits. Byte j holds weight j in its low half, and
weight j + 16 in its high half.
"""

from acl_gen import dsl


@dsl.kernel(
    operands={
        "src": dsl.Input("m k"),
        "blocks": dsl.Input("n b 18", dsl.u8, constant=True),
        "dst": dsl.Output("m n"),
    }
)
def gguf_q4_0(src: dsl.Tensor, blocks: dsl.Tensor, dst: dsl.Tensor) -> None:
    (m, n), b, j = dst.axes, blocks.axes[1], dsl.axis(32, "j")
    scale = blocks.view(dsl.f16)[n, b, 0].astype(dsl.f32)
    byte = blocks[n, b, 2 + j % 16].astype(dsl.s32)
    weight = dsl.where(j < 16, byte & 15, byte >> 4) - 8

    steps, scales = dsl.quantize_blocks(src, blocks.shape[1], 32)
    of_block = dsl.sum(steps(m, b, j).astype(dsl.s32) * weight, j)
    dst[m, n] = dsl.sum(of_block.astype(dsl.f32) * scales(m, b) * scale, b)
