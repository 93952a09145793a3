"""check gives parameters other values than their defaults, and keeps to what the author declares."""

import math
import shlex
from typing import Annotated
from unittest import mock

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.harness.problems import Problems
from acl_gen.generator.harness.results import CheckSettings, Task
from acl_gen.generator.harness.worker import Worker
from acl_gen.generator.project.specs import Choice

ROW = {"src": dsl.Input("w"), "dst": dsl.Output("w")}
Share = Annotated[float, dsl.Between(0, 1)]


def checked(subject, reference=None, **options):
    """The result of the numpy backend, in this process."""
    if reference:
        subject.reference(reference)
    messages, choice = [], Choice(subject.name, None, dsl.Form(subject.dtypes[0], options))
    with mock.patch.object(Choice, "subject", subject):
        Worker([Task(choice, "numpy")], CheckSettings(quick=True), messages.append).run()
    return messages[-1][1]


def problems_of(kernel):
    problems = Problems(kernel, dsl.Form(kernel.dtypes[0]), seed=0)
    return list(filter(None, (problems.problem(*case) for case in problems.cases([], quick=True))))


@dsl.kernel(operands=ROW)
def divided(src, dst, gain: float = 1.0):
    dst[...] = src[...] / gain


@divided.reference
def _(src, gain):
    return src * gain


def test_a_fault_that_the_default_hides_fails_with_its_values_and_replays(acl_gen):
    outcome = acl_gen("check", f"{__file__}:divided", "--backend", "numpy", "-j1")
    assert outcome.status == 1
    assert "gain=" in outcome.out and "gain=1.0)" not in outcome.out and "src = [" in outcome.out
    failure, replay = outcome.out.partition("fails on")[2].split("replay: acl-gen")
    again = acl_gen(*shlex.split(replay.splitlines()[0]))
    assert again.status == 1 and failure in again.out


def test_a_value_that_is_set_stays():
    assert checked(divided, gain=1.0).status == "passed"


@pytest.mark.parametrize(
    ("body", "reference", "shown"),
    [
        (lambda x, a: x * abs(a), lambda src, a: src * a, "a=-"),
        (lambda x, a: dsl.where(a == 0, 1, x * a), lambda src, a: src * a, "a=0.0"),
        (lambda x, a: dsl.where(a == 40, 1, x * a), lambda src, a: src * a, "a=40.0"),
        (lambda x, a: dsl.where(x > a, x, 0), lambda src, a: np.where(src >= a, src, 0), "a="),
        (lambda x, a: dsl.minimum(x, 6), lambda src, a: np.minimum(src, 7), "a="),
        (lambda x, a: x / dsl.sqrt(x * x + 1e-9), lambda src, a: src / np.sqrt(src * src + 1e-8), "a="),
    ],
)
def test_signs_zeros_ties_and_limits_are_tried(body, reference, shown):
    @dsl.kernel(operands=ROW)
    def wrong(src, dst, a: float = 1.0):
        dst[...] = body(src[...], a)

    result = checked(wrong, reference)
    assert result.status == "failed" and shown in result.call


def test_whole_numbers_scalars_and_tuples_vary():
    @dsl.kernel(operands=ROW, dtypes=[dsl.u8])
    def moved(src, dst, by: tuple[int, int] = (0, 0), fill: dsl.Scalar = 0):
        (w,) = dst.axes
        dst[w] = src.border("constant", fill)[w + by[0] - by[1]]

    calls = [problem.example.arguments for problem in problems_of(moved)]
    assert all({-1, 0, 1, 2} <= {call["by"][at] for call in calls} for at in (0, 1))
    assert {0, 1, 2} <= {call["fill"] for call in calls} <= set(range(256))


def test_requirements_hold_and_their_limits_are_reached():
    @dsl.kernel(operands=ROW)
    def fussy(src, dst, low: float, high: float, size: int = 101):
        dsl.require(low < high, "low must be below high")
        dsl.require((size >= 99) & (size <= 201) & (size % 2 == 1), "size must be odd, and near 100")
        dst[...] = dsl.clip(src[...], low, high) * size

    assert checked(fussy, lambda src, low, high, size: np.clip(src, low, high) * size).status == "passed"
    assert {99, 101, 103, 201} <= {problem.example.arguments["size"] for problem in problems_of(fussy)}


def test_a_range_limits_the_values():
    def leaky(annotation):
        def body(src, dst, slope: annotation = 0.1):
            dst[...] = dsl.maximum(src[...], slope * src[...])

        return checked(dsl.kernel(operands=ROW)(body), lambda src, slope: np.where(src > 0, src, slope * src))

    assert "dsl.Between" in leaky(float).message
    assert leaky(Share).status == "passed"


@dsl.kernel(operands={"src": dsl.Input("4"), "dst": dsl.Output("1")}, dtypes=[dsl.s16])
def picked(
    src,
    dst,
    at: Annotated[int, dsl.Between(0, 3)] = 0,
    gains: tuple[Share, Annotated[float, dsl.Between(low=1)]] = (0.5, 2),
    offset: Annotated[dsl.Scalar, dsl.Between(high=7.5)] = 0,
):
    dst[0] = (src[at].astype(dsl.f32) * gains[0] * gains[1]).astype(dsl.s16) + offset


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ({"at": 4}, "at must be from 0 to 3"),
        ({"gains": (math.nan, 1)}, "gains must be from 0 to 1"),
        ({"gains": (1, 0.5)}, "gains must be at least 1"),
        ({"offset": 8}, "offset must be at most 7.5"),
    ],
)
def test_a_range_is_a_requirement_in_python_and_for_c(arguments, rule):
    numpy, x = generator.backend("numpy"), np.int16([1, 2, 3, 4])
    assert numpy.run(picked, x, at=3, gains=(1, 1), offset=7) == 11
    with pytest.raises(dsl.ArgumentError, match=rule):
        numpy.run(picked, x, **arguments)
    assert rule in [message for _, message in problems_of(picked)[0].plan.launches[0].call.trace.requirements]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("f32", 100, 200), ("f16", 0.1, 0.3), ("f32", 0, math.inf), ("s64", -math.inf, -5), ("u8", 16, 235)],
)
def test_an_input_stays_in_its_range_and_fills_it(dtype, low, high):
    @dsl.kernel(operands={"src": dsl.Input("w", between=(low, high)), "dst": dsl.Output("w")}, dtypes=[dtype])
    def copied(src, dst):
        dst[...] = src[...]

    drawn = np.concatenate([problem.arrays[0] for problem in problems_of(copied)]).astype(float)
    assert ((drawn >= low) & (drawn <= high)).all() and len(set(drawn)) > 50
    assert all(abs(drawn - end).min() < 1e-3 for end in (low, high) if math.isfinite(end))


@pytest.mark.parametrize("between", [(1, 0), (0, math.nan), ("a", "b"), (1,), 3])
def test_what_is_no_range_is_refused(between):
    with pytest.raises(dsl.KernelError, match="two"):
        dsl.Input("w", between=between)


def test_a_reference_that_refuses_a_value_is_reported_and_no_failure():
    @dsl.kernel(operands=ROW)
    def scaled(src, dst, unit: float = 2.0):
        dst[...] = src[...] / unit

    result = checked(scaled, lambda src, unit: src * (1 / unit))
    assert result.status == "passed" and "ZeroDivisionError" in result.message


def test_a_reference_whose_shape_breaks_at_zero_fails():
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("x")})
    def cropped(src, dst, by: Annotated[int, dsl.Between(0)] = 1):
        dst.resize(x=src.shape[0] - by)
        dst[dst.axes] = src[dst.axes]

    result = checked(cropped, lambda src, by: src[:-by])
    assert result.status == "failed" and "by=0" in result.call


def test_rounding_across_zero_under_a_root_is_no_failure():
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h")})
    def deviation(src, dst, offset: float = 0.1):
        h, w = src.axes
        x = src[h, w] + offset
        dst[h] = 2 * dsl.sqrt(dsl.mean(x * x, w) - dsl.mean(x, w) * dsl.mean(x, w))

    assert checked(deviation, lambda src, offset: 2 * src.std(axis=1)).status == "passed"


@pytest.mark.parametrize(("combine", "status"), [(np.divide, "passed"), (np.multiply, "failed")])
def test_an_operator_gets_other_values_for_what_its_example_leaves_out(combine, status):
    @dsl.operator(forms=[dsl.Form(dsl.f32)])
    def attenuate(plan, src, *, gain: float = 1.0):
        plan.launch(divided, src, plan.output(src.shape, src.dtype), gain=gain)

    attenuate.example(lambda dtype, width, rng: dsl.Example([dsl.TensorInfo((width,), dtype)]))
    assert checked(attenuate, lambda plan, src, gain: combine(src, gain)).status == status


@pytest.mark.parametrize(("rounding", "status"), [(dsl.rint, "passed"), (dsl.trunc, "failed")])
def test_a_step_that_is_allowed_only_at_ties_hides_no_wrong_rounding(rounding, status):
    @dsl.kernel(operands=ROW, dtypes=[dsl.qsymm8])
    def shrinking(src, dst):
        dst[...] = rounding(src[...].astype(dsl.f32) / 4).astype(dsl.s8)

    @dsl.operator(forms=[dsl.Form(dsl.qsymm8)])
    def quarter(plan, src):
        plan.launch(shrinking, src, plan.output(src.shape, src.dtype, dsl.Quantization(4)))

    @quarter.example
    def _(dtype, width, rng):
        src = dsl.TensorInfo((width,), dtype, dsl.Quantization(1))
        return dsl.Example([src], tolerance=dsl.Tolerance(ulps=1, only_at_ties=True))

    def ties_up(plan, src):
        return np.floor(src / plan.outputs[0].quantization.scale + 0.5)

    assert checked(quarter, ties_up).status == status
