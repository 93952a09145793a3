"""Correct kernels pass, and slightly wrong ones do not."""

from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.generator import harness

ROW = {"src": dsl.Input("n"), "dst": dsl.Output("n")}


@dsl.kernel(operands=ROW)
def nearly_a_third(src, dst):
    dst[...] = src[...] * 0.333333


@nearly_a_third.reference
def _(src):
    return src / 3


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h")})
def tiny_short_sum(src, dst):
    (h,), k = dst.axes, dsl.axis(dsl.minimum(src.shape[1], 30))
    dst[h] = dsl.sum(src[h, k] * 1e-12, k)


@tiny_short_sum.reference
def _(src):
    return src.sum(axis=1) * 1e-12


@dsl.kernel(operands=ROW)
def impossible(src, dst, size: int = 0):
    dsl.require(size > 0, "size must be positive")
    dst[...] = src[...]


@dsl.kernel(operands=ROW)
def misreferenced(src, dst, flat: bool = False):
    dst[...] = src[...]


@misreferenced.reference
def _(src, flat):
    return np.zeros((1, 1)) if flat else src.nothing


def test_kernels_of_every_kind_pass(backend):
    harness.check(Path(__file__).with_name("specimens.py"), backends=[backend.name], quick=True, jobs=1)


def test_an_error_of_a_few_ulps_fails_unless_allowed():
    with pytest.raises(AssertionError, match=r"(?s)plain,n=1\n.*the reference gives"):
        harness.check(nearly_a_third, backends=["numpy"])
    harness.check(nearly_a_third, backends=["numpy"], rtol=2e-6)


def test_an_axis_that_only_inputs_have_is_swept_and_tiny_results_are_judged():
    with pytest.raises(AssertionError, match="plain,w=31\n"):
        harness.check(tiny_short_sum, backends=["numpy"])


def test_a_kernel_with_no_valid_call_is_refused_until_it_has_one():
    with pytest.raises(dsl.Error, match=r"size must be positive.*--set"):
        harness.check(impossible, backends=["numpy"])
    harness.check(impossible, backends=["numpy"], options={"size": 1})


@pytest.mark.parametrize(
    ("flat", "message"), [(False, r"test_check.py:\d+: AttributeError"), (True, "shapes")]
)
def test_a_faulty_reference_is_the_users_error(flat, message):
    with pytest.raises(dsl.Error, match=message):
        harness.check(misreferenced, backends=["numpy"], options={"flat": flat})


def test_a_local_kernel_is_refused():
    local = dsl.kernel(operands=ROW)(lambda src, dst: None)
    with pytest.raises(dsl.Error, match="top level"):
        harness.check(local)
