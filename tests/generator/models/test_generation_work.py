"""The work of generating grows no faster than the model. It is counted in calls, which are repeatable."""

import cProfile
import inspect
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs
from acl_gen.generator.models.output import Settings, library_of
from acl_gen.generator.program import arena
from acl_gen.generator.program.heap import Heap

from . import long_graphs
from .files import Onnx, assert_agree, floats, reference

NUMPY = generator.backend("numpy")
GRAPHS = {
    name: function
    for name, function in inspect.getmembers(long_graphs, inspect.isfunction)
    if function.__module__ == long_graphs.__name__
}


def calls(function, *arguments):
    with cProfile.Profile(subcalls=False) as profile:
        function(*arguments)
    return sum(entry.callcount for entry in profile.getstats())


def saved(graph, nodes, folder):
    file = Onnx(19)
    outputs = GRAPHS[graph](file, nodes) or ()
    return file.save(folder / f"{nodes}.onnx", *outputs)


def compiled(path):
    return library_of(generator.load_model(path).program, Settings())


def assert_right(path):
    model = generator.load_model(path)
    inputs = random_inputs(model.program.inputs)
    assert_agree(NUMPY.run(model, *inputs), reference(path, inputs))
    return model


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_long_graph_keeps_its_values(graph, tmp_path):
    assert_right(saved(graph, 36, tmp_path))


@pytest.mark.parametrize("graph", ["pads_and_slices", "elementwise", "nested_concatenations"])
def test_five_times_the_nodes_take_at_most_six_times_the_work(graph, tmp_path):
    generator.load_model(saved(graph, 4, tmp_path))  # kernels are traced once in a process
    short, long = (calls(generator.load_model, saved(graph, nodes, tmp_path)) for nodes in (32, 160))
    assert long <= 6 * short


def test_pads_that_are_sliced_off_leave_one_layer(tmp_path):
    assert len(assert_right(saved("pads_and_slices", 80, tmp_path)).program.layers) == 1


def test_equal_layers_are_lowered_once(tmp_path):
    program = generator.load_model(saved("transposes", 60, tmp_path)).program
    assert len(program.layers) == 30
    assert len({layer.kernel_key() for layer in program.layers}) == 1


def test_layers_that_differ_in_a_constant_stay_apart(tmp_path):
    file = Onnx()
    x = file.input((3,))
    factors = [np.float32(0.0), np.float32(-0.0), floats(3), floats(3, seed=1)]
    path = file.save(tmp_path / "m.onnx", *(file.add("Mul", x, factor) for factor in factors))
    assert len({layer.kernel_key() for layer in assert_right(path).program.layers}) == len(factors)


def test_a_crowded_arena_is_planned_without_a_search(tmp_path, monkeypatch):
    path = saved("all_alive_at_once", 36, tmp_path)
    searched = generator.load_model(path).program.arena_bytes
    monkeypatch.setattr(arena, "_MAX_MEAN_ALIVE", 2)
    monkeypatch.delattr(arena, "_place")
    assert assert_right(path).program.arena_bytes == searched


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=20))
def test_runs_in_a_heap_never_overlap(steps):
    heap, runs = Heap(), []
    for frees, number in steps:
        if frees and runs:
            heap.free(*runs.pop(number % len(runs)))
        else:
            runs.append((heap.allocate(number), number))
        for (start, size), (following, _) in itertools.pairwise(sorted(run for run in runs if run[1])):
            assert start + size <= following
    for run in runs:
        heap.free(*run)
    assert heap.allocate(10_000) == 0


def test_a_scale_for_each_column_costs_little_more_than_one_scale(tmp_path):
    def product(scales):
        file = Onnx()
        weights = (floats(16, 100) * 30).astype(np.int8)
        x = file.add("DequantizeLinear", file.input((1, 16), "int8"), np.float32(0.05), np.int8(3))
        w = file.add("DequantizeLinear", weights, scales, np.zeros_like(scales, np.int8), axis=1)
        file.add("QuantizeLinear", file.add("MatMul", x, w), np.float32(0.1), np.int8(-2))
        return file.save(tmp_path / "m.onnx")

    compiled(product(np.float32(0.01)))
    one = calls(compiled, product(np.float32(0.01)))
    assert calls(compiled, product(np.linspace(0.001, 0.02, 100, dtype=np.float32))) < 2 * one
