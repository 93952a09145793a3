"""Work that whole groups share: tiles in local memory, and reductions, scans and scatters across groups.

The devices have so few units that small tensors get the code of large ones.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.runtime.opencl_launches import Kernels

from .devices import NUMPY, SMALL_CARD, assert_same_bits, backend_like, whole_numbers

CARD = replace(SMALL_CARD, max_group_size=256, local_bytes=49152)


def kernel(output, dtype=dsl.f32, result=None, **inputs):
    operands = {name: dsl.Input(axes) for name, axes in inputs.items()}
    return dsl.kernel(operands={**operands, "dst": dsl.Output(output, result or dtype)}, dtypes=[dtype])


@kernel("b m n", q="b m d", k="b n d")
def scores(q, k, dst):
    (b, m, n), d = dst.axes, q.axes[2]
    dst[b, m, n] = dsl.maximum(dsl.sum(q[b, m, d] * (k[b, n, d] + 1), d), 0) + n


@kernel("m n", dsl.s8, dsl.s32, a="k m", b="k n")
def turned_bytes(a, b, dst):
    (m, n), k = dst.axes, a.axes[0]
    dst[m, n] = dsl.sum(a[k, m].astype(dsl.s32) * b[k, n].astype(dsl.s32), k)


@kernel("h w", src="h w")
def over_the_total(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w] * dsl.sum(src[h, w] - dsl.min(src[h, w], (h, w)), (h, w))


@kernel("", dsl.s8, dsl.s32, src="n")
def best(src, dst):
    dst[()] = dsl.argmax(src[src.axes], src.axes)


@kernel("w", dsl.u8, dsl.s32, src="h w")
def down_columns(src, dst):
    h, w = src.axes
    dst[w] = dsl.sum(src[h, w].astype(dsl.s32), h)


@kernel("h w", src="h w")
def centred(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w] - dsl.sum(src[h, w], w)


@kernel("h w", dsl.s16, src="h w")
def across(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.scan(lambda total: total + src[h, w], 7, w) ^ src[h, w]


@kernel("h w", dsl.s32, src="h w")
def down(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.cumsum(src[h, w], h)


@kernel("h w", src="h w")
def smoothed(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.scan(lambda level: 0.5 * level + src[h, w], 0.0, w, reverse=True)


@kernel("b 40", dsl.u8, dsl.s32, src="b n")
def counts(src, dst):
    b, n = src.axes
    dst[b, src[b, n] >> 2] += n.astype(dsl.s32)


@kernel("h w", dsl.u8, src="h w")
def box(src, dst):
    (h, w), i, j = dst.axes, dsl.axis(13), dsl.axis(13)
    dst[h, w] = dsl.sum(src.border("reflect")[h + i - 6, w + j - 6].astype(dsl.s32), (i, j)).astype(dsl.u8)


@kernel("h w", dsl.u8, src="h w")
def slope(src, dst):
    h, w = dst.axes
    dst[h, w] = src.border("constant", 9)[h - 1, w + 2] - src.border("edge")[h + 1, w] + src[h, w]


@kernel("w h", dsl.s16, src="h w")
def turned(src, dst):
    w, h = dst.axes
    dst[w, h] = src[h, w]


@kernel("h w 3", dsl.u8, src="h w")
def colours(src, dst):
    h, w = src.axes
    for field in range(3):
        dst[h, w, field] = src[h // 2, w] >> field


@kernel("m", dsl.u8, dsl.s32, nibbles="m k", vector="k")
def four_bits(nibbles, vector, dst):
    m, k = nibbles.axes
    low, high = (each.astype(dsl.s32) - 8 for each in (nibbles[m, k] & 15, nibbles[m, k] >> 4))
    dst[m] = dsl.sum(low * vector[k].astype(dsl.s8).astype(dsl.s32) + high * vector[k].astype(dsl.s32), k)


def has_product(routines):
    return any(each.schedule.panels for each in routines)


def has_parts(routines):
    return len(routines) > 1


def has_local_tile(routines):
    return "stage" in routines[0].schedule.reasons[-1]


def has(field):
    return lambda routines: any(getattr(each.schedule, field) > 1 for each in routines)


CASES = {
    "product, whole tiles": (scores, [(2, 128, 32), (2, 128, 32)], {}, has_product),
    "product, ragged": (scores, [(1, 117, 21), (1, 59, 21)], {}, has_product),
    "product of bytes": (turned_bytes, [(80, 60), (80, 124)], {}, has_product),
    "convolution": (ops.conv2d, [(2, 9, 7, 16), (3, 3, 16, 28)], {"padding": "same"}, has_product),
    "convolution of 3 channels": (
        ops.conv2d,
        [(1, 12, 10, 3), (3, 3, 3, 32)],
        {"padding": "same"},
        has_product,
    ),
    "whole sums": (over_the_total, [(131, 100)], {}, has_parts),
    "whole position": (best, [(20011,)], {}, has_parts),
    "columns": (down_columns, [(701, 48)], {}, has_parts),
    "short rows": (centred, [(77, 12)], {}, has("teams")),
    "long rows": (centred, [(3, 9000)], {}, has("run")),
    "scan of a row": (across, [(3, 1003)], {}, has("members")),
    "scan in parts": (across, [(1, 4096 * 5 + 136)], {}, has_parts),
    "scan of columns": (down, [(403, 8)], {}, has_parts),
    "scan of floats": (smoothed, [(5, 40)], {}, has("run")),
    "counts": (counts, [(2, 16 * 701)], {}, has("bins")),
    "counts, uneven": (counts, [(1, 10007)], {}, has("bins")),
    "stage": (box, [(70, 132)], {}, has_local_tile),
    "stage, ragged": (box, [(35, 141)], {}, has_local_tile),
    "stencil": (slope, [(40, 64)], {}, lambda routines: routines[0].schedule.tile),
    "stencil, odd rows": (slope, [(7, 261)], {}, lambda routines: routines[0].schedule.skewed),
    "records": (colours, [(6, 512)], {}, lambda routines: "chunks" in routines[0].text),
    "nibbles": (four_bits, [(9, 256), (256,)], {}, has("run")),
    "transpose in registers": (turned, [(40, 48)], {}, lambda routines: routines[0].schedule.tile),
    "transpose in local memory": (turned, [(67, 45)], {}, has_local_tile),
}


def inputs_of(subject, shapes):
    dtype = subject.dtypes[0] if isinstance(subject, dsl.Kernel) else dsl.f32
    if dtype.is_float:
        return [whole_numbers(*shape) for shape in shapes]
    return [np.random.default_rng(0).integers(0, 256, shape).astype(dtype.numpy) for shape in shapes]


def compare(name, device):
    subject, shapes, arguments, _ = CASES[name]
    inputs = inputs_of(subject, shapes)
    found = backend_like(device).run(subject, *inputs, **arguments)
    assert_same_bits(found + 0, NUMPY.run(subject, *inputs, **arguments) + 0)  # a sum may be either zero


@pytest.mark.parametrize("name", CASES)
def test_it_takes_its_path_and_gives_the_bits_of_numpy(name):
    subject, shapes, arguments, is_taken = CASES[name]
    infos = [dsl.TensorInfo(array.shape, array.dtype) for array in inputs_of(subject, shapes)]
    trace = Invocation(subject, dsl.Example(infos, arguments)).launches[-1].call.bound()
    assert is_taken(Kernels.of(trace, CARD, alignment=dict.fromkeys(trace.buffers, 16)).routines)
    compare(name, CARD)


def test_oclgrind_finds_no_race_and_no_access_outside_a_tensor():
    script = f"from {__name__} import *\nfor name in CASES: compare(name, SMALL_CARD)"
    limits = ["--max-wgsize", str(SMALL_CARD.max_group_size), "--local-mem-size", str(SMALL_CARD.local_bytes)]
    ran = subprocess.run(
        ["oclgrind", "--data-races", "--uniform-writes", *limits, sys.executable, "-c", script],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"ACL_GEN_OPENCL_DEVICE": "oclgrind"},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr[:2000]) == (0, "")
