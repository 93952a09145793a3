import itertools
import math

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl.operators import plan

# Each function's exact value, and its stated bound in ULP.
FUNCTIONS = {
    "exp": (np.exp, 2),
    "expm1": (np.expm1, 3),
    "log": (np.log, 2),
    "log1p": (np.log1p, 3),
    "tanh": (np.tanh, 4),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), 4),
    "erf": (np.vectorize(math.erf), 2),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
}
SPECIAL = np.float32([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, -3e38])
# Where exp overflows and leaves the normal numbers, and the f32 that is nearest to a multiple of pi / 2.
EDGES = np.float32([88.72283, 88.72284, -87.33654, -87.7, -104, 16367173 * 2.0**72])


@dsl.kernel(operands={"src": dsl.Input("i"), "dst": dsl.Output("i")}, dtypes=[dsl.f32, dsl.f16, dsl.s32])
def mapped(src: dsl.Tensor, dst: dsl.Tensor, function: str) -> None:
    dst[dst.axes] = getattr(dsl, function)(src[dst.axes])


@dsl.kernel(operands={"x": dsl.Input("..."), "y": dsl.Input("..."), "dst": dsl.Output("...")})
def raised(x: dsl.Tensor, y: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst[...] = dsl.power(x[...], y[...])


@pytest.fixture(scope="module", autouse=True)
def built_together(backend):
    calls = itertools.product(mapped.dtypes[:2], FUNCTIONS)
    backend.prepare(plan(mapped, [dsl.TensorInfo((1,), dtype)], {"function": name}) for dtype, name in calls)


@np.errstate(all="ignore")
def assert_within(ulps, actual, function, *inputs):
    exact = function(*(x.astype(np.float64) for x in inputs))
    nearest = exact.astype(actual.dtype)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(exact))
    np.testing.assert_array_equal(np.signbit(actual)[~np.isnan(exact)], np.signbit(exact)[~np.isnan(exact)])
    flushed = (abs(exact) < 2.0**-126) & (abs(actual) <= 2.0**-126)
    judged = ~(np.isnan(exact) | (actual == nearest) | flushed)
    error = abs(actual - exact)[judged] / np.spacing(abs(nearest[judged]))
    assert np.all(error <= ulps), f"off by {error.max()} ULP"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_f32_is_within_its_bound_over_the_whole_range(backend, name):
    rng = np.random.default_rng(0)
    every_binade = np.arange(0, 2**32, 104729, dtype=np.uint32).view(np.float32)
    dense = np.float32([*rng.uniform(-90, 90, 20000), *rng.normal(0, 1.5, 40000)])
    x = np.concatenate([SPECIAL, EDGES, every_binade, dense])
    exact, ulps = FUNCTIONS[name]
    assert_within(ulps, backend.run(mapped, x, function=name), exact, x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_f16_is_all_but_correctly_rounded(backend, name):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact, ulps = FUNCTIONS[name]
    assert_within(0.5 + ulps / 2**13, backend.run(mapped, x, function=name), exact, x)


def test_power_is_within_its_bound_up_to_overflow(backend):
    rng = np.random.default_rng(0)
    x = np.float32([*rng.uniform(0.5, 2, 20000), *np.exp(rng.uniform(-100, 88, 10000))])
    y = np.float32(rng.uniform(-89, 89, x.size) / np.log(x))
    assert_within(8, backend.run(raised, x, y), np.power, x, y)


def test_power_has_the_special_cases_of_c(backend):
    x, y = np.meshgrid(SPECIAL, SPECIAL)
    assert_within(8, backend.run(raised, x, y), np.power, x, y)


def test_an_integer_argument_is_refused_with_the_fix(backend):
    with pytest.raises(dsl.KernelError, match=r"(?s)takes f32 or f16, not s32.*astype\(dsl.f32\)"):
        backend.run(mapped, np.arange(3, dtype=np.int32), function="exp")
