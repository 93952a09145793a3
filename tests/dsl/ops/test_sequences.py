"""Fourier transforms, running sums, scatters and selections, on what `check` does not try."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops

NUMPY = generator.backend("numpy")
RNG = np.random.default_rng(0)
LENGTHS = [1, 2, 3, 5, 6, 9, 25, 30, 45, 128, 250, 400, 480, 1000]


def as_complex(parts):
    return parts[..., 0] + 1j * parts[..., 1]


@pytest.mark.parametrize("length", LENGTHS)
def test_fft_and_its_inverse(length):
    src = RNG.standard_normal((2, length, 2), np.float32)
    spectrum = NUMPY.run(ops.fft, src)
    np.testing.assert_allclose(as_complex(spectrum), np.fft.fft(as_complex(src)), atol=2e-6 * length**0.5 * 4)
    np.testing.assert_allclose(NUMPY.run(ops.fft, spectrum, inverse=True), src, atol=3e-6)


@pytest.mark.parametrize("length", LENGTHS)
def test_rfft(length):
    src = RNG.standard_normal((3, length), np.float32)
    np.testing.assert_allclose(
        as_complex(NUMPY.run(ops.rfft, src)), np.fft.rfft(src), atol=8e-6 * length**0.5
    )


def test_another_length_is_refused_with_the_next_that_works():
    with pytest.raises(
        dsl.ArgumentError, match="the length 77 is no product of 2, 3 and 5; pad the signal to 80"
    ):
        NUMPY.run(ops.rfft, np.zeros(77, np.float32))


def test_top_k_keeps_equal_elements_in_order_and_takes_nan_for_the_largest(backend):
    values, positions = backend.run(ops.top_k, np.float32([[1, 7, np.nan, 7, -np.inf, 3]]), k=4)
    np.testing.assert_array_equal(values, [[np.nan, 7, 7, 3]])
    assert positions.tolist() == [[2, 1, 3, 5]]


def test_non_max_suppression_drops_what_overlaps_a_better_box(backend):
    boxes = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 5, 1, 6], [1, 6, 0, 5], [0, 9, 1, 10]])
    scores = np.float32([0.8, 0.9, 0.5, 0.6, 0.1])
    kept, count = backend.run(ops.non_max_suppression, boxes, scores, max_output=4, score_threshold=0.2)
    assert kept[: count.item()].tolist() == [1, 3]


def test_scatter_drops_indices_outside_and_lets_the_last_win(backend):
    indices, updates = np.int32([1, 9, 1, -9]), np.float32([5, 6, 7, 8])
    assert backend.run(ops.scatter, np.zeros(3, np.float32), indices, updates).tolist() == [0, 7, 0]
