"""The integer functions that cannot overflow, on every backend, against Python's integers."""

import itertools

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl.operators import plan

from .test_primitives import INTEGERS, edges

EXACT = {
    dsl.absolute_difference: lambda a, b, bits: abs(a - b),
    dsl.halving_add: lambda a, b, bits: (a + b) >> 1,
    dsl.rounding_halving_add: lambda a, b, bits: (a + b + 1) >> 1,
    lambda a, b: dsl.popcount(a ^ b): lambda a, b, bits: ((a ^ b) % 2**bits).bit_count(),
}


@dsl.kernel(
    operands={"a": dsl.Input("i"), "b": dsl.Input("i"), "dst": dsl.Output(f"{len(EXACT)} i")}, dtypes=INTEGERS
)
def each_function(a, b, dst):
    for row, function in enumerate(EXACT):
        dst[row, a.axes[0]] = function(a[...], b[...]).view(dst.dtype)


def test_results_are_exact_at_the_ends_of_each_type(backend):
    backend.prepare(plan(each_function, [dsl.TensorInfo((1,), dtype)] * 2, {}) for dtype in INTEGERS)
    for dtype in INTEGERS:
        pairs = list(itertools.product(edges(dtype), repeat=2))
        found = backend.run(each_function, *np.array(pairs, dtype.numpy).T.copy())
        wanted = [[exact(a, b, dtype.bits) % 2**dtype.bits for a, b in pairs] for exact in EXACT.values()]
        assert found.view(f"u{dtype.size}").tolist() == wanted, dtype


def test_the_difference_of_signed_integers_is_unsigned():
    distance = dsl.absolute_difference(dsl.constant(-128, dsl.s8), 127)
    assert (distance.dtype, int(distance)) == (dsl.u8, 255)


@pytest.mark.parametrize(
    ("function", "dtypes", "message"),
    [
        (dsl.popcount, [dsl.f32], "takes integers, not f32"),
        (dsl.halving_add, [dsl.f32, dsl.f32], "takes integers, not f32"),
        (dsl.absolute_difference, [dsl.u8, dsl.s8], "mixed types: u8 and s8"),
        (dsl.reciprocal, [dsl.s32], "takes floats, not s32"),
        (dsl.rsqrt, [dsl.u8], "takes f32 or f16, not u8"),
        (dsl.atan2, [dsl.s16, dsl.s16], "takes f32 or f16, not s16"),
    ],
)
def test_a_wrong_type_is_refused_with_the_fix(function, dtypes, message):
    with pytest.raises(dsl.KernelError, match=rf"(?s){message}.*astype"):
        function(*(dsl.constant(1, dtype) for dtype in dtypes))
