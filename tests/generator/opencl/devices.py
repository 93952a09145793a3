"""Backends that generate code as for other devices, and run it on this machine's."""

import functools

import numpy as np

from acl_gen import generator
from acl_gen.generator.opencl import PORTABLE, Device

CPU = Device(is_cpu=True, compute_units=2)
# So few units that small tensors get the tiles of large ones.
SMALL_CARD = Device(compute_units=0, max_group_size=64, accumulators=64, local_bytes=16384)
NUMPY = generator.backend("numpy")


@functools.cache
def backend_like(device=PORTABLE, specialize=True):
    backend = generator.backend("opencl", specialize=specialize)
    backend.device = device
    return backend


def whole_numbers(*shape, dtype=np.float32):
    """Their sums are exact in any order."""
    return np.random.default_rng(len(shape)).integers(-4, 5, shape).astype(dtype)


def assert_same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    bits = f"u{found.itemsize}"
    wrong = (found.view(bits) != expected.view(bits)) & ~((found != found) & (expected != expected))
    assert not wrong.any(), (
        f"at {np.argwhere(wrong)[:4].tolist()}: {found[wrong][:4]}, not {expected[wrong][:4]}"
    )
