"""Remainders and floored quotients of floats are exact."""

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.models import remainders

from .files import Tflite, reference

SPECIAL = [0, 1e-45, 1e-39, 1.2e-38, 0.1, 1, 3, 5, 2**24 - 1, 1e8, 3.4e38, np.inf, np.nan]


def pairs(count):
    """Every pair of special values with both signs, random bits, and multiples that are nearly whole."""
    rng = np.random.default_rng(0)
    special = np.float32([*SPECIAL, *np.negative(SPECIAL)])
    grid = np.reshape(np.meshgrid(special, special), (2, -1))
    bits = rng.integers(0, 2**32, (2, count), np.uint32).view(np.float32)
    divisors = rng.standard_normal(count, np.float32)
    multiples = divisors * rng.integers(-(2**20), 2**20, count).astype(np.float32)
    return np.concatenate([grid, bits, [multiples, divisors]], axis=1)


def floor_mod_and_div(count, path):
    file = Tflite()
    operands = [file.input((count,)), file.input((count,))]
    file.graph.outputs = [file.add(kind, operands) for kind in ("FLOOR_MOD", "FLOOR_DIV")]
    return file.save(path)


def test_a_remainder_is_not_computed_by_dividing(tmp_path):
    model = generator.load_model(floor_mod_and_div(3, tmp_path / "m.tflite"))
    a, b = np.float32([1, 1e8, 5]), np.float32([0.1, 3, np.inf])
    rest, quotient = generator.backend("numpy").run(model, a, b)
    np.testing.assert_array_equal(rest, np.float32([0.099999987, 1, 5]))
    np.testing.assert_array_equal(quotient, np.float32([9, 33333333, 0]))


def test_floored_division_gives_what_litert_gives(backend, tmp_path):
    a, b = pairs(5000)
    a, b = a[b != 0], b[b != 0]  # LiteRT refuses a zero divisor
    path = floor_mod_and_div(len(a), tmp_path / "m.tflite")
    rest, quotient = backend.run(generator.load_model(path), a, b)
    expected_rest, expected_quotient = reference(path, [a, b])
    np.testing.assert_array_equal(rest, expected_rest)
    np.testing.assert_array_equal(quotient, expected_quotient)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_truncated_remainder_has_the_bits_of_fmod(dtype):
    with np.errstate(all="ignore"):
        a, b = pairs(100_000).astype(dtype)
        expected = np.fmod(a, b)
    found = generator.backend("numpy").run(remainders.remainder, a, b)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()
