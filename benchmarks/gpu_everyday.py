"""The everyday kernels and the vision examples at sizes that fill a GPU, each with the same work in PyTorch.

A peer takes the torch module, `t`, and then the inputs. PyTorch cannot compute with u16, so it gets s16.
"""

from __future__ import annotations

import runpy
from collections.abc import Callable
from typing import Any

from everyday.cases import Within
from everyday.fields import CASES as EVERYDAY
from gpu_cases import EXAMPLES, Case

from acl_gen import dsl

N = 1 << 26
IMAGE, SMALL = (8640, 15360), (4320, 7680)
ROWS, LOGITS, XYZ = (65536, 1024), (65536, 1001), (N // 4, 3)
_KNOWN = {case.name: case for case in EVERYDAY}
CASES: dict[str, Case] = {}
VISION: dict[str, Case] = {}


def everyday(name: str, shapes: list[Any], peer: Callable[..., Any], **more: Any) -> None:
    """The types, the ranges of the values and the arguments are those of the kernel's small case."""
    small, inputs, ranges = _KNOWN[name], [], {}
    for at, ((operand, given), shape) in enumerate(zip(small.inputs.items(), shapes, strict=True)):
        if bounded := next((each for each in (shape, given) if isinstance(each, Within)), None):
            ranges[at] = bounded.low, bounded.high
        inputs.append(
            dsl.TensorInfo(shape.shape if isinstance(shape, Within) else shape, small.dtype(operand))
        )
    settings = {"arguments": dict(small.arguments), "ranges": ranges, **more}
    CASES[name] = Case(small.kernel, inputs, peer, **settings)


def vision(name: str, shapes: list[Any], peer: Callable[..., Any], dtype: Any = dsl.u8, **more: Any) -> None:
    subject = runpy.run_path(str(EXAMPLES / f"vision/{name}.py"))[name]
    VISION[name] = Case(subject, [dsl.TensorInfo(shape, dtype) for shape in shapes], peer, **more)


def pcm(x: Any) -> Any:
    return x.clamp(-32768, 32767).short()


def as_bytes(x: Any) -> Any:
    return x.clamp(0, 255).byte()


def padded(t: Any, image: Any, reach: int, mode: str = "replicate") -> Any:
    return t.nn.functional.pad(image[None], (reach,) * 4, mode)[0]


def shifts(x: Any, count: int, axis: int = 0) -> list[Any]:
    return [x.narrow(axis, at, x.shape[axis] - count + 1) for at in range(count)]


def patch(image: Any, side: int) -> list[Any]:
    return [each for row in shifts(image, side) for each in shifts(row, side, 1)]


def weighted(terms: list[Any], weights: Any) -> Any:
    return sum(term * weight for term, weight in zip(terms, weights, strict=True))


def separable(image: Any, weights: Any) -> Any:
    return weighted(shifts(weighted(shifts(image, len(weights)), weights), len(weights), 1), weights)


def folded(combine: Callable[..., Any], terms: list[Any]) -> Any:
    return terms[0] if len(terms) == 1 else combine(terms[0], folded(combine, terms[1:]))


def extreme(t: Any, combine: Callable[..., Any], image: Any, side: int) -> Any:
    down = folded(combine, shifts(padded(t, image, side // 2), side))
    return folded(combine, shifts(down, side, 1))


def index(t: Any, count: int) -> Any:
    return t.arange(count, device="cuda")


def complex_product(t: Any, a: Any, b: Any) -> Any:
    return t.stack([a[:, 0] * b[:, 0] - a[:, 1] * b[:, 1], a[:, 0] * b[:, 1] + a[:, 1] * b[:, 0]], 1)


def differences(t: Any, x: Any) -> Any:
    return (x[:320].int() - x.unfold(0, 320, 1)[:-1].int()).abs().sum(1, dtype=t.int32)


everyday("volume", [(N,)], lambda t, x: pcm(x.int() * 300 >> 8))
everyday("mix", [(N,)] * 2, lambda t, a, b: pcm(a.int() + b.int()))
everyday("to_pcm", [(N,)], lambda t, x: (x.clamp(-1, 1) * 32767).round().short())
everyday(
    "crossfade", [(N,)] * 2, lambda t, a, b: a.lerp(b, index(t, N).float() / N), arguments={"rate": 1 / N}
)
everyday("play_backwards", [(N,)], lambda t, x: x.flip(0))
everyday("fold_frames", [ROWS, ROWS[1:]], lambda t, x, w: x * w - (x * w).flip(1))
everyday("pre_emphasis", [(N,)], lambda t, x: x - 0.97 * t.nn.functional.pad(x, (1, -1)))
everyday("fir_8", [(N,), (8,)], lambda t, x, taps: weighted(shifts(x, 8), taps))
everyday(
    "fir_q15", [(N,), (31,)], lambda t, x, k: pcm(weighted(shifts(x.int(), 31), k.int()) >> 15), computes=True
)
everyday("to_mono", [(N, 2)], lambda t, x: (x[:, 0].int() + x[:, 1].int() >> 1).short())
everyday("complex_product", [(N // 2, 2)] * 2, complex_product)
everyday("hold_3", [(N // 2,)], lambda t, x: x[:, None].expand(-1, 3).reshape(-1))
everyday("envelope", [(N,), (N // 4,)], lambda t, x, gains: (x.view(-1, 4) * gains[:, None]).view(-1))
everyday("balance", [(N,), (2,)], lambda t, x, gains: (x.view(-1, 2) * gains).view(-1))
everyday("decode_steps", [(N,), (16,)], lambda t, codes, steps: steps[(codes & 15).int()])
everyday("decode_mu_law", [(N,), (256,)], lambda t, codes, table: table[codes.int()])
everyday(
    "match_templates",
    [(N // 256, 320), (6, 320)],
    lambda t, a, b: (a[:, None].int() * b.int()).sum(2, dtype=t.int32),
)
everyday("loudness", [ROWS], lambda t, x: x.square().mean(1).sqrt())
everyday("peak", [(2 * N,)], lambda t, x: x.int().abs().max())
everyday("pitch_differences", [(N // 16,)], differences, computes=True)
everyday("decibels", [ROWS], lambda t, x: 4.3429448 * (x + 1e-10).log())

everyday("project_points", [(N // 4, 4), (4, 4)], lambda t, x, m: (x[:, None] * m).sum(2))
everyday("move_points", [XYZ, (3, 4)], lambda t, x, pose: (x[:, None] * pose[:, :3]).sum(2) + pose[:, 3])
everyday("compose_matrices", [(N // 16, 4, 4)] * 2, lambda t, a, b: (a[..., None] * b[:, None]).sum(2))
everyday("unit_vectors", [XYZ], lambda t, x: x / x.square().sum(1, keepdim=True).sqrt())
everyday("cross_products", [XYZ] * 2, lambda t, a, b: t.linalg.cross(a, b))
everyday("lower_corner", [XYZ], lambda t, x: x.amin(0))
everyday("path_length", [(N // 2, 2)], lambda t, x: x.diff(dim=0).square().sum(1).sqrt().sum())
everyday(
    "nearest_centre",
    [XYZ, (20, 3)],
    lambda t, x, centres: (x[:, None] - centres).square().sum(2).argmin(1).int(),
    share_wrong=1e-5,  # where two are about as near
    computes=True,
)
everyday("inside_box", [(N, 2)], lambda t, p: ((p >= 0).all(1) & (p[:, 0] < 640) & (p[:, 1] < 480)).byte())
everyday("triangle_centres", [(3000, 3), XYZ], lambda t, vertices, at: vertices[at].sum(1) / 3, computes=True)
everyday("relax_heights", [SMALL], lambda t, x: 0.25 * sum(patch(x, 3)[1::2]))
everyday(
    "depth_to_points",
    [SMALL],
    lambda t, d: t.stack(
        [
            (index(t, SMALL[1]) - 160) * (d * 0.001) / 290,
            (index(t, SMALL[0])[:, None] - 32) * (d * 0.001) / 290,
            d * 0.001,
        ],
        2,
    ),
)


def block_match(t: Any, area: Any, block: Any) -> Any:
    return (area.unfold(0, 16, 1).unfold(1, 16, 1).int() - block.int()).abs().sum((2, 3), dtype=t.int32)


def periodic(image: Any, pattern: Any) -> Any:
    return pattern.tile(image.shape[0] // len(pattern), image.shape[1] // len(pattern))


def premultiply(t: Any, x: Any) -> Any:
    return t.cat([(x[..., :3].int() * x[..., 3:].int() // 255).byte(), x[..., 3:]], 2)


everyday("brighten", [IMAGE], lambda t, x: as_bytes(x.short() + 40))
everyday("threshold", [IMAGE], lambda t, x: (x > 100).byte() * 255)
everyday(
    "alpha_blend",
    [IMAGE] * 3,
    lambda t, front, back, a: ((front.int() * a + back.int() * (255 - a) + 127) // 255).byte(),
)
everyday("contrast", [IMAGE], lambda t, x: as_bytes((x.float() - 128) * 1.3 + 128), tolerance=1)
everyday("mirror", [IMAGE], lambda t, x: x.flip(1))
everyday("box_blur", [IMAGE], lambda t, x: (sum(patch(padded(t, x, 1).short(), 3)) // 9).byte())
everyday(
    "sharpen", [IMAGE], lambda t, x: as_bytes(5 * x[1:-1, 1:-1].short() - sum(patch(x.short(), 3)[1::2]))
)
everyday(
    "filter_3x3",
    [IMAGE, (3, 3)],
    lambda t, x, k: as_bytes(weighted(patch(x.int(), 3), k.int().view(-1)) >> 8),
)
everyday("dilate", [IMAGE], lambda t, x: extreme(t, t.maximum, x, 3))
everyday(
    "smooth_depth", [IMAGE], lambda t, x: (weighted(shifts(x.int(), 5, 1), (1, 4, 6, 4, 1)) + 8 >> 4).short()
)
everyday(
    "to_grey", [(*IMAGE, 3)], lambda t, x: (weighted(x.int().unbind(2), (77, 150, 29)) + 128 >> 8).byte()
)
everyday("premultiply", [(*SMALL, 4)], premultiply)
everyday(
    "halve",
    [IMAGE],
    lambda t, x: ((x.view(len(x) // 2, 2, -1, 2).sum((1, 3), dtype=t.int32) + 2) // 4).byte(),
)
everyday(
    "unpack_565", [IMAGE], lambda t, x: t.stack([x >> 11 << 3, (x >> 5 & 63) << 2, (x & 31) << 3], 2).byte()
)
everyday(
    "to_planes", [(*SMALL, 3), (3,), (3,)], lambda t, x, m, s: ((x - m) * s).permute(2, 0, 1).contiguous()
)
everyday("double_size", [SMALL], lambda t, x: x[:, None, :, None].expand(-1, 2, -1, 2).reshape(IMAGE))
everyday("dither", [IMAGE, (4, 4)], lambda t, x, pattern: (x > periodic(x, pattern)).byte() * 255)
everyday(
    "white_balance", [IMAGE, (2, 2)], lambda t, x, g: (x.int() * periodic(x, g) >> 8).clamp(max=4095).short()
)
everyday("tone_curve", [IMAGE, (256,)], lambda t, x, curve: curve[x.int()])
everyday("posterize", [IMAGE, (16,)], lambda t, x, levels: levels[(x >> 4).int()])
everyday("transpose_image", [IMAGE], lambda t, x: x.T.contiguous())
everyday("rotate_depth", [IMAGE], lambda t, x: x.flip(0).T.contiguous())
everyday(
    "frame_difference",
    [Within(IMAGE, 0, 32)] * 2,
    lambda t, a, b: (a.short() - b.short()).abs().sum(dtype=t.int32),
)
everyday("block_match", [(2063, 2063), (16, 16)], block_match, computes=True)
everyday("row_sums", [IMAGE], lambda t, x: x.sum(1, dtype=t.int32))
everyday("column_sums", [IMAGE], lambda t, x: x.sum(0, dtype=t.int32))
everyday("count_bright", [IMAGE], lambda t, x: (x > 200).sum(dtype=t.int32))
everyday(
    "remap",
    [(96, 320), IMAGE, IMAGE],
    lambda t, x, rows, columns: x[rows.int().clamp(0, 95), columns.int().clamp(0, 319)],
    computes=True,
)


def four_bit_product(t: Any, nibbles: Any, scales: Any, vector: Any) -> Any:
    weights = t.cat([nibbles & 15, nibbles >> 4], 2).int() - 8
    return ((weights * vector).sum(2) * scales).sum(1)


def causal_conv(t: Any, x: Any, taps: Any) -> Any:
    return weighted(shifts(t.nn.functional.pad(x, (0, 0, 3, 0)), 4), taps.flip(0))


everyday("leaky_bias", [ROWS, ROWS[1:]], lambda t, x, bias: t.nn.functional.leaky_relu(x + bias, 0.1))
everyday("to_int8", [ROWS], lambda t, x: ((x / 0.03).round() - 5).clamp(-128, 127).char(), tolerance=1)
everyday("softmax_rows", [LOGITS], lambda t, x: x.softmax(1))
everyday("layer_norm", [ROWS, ROWS[1:], ROWS[1:]], lambda t, x, g, b: t.layer_norm(x, ROWS[1:], g, b))
everyday("feature_means", [ROWS], lambda t, x: x.mean(0))
everyday("squared_error", [ROWS] * 2, lambda t, a, b: t.nn.functional.mse_loss(a, b))
everyday("best_class", [LOGITS], lambda t, x: x.argmax(1).int())
everyday("best_class_int8", [(4 * LOGITS[0], LOGITS[1])], lambda t, x: x.argmax(1).int())
everyday("matrix_vector", [ROWS, ROWS[1:]], lambda t, matrix, vector: matrix @ vector)
everyday("matrix_vector_int8", [(65536, 4096), (4096,)], lambda t, m, v: (m.int() * v).sum(1, dtype=t.int32))
everyday("attention_scores", [(8192, 64)] * 2, lambda t, q, k: q * 0.125 @ k.T, flops=2 * 8192**2 * 64)
everyday(
    "dense_int8",
    [(8192, 1024), (2048, 1024)],
    lambda t, x, w: ((x.float() + 3) @ w.float().T).int(),  # exact, and without tensor cores
    flops=2 * 8192 * 1024 * 2048,
)
everyday("matrix_vector_4_bit", [(65536, 128, 16), (65536, 128), (128, 32)], four_bit_product)
everyday("codebook", [ROWS, (16,)], lambda t, codes, values: values[codes.int()])
everyday(
    "embed", [(500, 1024), ROWS[:1], ROWS], lambda t, table, tokens, positions: table[tokens] + positions
)
everyday("transpose_matrix", [LOGITS], lambda t, x: x.T.contiguous())
everyday("max_pool", [(4096, 112, 112)], lambda t, x: t.max_pool2d(x, 2))
everyday("causal_conv", [ROWS, (4, ROWS[1])], causal_conv)


def biquad(t: Any, x: Any) -> Any:
    first, second, results = 0, 0, []
    for row in x:
        results.append(y := 0.2 * row + first)
        first, second = 0.4 * row + 0.37 * y + second, 0.2 * row - 0.2 * y
    return t.stack(results)


def discounted(t: Any, rewards: Any) -> Any:
    later = 0
    return t.stack([later := row + 0.9 * later for row in rewards.flip(0)][::-1])


def moving_energy(t: Any, x: Any) -> Any:
    total = t.nn.functional.pad(x.int().square(), (64, 0)).cumsum(0, dtype=t.int32)
    return total[64:] - total[:-64]


everyday("prefix_sum", [Within((N,), 0, 30)], lambda t, x: x.cumsum(0, dtype=t.int32))
everyday("undo_differences", [IMAGE], lambda t, x: x.cumsum(1, dtype=t.int32).byte())
everyday("peak_so_far", [(N // 4,)], lambda t, x: x.clamp(min=0).cummax(0)[0])
everyday("biquad", [(32, N // 32)], biquad)
everyday("discounted_returns", [(32, N // 32)], discounted)
everyday("coarse_histogram", [IMAGE], lambda t, x: (x.view(-1) >> 2).bincount(minlength=64).int())
everyday(
    "cluster_sums",
    [(N // 32, 32), (N // 32,)],
    lambda t, x, labels: t.nn.functional.one_hot(labels.long(), 10).float().T @ x,
)
everyday("byte_counts", [(2 * N,)], lambda t, x: x.bincount(minlength=256).int())
everyday("separable_blur", [SMALL], lambda t, x: separable(padded(t, x, 2), (0.1, 0.25, 0.3, 0.25, 0.1)))
everyday("erode", [IMAGE], lambda t, x: extreme(t, t.minimum, x, 5))
everyday("moving_energy", [(N,)], moving_energy)


def gaussian(image: Any) -> Any:
    return (separable(image.int(), (1, 4, 6, 4, 1)) + 128 >> 8).byte()


def slopes(t: Any, image: Any, axis: int) -> Any:
    before, _, after = shifts(padded(t, image, 1).short(), 3, axis)
    return weighted(shifts(after - before, 3, 1 - axis), (1, 2, 1))


def harris(t: Any, image: Any) -> Any:
    dx, dy = (slopes(t, image, axis).float() / (4 * 3 * 255) for axis in (1, 0))
    xx, xy, yy = (sum(patch(padded(t, each, 1), 3)) for each in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def median(t: Any, image: Any) -> Any:
    def in_order(a: Any, b: Any, c: Any) -> list[Any]:
        low, high = t.minimum(a, b), t.maximum(a, b)
        return [t.minimum(low, c), t.maximum(low, t.minimum(high, c)), t.maximum(high, c)]

    lows, middles, highs = (
        in_order(*shifts(each, 3)) for each in in_order(*shifts(padded(t, image, 1), 3, 1))
    )
    return in_order(lows[2], middles[1], highs[0])[1]


def nv12_to_rgb(t: Any, y: Any, uv: Any) -> Any:
    u, v = (uv.int() - 128)[:, None, :, None].expand(-1, 2, -1, 2, -1).reshape(*y.shape, 2).unbind(2)
    luma = (y.int() - 16).clamp(min=0) * 149 >> 1
    return as_bytes(t.stack([luma + each + 32 >> 6 for each in (102 * v, -25 * u - 52 * v, 129 * u)], 2))


def resized(t: Any, image: Any) -> Any:
    planes = t.nn.functional.interpolate(image.float().permute(2, 0, 1)[None], (224, 224), mode="bilinear")
    return planes[0].permute(1, 2, 0).round().byte()


def warped(t: Any, image: Any) -> Any:
    """By the matrix `SHEAR`."""
    height, width = image.shape
    rows, columns = index(t, height)[:, None], index(t, width)
    x, y = columns * 256 - rows * 32, rows * 256 + columns * 0
    left, right = (image[y >> 8, ((x >> 8) + side).clamp(0, width - 1)].int() for side in (0, 1))
    return (left + ((right - left) * (x & 255) + 128 >> 8)).byte()


SHEAR = (1, 0.125, 0, 0, 1, 0)
vision(
    "box_15",
    [IMAGE],
    lambda t, x: ((separable(padded(t, x, 7).int(), [1] * 15) + 112) // 225).byte(),
    computes=True,
)
vision("dilate_7", [IMAGE], lambda t, x: extreme(t, t.maximum, x, 7), computes=True)
vision("gaussian_5", [IMAGE], lambda t, x: gaussian(padded(t, x, 2)), computes=True)
vision("harris", [SMALL], harris, computes=True)
vision("histogram", [IMAGE], lambda t, x: x.view(-1).bincount(minlength=256).int())
vision(
    "integral",
    [SMALL],
    lambda t, x: t.nn.functional.pad(x, (1, 0, 1, 0)).cumsum(1, dtype=t.int32).cumsum(0, dtype=t.int32),
    ranges={0: (0, 100)},
)
vision("median_3", [IMAGE], median, computes=True)
vision("nv12_to_rgb", [IMAGE, (*SMALL, 2)], nv12_to_rgb)
vision("pyramid_down", [IMAGE], lambda t, x: gaussian(padded(t, x, 2, "reflect"))[::2, ::2].contiguous())
vision("resize_224", [(*SMALL, 3)], resized, tolerance=2, computes=True)
vision("rfft_512", [(N // 512, 512)], lambda t, x: t.view_as_real(t.fft.rfft(x)), dsl.f32, computes=True)
vision("sobel_dx", [IMAGE], lambda t, x: slopes(t, x, 1))
vision("transpose", [IMAGE], lambda t, x: x.T.contiguous())
vision("warp_affine", [SMALL], warped, arguments={"matrix": SHEAR}, computes=True)
