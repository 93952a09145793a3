"""Kernels with steps are fused, and the fused layer remembers where its parts came from."""

import inspect
from dataclasses import replace

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.explain.account import account_of
from acl_gen.generator.explain.history import on_neon
from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.neon.routines import planned

from .files import Tflite

PLANE = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}


@dsl.kernel(operands=PLANE, steps={"h": 2, "w": 8}, leftover="scalar")
def stepped(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.rounded(src[h, w] * 3) + 1


@dsl.kernel(operands=PLANE, steps={"w": 4})
def other(src, dst):
    dst[...] = src[...] * 2


@dsl.kernel(operands=PLANE, steps={"h": 8})
def thirds(src, dst):
    dst[...] = src[...] / 3


def chain(folder, *names):
    file = Tflite()
    x = file.input((5, 19))
    for name in names:
        x = file.add(name, [x], [file.tensor((5, 19))])
    return generator.load_model(file.save(folder / "m.tflite"), custom=[stepped, other, thirds])


@pytest.mark.filterwarnings("error::acl_gen.dsl.ScheduleWarning")
@pytest.mark.parametrize("names", [("NEG", "Stepped"), ("Stepped", "NEG"), ("NEG", "Stepped", "ABS")])
def test_the_fused_layer_keeps_the_steps(names, tmp_path):
    (layer,) = chain(tmp_path, *names).program.layers
    schedule = planned(layer.trace, DEFAULT_CPU).main.schedule
    assert ([*schedule.tile.values()], schedule.lanes * schedule.unroll) == ([2], 8)
    assert schedule.leftover == "scalar" and layer.trace.keeps_factors


def test_its_results_are_right(backend, tmp_path):
    x = np.arange(95, dtype=np.float32).reshape(5, 19)
    assert (backend.run(chain(tmp_path, "NEG", "Stepped", "ABS"), x)[0] == abs(1 - 3 * x)).all()


def test_steps_that_give_way_are_warned_of(tmp_path):
    (layer,) = chain(tmp_path, "Other", "Stepped").program.layers
    with pytest.warns(dsl.ScheduleWarning, match="other: the step w = 4 .* fused"):
        planned(layer.trace, DEFAULT_CPU)


def test_source_lines_follow_their_buffers_and_are_no_part_of_the_key(tmp_path):
    (layer,) = chain(tmp_path, "Stepped", "NEG", "ABS").program.layers
    (read,), (load,) = [each for each in layer.trace.origins if each.op == "load"], layer.loads
    lines, first = inspect.getsourcelines(stepped.body)
    assert (read.filename, read.line) == (__file__, first + len(lines) - 1)
    assert (read.buffer, read.position) == (load.attr.buffer, load.attr.position)
    assert replace(layer, trace=replace(layer.trace, origins=())).kernel_key() == layer.kernel_key()


@pytest.mark.filterwarnings("ignore::acl_gen.dsl.ScheduleWarning")
def test_a_fused_layer_is_explained_at_its_kernels_line(tmp_path):
    (layer,) = chain(tmp_path, "NEG", "Thirds", "ABS").program.layers
    (spot,) = account_of(on_neon(layer.trace, "layer", DEFAULT_CPU, layer.constants())).slow_spots
    assert [line.text for line in spot.lines] == ["dst[...] = src[...] / 3"]


def test_compile_warns_and_succeeds(acl_gen, tmp_path):
    chain(tmp_path, "NEG", "Thirds")
    plane = 'PLANE = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}'
    (tmp_path / "k.py").write_text(f"from acl_gen import dsl\n{plane}\n{inspect.getsource(thirds.body)}")
    status, _, err = acl_gen("compile", "m.tflite", "--custom", "k.py", "-o", "out")
    assert status == 0 and err.count("the step h = 8 is not honoured") == 1
