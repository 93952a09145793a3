import itertools

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl.operators import plan

from ..accuracy import EVERY_F16, FUNCTIONS, OF_TWO, arguments, exact_values, largest_error, mapped

SPECIAL = np.float32([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, -3e38])
# Where exp overflows and leaves the normal numbers, and the f32 that is nearest to a multiple of pi / 2.
EDGES = np.float32([88.72283, 88.72284, -87.33654, -87.7, -104, 16367173 * 2.0**72])


@pytest.fixture(scope="module")
def error_of(backend):
    backend.prepare(
        plan(mapped, [dsl.TensorInfo((1,), dtype)] * (1 + (name in OF_TWO)), {"function": name})
        for dtype, name in itertools.product([dsl.f32, dsl.f16], FUNCTIONS)
    )

    def measure(name, *inputs):
        return largest_error(backend.run(mapped, *inputs, function=name), exact_values(name, inputs))

    return measure


@pytest.mark.parametrize("name", FUNCTIONS)
def test_f32_is_within_its_bound_over_the_whole_range(error_of, name):
    rng = np.random.default_rng(0)
    every_binade = np.arange(0, 2**32, 104729, dtype=np.uint32).view(np.float32)
    dense = np.float32([*rng.uniform(-90, 90, 20000), *rng.normal(0, 1.5, 40000)])
    x = np.concatenate([SPECIAL, EDGES, every_binade, dense])
    assert error_of(name, *arguments(name, x)) <= FUNCTIONS[name][1]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_f16_is_all_but_correctly_rounded(error_of, name):
    assert error_of(name, *arguments(name, EVERY_F16)) <= 0.5 + FUNCTIONS[name][1] / 2**13


@pytest.mark.parametrize("name", OF_TWO)
def test_a_function_of_two_values_has_the_special_cases_of_c(error_of, name):
    assert error_of(name, *(grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))) <= FUNCTIONS[name][1]


@pytest.mark.parametrize(
    ("actual", "exact", "ulps"),
    [
        (1 + 2**-22, 1, 2),
        (-0.0, 0.0, np.inf),
        (1, np.nan, np.inf),
        (np.nan, 1, np.inf),
        (np.inf, 3e38, np.inf),
    ],
)
def test_the_measure_sees_an_error(actual, exact, ulps):
    assert largest_error(np.float32([actual]), np.float64([exact])) == ulps


def test_an_integer_argument_is_refused_with_the_fix():
    with pytest.raises(dsl.KernelError, match=r"(?s)takes f32 or f16, not s32.*astype\(dsl.f32\)"):
        plan(mapped, [dsl.TensorInfo((3,), dsl.s32)], {"function": "exp"})


def test_tanh_is_odd_and_never_passes_one(backend):
    x = np.linspace(0, 12, 100_001, dtype=np.float32)
    above, below = (backend.run(mapped, signed, function="tanh") for signed in (x, -x))
    assert above.tobytes() == (-below).tobytes()
    assert above.max() == above[-1] == 1
