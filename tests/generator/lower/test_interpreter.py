"""Random kernels are right after every step, and a fault that is planted in a step is laid to that step."""

import random
from dataclasses import replace
from unittest import mock

import pytest

from acl_gen import dsl
from acl_gen.dsl import build
from acl_gen.dsl.poly import poly
from acl_gen.generator.lower import canonical
from acl_gen.generator.lower.ir.program import values_of, with_values
from acl_gen.generator.lower.ir.statements import For, when
from acl_gen.generator.lower.ir.values import moved
from acl_gen.generator.neon import routines as neon_routines
from acl_gen.generator.opencl import PORTABLE
from acl_gen.generator.opencl import routines as opencl_routines

from ...fuzz.kernels import kernel_file
from ...fuzz.running import Case, assert_right, blame, interpret, machine_for
from .golden_cases import case
from .interpreter.memory import Memory

SEEDS = {"neon": range(300, 310), "opencl": range(402, 410)}


@pytest.mark.filterwarnings("ignore::acl_gen.dsl.ScheduleWarning")
@pytest.mark.parametrize("target", SEEDS)
def test_random_kernels_are_right_after_every_step(target):
    cases = [Case.of(kernel_file(random.Random(seed))) for seed in SEEDS[target]]
    for each in cases:
        del each.calls[1:]  # `python -m tests.fuzz --interpret` takes all
        interpret(each, machine_for(each, target))
    assert [each.report() for each in cases if each.faults] == []
    assert sum(each.passed for each in cases) >= 0.8 * len(cases)


def negating(**options):
    @case(both="s32[w=22]", steps={"w": 4}, **options)
    def kernel(both):
        both[...] = -both[...]

    return kernel[0]


def centring():
    """On a device, a team shares each row."""

    @case(src="f32[h=2, w=40]", dst="f32[h=2, w=40]")
    def kernel(src, dst):
        dst[...] = src[...] - dsl.max(src[...], src.axes[1])

    return kernel[0]


def forget_signs(trace):
    return trace.rewritten(lambda node, args: args[0] if node.op == "neg" else build.rebuild(node, args))


def take_one_more_step(program):
    def longer(statement):
        return replace(statement, end=statement.end + 8) if isinstance(statement, For) else statement

    return program.map_blocks(lambda body, nest: tuple(map(longer, body)))


def store_each_vector_at_once(program):
    """Overlapping vectors then read what has been written."""
    return program.map_writes(
        lambda write, nest: tuple(replace(write, stretches=(each,)) for each in write.stretches)
    )


def read_a_stranger(program):
    def changed(write, nest):
        return with_values((write,), moved(values_of([write]), {"w": poly("stranger")}, {}))

    return program.map_writes(changed)


def give_up(program):
    raise NotImplementedError


def leave_teams_early(program):
    (member,) = (each.name for each in program.body if getattr(each, "query", "") == "local_id")
    return program.replace_nests(lambda nest: when(build.test(-poly(member)), nest))


@pytest.mark.parametrize("any_shape", [False, True])
@pytest.mark.parametrize(
    ("spoil", "culprit", "problem"),
    [
        (take_one_more_step, "take_one_more_step", "both[22] is read, outside the tensor"),
        (store_each_vector_at_once, "store_each_vector_at_once", "2 of 22 differ"),
        (read_a_stranger, "read_a_stranger", "['stranger'], unknown there"),
        (give_up, "the step after share_out, which raises", "NotImplementedError"),
    ],
)
def test_a_fault_is_laid_to_its_pass(spoil, culprit, problem, any_shape, monkeypatch):
    monkeypatch.setattr(neon_routines, "STEP_PASSES", (spoil, *neon_routines.STEP_PASSES))
    spoiled = negating(leftover="overlap", any_shape=any_shape)
    interpret(spoiled, "armv8-a")
    assert spoiled.culprit == culprit
    assert problem in spoiled.summary()


def test_a_fault_is_laid_to_its_rewrite(monkeypatch):
    monkeypatch.setattr(canonical, "REWRITES", (forget_signs, *canonical.REWRITES))
    spoiled = negating()
    spoiled.faults.append("as a backend would find")
    blame(spoiled, "qemu")
    assert spoiled.report().startswith("# First at fault: forget_signs\n")


def test_a_fault_that_no_step_has_is_laid_to_what_follows_them():
    right = negating()
    blame(right, "qemu")
    assert right.culprit.startswith("no rewrite or pass")


@pytest.mark.parametrize("first", [True, False], ids=["a team's value", "a barrier"])
def test_teams_share_a_reduction_and_must_all_reach_its_barrier(first, monkeypatch):
    right, spoiled = centring(), centring()
    interpret(right, PORTABLE)
    assert_right(right)
    run_passes = opencl_routines.run_passes

    def with_fault(program, passes, watcher):
        passes = (leave_teams_early, *passes) if first else (*passes, leave_teams_early)
        return run_passes(program, passes, watcher)

    monkeypatch.setattr(opencl_routines, "run_passes", with_fault)
    interpret(spoiled, PORTABLE)
    assert spoiled.culprit == "leave_teams_early"
    assert "only some of the items that work together reach a barrier" in spoiled.summary()


def test_panels_on_the_stack_are_filled_before_they_are_read():
    @case(a="s8[m=9, k=7]", b="u8[k=7, n=18]", dst="s32[m=9, n=18]", cpu="cortex-a76", any_shape=True)
    def kernel(a, b, dst):
        (m, n), k = dst.axes, a.axes[1]
        dst[m, n] = dsl.sum((a[m, k].astype(dsl.s32) - 3) * b[k, n].astype(dsl.s32), k)

    product, _ = kernel
    with mock.patch.object(Memory, "scratch", wraps=Memory.scratch) as allocated:
        interpret(product, product.cpu)
    assert_right(product)
    assert allocated.called


def test_fields_that_cannot_be_rolled_keep_their_flat_addresses():
    @case(src="s32[w=5, 2]", dst="s32[w=5, 2]", any_shape=True)
    def kernel(src, dst):
        w, _ = dst.axes
        dst[w, 0], dst[w, 1] = -src[w, 0], src[w, 1] * 3

    unlike, _ = kernel
    interpret(unlike, unlike.cpu)
    assert_right(unlike)
