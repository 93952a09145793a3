"""The opencl backend: its device, tensors that stay there, and what it builds when."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.generator.opencl import PORTABLE

from .devices import assert_same_bits, whole_numbers


@pytest.fixture
def opencl():
    return generator.backend("opencl")


def test_a_device_is_chosen_by_a_part_of_its_name(opencl):
    name = opencl.connection.name
    assert name in generator.backend("opencl", device=name[1:].upper()).description
    with pytest.raises(generator.MissingToolError, match="no OpenCL device matches 'abacus'; there are"):
        generator.backend("opencl", device="abacus")


@pytest.mark.parametrize("group_size", [8, 64])
def test_no_extent_has_to_suit_the_work_group(opencl, group_size):
    opencl.device = dataclasses.replace(PORTABLE, max_group_size=group_size)
    found = opencl.run(ops.activation, np.arange(13, dtype=np.float32) - 6, function="relu")
    assert found.tolist() == [0] * 7 + [1, 2, 3, 4, 5, 6]


def test_tensors_stay_on_the_device_between_calls(opencl):
    x = whole_numbers(4, 6)[::-1, ::2]
    negated = opencl.run(ops.neg, opencl.to_device(x))
    assert not isinstance(negated, np.ndarray)
    with opencl.timing() as seconds:
        assert opencl.run(ops.sub, negated, x, out=negated) is negated
    assert_same_bits(negated.numpy(), -x - x)
    assert len(seconds) == 1
    with pytest.raises(dsl.ArgumentError, match="cannot reach a device's tensor"):
        generator.backend("numpy").run(ops.neg, negated)


def test_empty_tensors(opencl):
    assert opencl.run(ops.neg, opencl.to_device(np.zeros((0, 3), np.float32))).numpy().shape == (0, 3)
    parts = np.zeros((2, 0), np.float32), whole_numbers(2, 3)
    assert_same_bits(opencl.run(ops.concatenate, *parts, axis=1), parts[1])


def test_outputs_that_interleave_keep_each_other(opencl):
    pairs = np.zeros((5, 2), np.float32)
    for column in range(2):
        opencl.run(ops.neg, np.full(5, column + 1, np.float32), out=pairs[:, column])
    assert pairs.tolist() == [[-1, -2]] * 5


def test_only_a_large_call_gets_code_of_its_own(opencl, monkeypatch):
    opencl.run(ops.neg, whole_numbers(3))
    built, build = [], opencl.connection.build
    monkeypatch.setattr(opencl.connection, "cached", lambda key: None)
    monkeypatch.setattr(opencl.connection, "build", lambda *given: built.append(given) or build(*given))
    for shape, builds in [((2, 3, 4, 5), 0), ((70,), 0), ((1025, 1025), 1), ((1025, 1025), 1)]:
        x = whole_numbers(*shape)
        assert_same_bits(opencl.run(ops.neg, x), -x)
        assert len(built) == builds


FRESH = """
import sys, numpy as np
from acl_gen import generator
from acl_gen.dsl import ops
backend = generator.backend("opencl")
connection = backend.connection
connection.is_on_cpu = False
if sys.argv[1] == "cached":
    connection.build = None
x, y = np.float32([[5, 6, 7], [8, 9, 10]]), np.float32([1, 2, 3])
print(backend.run(ops.sub, x, y).tolist(), backend.run(ops.sub, y, x).tolist())
"""


def test_a_cached_binary_gives_what_a_fresh_build_does(tmp_path):
    def run(how):
        caches = {"ACL_GEN_CACHE": str(tmp_path / "own"), "POCL_CACHE_DIR": str(tmp_path / how)}
        return subprocess.check_output([sys.executable, "-c", FRESH, how], env=os.environ | caches, text=True)

    differences = "[[4.0, 4.0, 4.0], [7.0, 7.0, 7.0]] [[-4.0, -4.0, -4.0], [-7.0, -7.0, -7.0]]\n"
    assert run("fresh") == run("cached") == differences
