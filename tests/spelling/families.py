"""Kernels that can be spelled in many ways. Each body takes a `Speller`, then its inputs, then its output."""

from collections.abc import Callable
from typing import NamedTuple

from acl_gen import dsl
from acl_gen.dsl import f32, s8, s16, s32, u8, u16

FAMILIES = {}
IMAGE = (24, 320)
ROWS, DEPTH, COLUMNS = 48, 128, 64  # of a product of matrices


class Operand(NamedTuple):
    axes: str
    dtype: dsl.DType
    shape: tuple[int, ...]
    constant: bool = False


class Family(NamedTuple):
    name: str
    body: Callable
    inputs: tuple[Operand, ...]
    output: Operand


def family(*operands, name=None):
    def register(body):
        key = name or body.__name__
        FAMILIES[key] = Family(key, body, operands[:-1], operands[-1])
        return body

    return register


def matrices(dtype, total, constant):
    return (
        Operand("m k", dtype, (ROWS, DEPTH)),
        Operand("k n", dtype, (DEPTH, COLUMNS), constant),
        Operand("n", total, (COLUMNS,), constant),
        Operand("m n", total, (ROWS, COLUMNS)),
    )


def centred_dot(spell, a, w, axis):
    """The sum of (a - z) * w, for bytes."""
    zero = spell.number("zero point", 3, -3, -128)

    def centred():
        return spell.minus(spell.widened(a, s32, s16), zero).astype(s32)

    a32, w32 = a.astype(s32), w.astype(s32)
    ways = {
        "(a - z) * w": lambda: dsl.sum(spell.times(centred(), w32), axis),
        "a * w - z * w": lambda: dsl.sum(spell.times(a32, w32) - spell.times(zero, w32), axis),
        "sum(a * w) - z * sum(w)": lambda: dsl.sum(spell.times(a32, w32), axis) - zero * dsl.sum(w32, axis),
        "-sum((z - a) * w)": lambda: -dsl.sum(spell.times(zero - a32, w32), axis),
    }
    return spell.way("product", ways)


def halved_dot(spell, a, w, axis):
    ways = {
        "sum * 0.5": lambda: spell.times(dsl.sum(spell.times(a, w), axis), 0.5),
        "a * w * 0.5": lambda: dsl.sum(spell.times(spell.times(a, w), 0.5), axis),
        "a * 0.5 * w": lambda: dsl.sum(spell.times(a * 0.5, w), axis),
        "a * (w * 0.5)": lambda: dsl.sum(spell.times(a, w * 0.5), axis),
        "a * w / 2": lambda: dsl.sum(spell.times(a, w) / 2, axis),
        "-a * w * -0.5": lambda: dsl.sum(spell.times(-a, w), axis) * -0.5,
    }
    return spell.way("half", ways)


@family(*matrices(s8, s32, constant=True), name="int8_product_constant")
@family(*matrices(s8, s32, constant=False))
def int8_product(spell, src, weights, bias, dst):
    (m, k), (_, n) = src.axes, dst.axes
    dst[m, n] = spell.plus(centred_dot(spell, src[m, k], weights[k, n], k), bias[n])


@family(*matrices(f32, f32, constant=True), name="f32_product_constant")
@family(*matrices(f32, f32, constant=False))
def f32_product(spell, src, weights, bias, dst):
    (m, k), (_, n) = src.axes, dst.axes
    dst[m, n] = spell.maximum(spell.plus(halved_dot(spell, src[m, k], weights[k, n], k), bias[n]), 0.0)


@family(Operand("r c", s8, (96, 640)), Operand("c", s8, (640,)), Operand("r", s32, (96,)))
def int8_matrix_vector(spell, matrix, vector, dst):
    r, c = matrix.axes
    dst[r] = centred_dot(spell, vector[c], matrix[r, c], c)


@family(Operand("r c", f32, (64, 320)), Operand("c", f32, (320,)), Operand("r", f32, (64,)))
def f32_matrix_vector(spell, matrix, vector, dst):
    r, c = matrix.axes
    dst[r] = halved_dot(spell, vector[c], matrix[r, c], c)


@family(
    Operand("r b 16", u8, (64, 20, 16)),
    Operand("r b", f32, (64, 20)),
    Operand("b 32", s8, (20, 32)),
    Operand("r", f32, (64,)),
)
def nibble_product(spell, nibbles, scales, vector, dst):
    r, b, k = nibbles.axes
    byte = spell.widened(nibbles[r, b, k], u8, s32)
    low = spell.way("low bits", {"x & 15": lambda: byte & 15, "x % 16": lambda: byte % 16})
    first, second = (
        spell.times(spell.minus(weight.astype(s32), 8), vector[b, k + at].astype(s32))
        for weight, at in ((low, 0), (spell.halved(byte, 4), 16))
    )
    ways = {
        "one": lambda: dsl.sum(spell.plus(first, second), k),
        "two": lambda: spell.plus(dsl.sum(first, k), dsl.sum(second, k)),
    }
    dst[r] = dsl.sum(spell.times(spell.way("sums", ways).astype(f32), scales[r, b]), b)


@family(
    Operand("h w c", s8, (12, 22, 32)),
    Operand("3 3 c", s8, (3, 3, 32), constant=True),
    Operand("oh ow c", s32, (10, 20, 32)),
)
def int8_depthwise(spell, src, weights, dst):
    dst.resize(oh=src.shape[0] - 2, ow=src.shape[1] - 2)
    y, x, c = dst.axes
    zero = spell.number("zero point", 3, -3)

    def term(dy, dx):
        centred = spell.minus(spell.widened(src[y + dy, x + dx, c], s32, s16), zero)
        return spell.times(centred.astype(s32), weights[dy, dx, c].astype(s32))

    dst[y, x, c] = spell.total(term, 3, 3)


@family(Operand("h w c", u8, (24, 40, 64)), Operand("oh ow c", u8, (12, 20, 64)))
def max_pool_channels(spell, src, dst):
    dst.resize(oh=src.shape[0] // 2, ow=src.shape[1] // 2)
    y, x, c = dst.axes
    most = spell.largest(lambda dy, dx: spell.widened(src[2 * y + dy, 2 * x + dx, c], u8, s32), 2, 2)
    dst[y, x, c] = most.astype(u8)


@family(Operand("h w", f32, IMAGE), Operand("oh ow", f32, (12, 160)))
def max_pool_plane(spell, src, dst):
    dst.resize(oh=src.shape[0] // 2, ow=src.shape[1] // 2)
    y, x = dst.axes
    dst[y, x] = spell.largest(lambda dy, dx: src[2 * y + dy, 2 * x + dx], 2, 2)


@family(Operand("h w", u8, (48, 640)), Operand("oh ow", u8, (24, 320)))
def average_pool(spell, src, dst):
    dst.resize(oh=src.shape[0] // 2, ow=src.shape[1] // 2)
    y, x = dst.axes
    total = spell.total(lambda dy, dx: spell.widened(src[2 * y + dy, 2 * x + dx], u16, s16, s32), 2, 2)
    dst[y, x] = spell.halved_to_nearest(total, 2).astype(u8)


def filtered(spell, src, taps, dst, dtype):
    dst.resize(m=src.shape[0] - 7)
    (m,) = dst.axes

    def term(k):
        at = spell.way("taps", {"forwards": lambda: k, "backwards": lambda: 7 - k})
        return spell.times(src[m + at].astype(dtype), taps[at].astype(dtype))

    return spell.total(term, 8)


@family(Operand("n", f32, (4007,)), Operand("8", f32, (8,)), Operand("m", f32, (4000,)))
def f32_fir(spell, src, taps, dst):
    dst[dst.axes] = filtered(spell, src, taps, dst, f32)


@family(Operand("n", s16, (4007,)), Operand("8", s16, (8,)), Operand("m", s16, (4000,)))
def s16_fir(spell, src, taps, dst):
    dst[dst.axes] = spell.saturated(spell.halved(filtered(spell, src, taps, dst, s32), 12), s16)


def smoothed(spell, a, b, c):
    """a + 2 b + c."""
    ways = {
        "a + 2 b + c": lambda: spell.plus(a, spell.doubled(b)) + c,
        "(a + c) + 2 b": lambda: spell.plus(a + c, spell.doubled(b)),
        "(a + b) + (b + c)": lambda: spell.plus(a + b, b + c),
    }
    return spell.way("smoothing", ways)


@family(Operand("h w", u8, (26, 322)), Operand("oh ow", u8, IMAGE))
def binomial_blur(spell, src, dst):
    dst.resize(oh=src.shape[0] - 2, ow=src.shape[1] - 2)
    y, x = dst.axes
    at = [[spell.widened(src[y + dy, x + dx], u16, s16, s32) for dx in range(3)] for dy in range(3)]
    weights = (1, 2, 1)
    ways = {
        "rows first": lambda: smoothed(spell, *(smoothed(spell, *row) for row in at)),
        "columns first": lambda: smoothed(
            spell, *(smoothed(spell, *column) for column in zip(*at, strict=True))
        ),
        "multiplied out": lambda: sum(
            spell.times(weights[dy] * weights[dx], at[dy][dx]) for dy in range(3) for dx in range(3)
        ),
    }
    dst[y, x] = spell.halved_to_nearest(spell.way("stencil", ways), 4).astype(u8)


@family(Operand("h w", u8, IMAGE), Operand("h w", u8, IMAGE))
def sobel(spell, src, dst):
    y, x = dst.axes

    def at(dy, dx):
        return spell.widened(src.border("edge")[y + dy, x + dx], s16, s32)

    def gradient(at):
        ways = {
            "last": lambda: (
                smoothed(spell, at(-1, 1), at(0, 1), at(1, 1))
                - smoothed(spell, at(-1, -1), at(0, -1), at(1, -1))
            ),
            "first": lambda: smoothed(spell, *(at(along, 1) - at(along, -1) for along in (-1, 0, 1))),
        }
        return spell.magnitude(spell.way("differences", ways))

    dst[y, x] = spell.saturated(spell.plus(gradient(at), gradient(lambda dx, dy: at(dy, dx))), u8)


@family(Operand("h w", u8, (32, 640)), Operand("h w", u8, (32, 640)), Operand("h", s32, (32,)))
def absolute_differences(spell, first, second, dst):
    h, w = first.axes
    a, b = first[h, w], second[h, w]
    ways = {
        "|a - b|": lambda: spell.magnitude(spell.widened(a, s32, s16) - spell.widened(b, s32, s16)),
        "|b - a|": lambda: spell.magnitude(spell.widened(b, s32, s16) - spell.widened(a, s32, s16)),
        "maximum - minimum": lambda: dsl.maximum(a, b) - dsl.minimum(a, b),
        "where(a > b)": lambda: dsl.where(a > b, a - b, b - a),
    }
    dst[h] = dsl.sum(spell.way("distance", ways).astype(s32), w)


@family(Operand("h w 3", u8, (*IMAGE, 3)), Operand("h w", u8, IMAGE))
def rgb_to_grey(spell, src, dst):
    h, w = dst.axes
    red, green, blue = (spell.widened(src[h, w, c], u16, s32, dsl.u32) for c in range(3))
    luma = spell.plus(spell.plus(spell.times(77, red), spell.times(150, green)), spell.times(29, blue))
    dst[h, w] = spell.halved_to_nearest(luma, 8).astype(u8)


@family(Operand("h w", u8, IMAGE), Operand("h w", u8, IMAGE), Operand("h w", u8, IMAGE))
def yuv_to_red(spell, luma, chroma, dst):
    h, w = dst.axes
    y, v = (spell.widened(plane[h, w], s32, s16) for plane in (luma, chroma))

    def weighted(y, v):
        return spell.plus(spell.times(298, y.astype(s32)), spell.times(409, v.astype(s32)))

    ways = {
        "inside": lambda: weighted(spell.minus(y, 16), spell.minus(v, 128)),
        "multiplied out": lambda: spell.minus(weighted(y, v), 298 * 16 + 409 * 128),
    }
    dst[h, w] = spell.saturated(spell.halved_to_nearest(spell.way("offsets", ways), 8), u8)


@family(Operand("h w", u8, (32, 640)), Operand("h w", u8, (32, 640)), Operand("h w", u8, (32, 640)))
def saturating_sum(spell, first, second, dst):
    h, w = dst.axes
    a, b = first[h, w], second[h, w]

    def wide():
        return spell.plus(spell.widened(a, s16, u16, s32), spell.widened(b, s16, u16, s32))

    ways = {
        "widened": lambda: spell.saturated(wide(), u8),
        "minimum alone": lambda: dsl.minimum(wide(), 255).astype(u8),
        "saturating_add": lambda: dsl.saturating_add(a, b),
    }
    dst[h, w] = spell.way("sum", ways)


@family(Operand("h w", u8, IMAGE), Operand("h w", u8, IMAGE), Operand("h w", u8, IMAGE))
def blend(spell, first, second, dst):
    h, w = dst.axes
    a, b = (spell.widened(plane[h, w], u16, s32) for plane in (first, second))
    share = spell.number("share", 77, 200)
    ways = {
        "two weights": lambda: spell.plus(spell.times(a, share), spell.times(b, 256 - share)),
        "from b towards a": lambda: spell.plus(spell.doubled(b, 8), spell.times(a - b, share)),
    }
    dst[h, w] = spell.halved_to_nearest(spell.way("blend", ways), 8).astype(u8)
