"""A seeded sample of random graphs. `python -m tests.fuzz --graphs` runs any number."""

import random

import pytest
from hypothesis import HealthCheck, given, settings

from acl_gen import generator

from ..conftest import NAMES
from .graphs import RandomGraph, differing, graphs


@settings(
    max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
@given(graphs)
def test_fusing_and_planning_keep_every_bit(tmp_path, graph):
    assert differing(generator.backend("numpy"), {"graph": graph}, tmp_path) == []


@pytest.mark.parametrize("name", [name for name in NAMES if name in ("qemu", "opencl")])
def test_compiled_graphs_keep_every_bit(name, tmp_path):
    backend = generator.backend(name)
    assert differing(backend, {seed: RandomGraph(random.Random(seed)) for seed in range(2)}, tmp_path) == []
