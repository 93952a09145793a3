"""Steps and leftover policies that cannot be honoured give a warning; the others give none."""

import warnings

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator import neon, opencl
from acl_gen.generator.project.forms import variants_of
from acl_gen.generator.project.tuning import Choices

ROUTINES = {"neon": neon.routine, "opencl": opencl.routine}


def copy(src, dst):
    dst[...] = src[...]


def row_sums(src, dst):
    (h,), (_, w) = dst.axes, src.axes
    dst[h] = dsl.sum(src[h, w], w)


def centred(src, dst):
    h, w = dst.axes
    k = dsl.axis(src.shape[1])
    dst[h, w] = src[h, w] - dsl.max(src[h, k], k)


def biased(src, bias, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w] + bias[w]


def doubled(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w // 2]


def shifted(src, dst):
    h, w = dst.axes
    dst[h, w] = src.border("edge")[h, w + 1]


OPERANDS = {
    row_sums: {"src": dsl.Input("h w"), "dst": dsl.Output("h")},
    biased: {"src": dsl.Input("h w"), "bias": dsl.Input("w", constant=True), "dst": dsl.Output("h w")},
}


def declared(body, axes="h w", **schedule):
    """Each has a name of its own, as a kernel is warned of once."""
    operands = OPERANDS.get(body, {"src": dsl.Input(axes), "dst": dsl.Output(axes)})
    declared.count = getattr(declared, "count", 0) + 1
    return dsl.kernel(operands=operands, name=f"kernel_{declared.count}", **schedule)(body)


def trace_of(kernel):
    return variants_of(kernel, dsl.Form(dsl.f32, {}))[0].trace()


def warned(trace, target):
    with warnings.catch_warnings(record=True, action="always") as caught:
        ROUTINES[target](trace, "f")
    assert all(each.category is dsl.ScheduleWarning and each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("body", "schedule", "on_neon", "on_opencl"),
    [
        (copy, {"steps": {"h": 2, "w": 8}, "leftover": "overlap"}, None, None),
        (copy, {"leftover": "padded"}, None, None),
        (copy, {"leftover": "partial"}, None, None),
        (copy, {"axes": "w 3", "steps": {"3": 3}}, None, None),
        (copy, {"axes": "w 3", "steps": {"3": 2}}, "fields", "fields"),
        (copy, {"axes": "w 9", "steps": {"9": 3}}, "declared as a number", "declared as a number"),
        (copy, {"steps": {"w": 3}, "leftover": "overlap"}, None, "odd step"),
        (row_sums, {"steps": {"h": 2}}, None, "by rows"),
        (row_sums, {"leftover": "overlap"}, None, "no axis of the output"),
        (centred, {"steps": {"w": 8}}, None, "serves that whole axis"),
        (biased, {"leftover": "overlap"}, "packed constants", None),
        (doubled, {"leftover": "overlap"}, "lanes repeat", None),
        (doubled, {"leftover": "padded"}, "straight along", "straight along"),
        (shifted, {"leftover": "partial"}, None, "border"),
    ],
)
def test_each_cause(body, schedule, on_neon, on_opencl):
    for target, cause in (("neon", on_neon), ("opencl", on_opencl)):
        messages = warned(trace_of(declared(body, **schedule)), target)
        assert [cause in message for message in messages] == ([True] if cause else []), (target, messages)


@pytest.mark.parametrize(
    ("shape", "schedule", "cause"),
    [
        ((1, 9), {"steps": {"h": 2}}, "one element"),
        ((3, 9), {"steps": {"h": 4}}, "shorter"),
        ((3, 9), {"leftover": "padded", "steps": {"w": 4}}, "fixed shapes"),
    ],
)
def test_causes_in_code_for_fixed_shapes(shape, schedule, cause):
    plan = dsl.operators.plan(declared(copy, **schedule), [dsl.TensorInfo(shape, dsl.f32)], {})
    (message,) = warned(plan.launches[0].call.bound(), "neon")
    assert cause in message


def test_a_kernel_is_warned_of_once():
    trace = trace_of(declared(copy, "w 3", steps={"3": 2}))
    assert [len(warned(trace, target)) for target in ("neon", "neon", "opencl")] == [1, 0, 0]


def test_a_tuning_file_does_not_nag():
    trace = trace_of(declared(biased, leftover="scalar", steps={"h": 2}))
    assert warned(Choices(steps={"h": 3}, leftover="overlap").applied(trace, "neon"), "neon") == []


def test_the_api_warns_and_computes():
    src = np.arange(15, dtype=np.float32).reshape(5, 3)
    with pytest.warns(dsl.ScheduleWarning, match="fields"):
        assert (generator.backend("neon").run(declared(copy, "w 3", steps={"3": 2}), src) == src).all()
