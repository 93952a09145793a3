"""Runaway kernels are refused, and shared values are visited once: 2**40 visits would never end."""

import pytest

from acl_gen import dsl
from acl_gen.generator import neon, opencl

from ..texts import call_of

OPERANDS = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}
INFO = dsl.TensorInfo((4, 64), dsl.f32)


def repeating(step, count, start=lambda src: src[...], finish=lambda src, x: x, **schedule):
    @dsl.kernel(operands=OPERANDS, **schedule)
    def repeated(src, dst):
        x = start(src)
        for _ in range(count):
            x = step(src, x)
        dst[...] = finish(src, x)

    return repeated


def at_index(step):
    return repeating(step, 40, lambda src: src.axes[1] + 1, lambda src, at: src.border("edge")[0, at])


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (repeating(lambda src, x: dsl.sqrt(x), 10**9), "operations deep"),
        (repeating(lambda src, x: dsl.constant(1, dsl.f32), 10**9), "over 100000 values"),
        (repeating(lambda src, x: dsl.sqrt(x), 300, steps={"h": 32, "w": 32}), "smaller steps"),
        (at_index(lambda src, at: at // 2 + at % 3), "characters long"),
        (at_index(lambda src, at: at * at + src.axes[0]), "characters long"),
    ],
)
def test_a_runaway_kernel_is_refused(kernel, message):
    with pytest.raises(dsl.KernelError, match=message):
        call_of(kernel, INFO)


def twice(src, inner):
    return dsl.function(lambda x: inner(x) + inner(x + 1))


@pytest.mark.parametrize(
    "kernel",
    [
        repeating(
            lambda src, pair: (pair[0] & pair[1], pair[1] & pair[0]),
            40,
            lambda src: (src[...] > 0, src[...] < 5),
            lambda src, pair: pair[0].astype(dsl.f32),
        ),
        repeating(lambda src, x: dsl.where(src[...] > 0, x, -x), 40, finish=lambda src, x: x + 1),
        repeating(lambda src, x: x - dsl.max(x, src.axes[1]), 22),
        repeating(twice, 40, lambda src: dsl.sqrt, lambda src, function: function(src[...])),
    ],
    ids=["conditions", "choices", "reductions", "functions"],
)
def test_shared_values_do_not_multiply(kernel):
    trace = call_of(kernel, INFO).bound()
    assert len(neon.routine(trace, "repeated").text) < 200_000
    assert len(opencl.routine(trace, "repeated").text) < 200_000
