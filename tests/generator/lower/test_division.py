import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import build, evaluate
from acl_gen.dsl.graph import Node
from acl_gen.dsl.trace import Store, Trace
from acl_gen.generator import neon
from acl_gen.generator.lower.fit.division import by_reciprocals

from ..texts import call_of


@pytest.mark.parametrize("dtype", [dsl.u8, dsl.s8, dsl.u16, dsl.s16, dsl.s32, dsl.u32])
def test_a_reciprocal_gives_the_quotient(dtype):
    """For every value of up to 16 bits, and else for those at both ends."""
    ends = [
        range(dtype.min, min(dtype.min + 2**15, dtype.max)),
        range(max(dtype.max - 2**15, 0), dtype.max + 1),
    ]
    x, replaced = np.concatenate([np.arange(end.start, end.stop) for end in ends]), 0
    for divisor in (
        d for d in [*range(2, 40), 100, 127, 255, 641, 1000, 32767, 65535, 10**9] if d <= dtype.max
    ):
        quotient = build.make("div", Node("scalar", dtype, attr="x"), build.const(divisor, dtype))
        (root, _) = by_reciprocals(Trace("", {}, (), (Store("dst", (), quotient),))).roots
        replaced += root is not quotient
        assert np.array_equal(evaluate.evaluate(root, {"x": x}), np.sign(x) * (abs(x) // divisor)), divisor
    assert replaced > 25


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.astype(dsl.u16) * 77 // 255).astype(dsl.u8),
        lambda x: (x.astype(dsl.s16) - 9) % 7,
        lambda x: dsl.where(x > 9, 255, 0),
    ],
)
def test_pixels_stay_in_narrow_vectors(function):
    @dsl.kernel(operands={"src": dsl.Input("w 3"), "dst": dsl.Output("w 3")}, dtypes=[dsl.u8])
    def mapped(src, dst):
        dst[...] = function(src[...]).astype(dsl.u8)

    text = neon.routine(call_of(mapped, dsl.TensorInfo((64, 3), dsl.u8)).bound(), "mapped").text
    assert "vst3q_u8" in text
    assert "_lane" not in text
    assert "64x2" not in text


def test_a_quotient_comes_from_the_high_halves_of_products():
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("w")}, dtypes=[dsl.u16])
    def divided(src, dst):
        dst[...] = src[...] // 255

    text = neon.routine(call_of(divided, dsl.TensorInfo((64,), dsl.u16)).bound(), "divided").text
    assert "vuzp2q_u16" in text
    assert "vshrq_n_u32" not in text
