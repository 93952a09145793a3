"""Python and C agree on what may run in place, and say clearly why not."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.runtime import configured

ROWS = {"src": dsl.Input("... c"), "dst": dsl.Output("... c")}


@dsl.kernel(operands={"gain": dsl.Input("c"), **ROWS})
def scaled(gain, src, dst):
    dst[...] = src[...] * gain[dst.axes[0]]


@dsl.kernel(operands=ROWS)
def mirrored(src, dst):
    (c,) = dst.axes
    dst[..., c] = src[..., dst.shape[0] - 1 - c]


@dsl.kernel(operands={"src": dsl.Input("c"), "both": dsl.InOut("c"), "dst": dsl.Output("c")})
def lagging(src, both, dst):
    (c,) = dst.axes
    both.update(c, both.border("edge")[c - 1], where=c % 2 == 1)
    dst[c] = src.border("edge")[c - 1]


CALLS = {
    "over a row": (True, lambda run, x: run(scaled, x + 1, x, out=x)),
    "over an operand without a batch": (False, lambda run, x: run(scaled, x, x + 1, out=x)),
    "over a shifted row": (False, lambda run, x: run(scaled, x[1:] + 1, x[1:], out=x[:-1])),
    "between a row's elements": (True, lambda run, x: run(scaled, x[::2], x[::2], out=x[1::2])),
    "over a mirrored row": (False, lambda run, x: run(mirrored, x, out=x)),
    "an update over what is read elsewhere": (False, lambda run, x: run(lagging, x, x)),
}


@pytest.mark.parametrize("name", CALLS)
def test_python_and_c_give_one_verdict(name, monkeypatch):
    expected, call = CALLS[name]

    def is_accepted(backend):
        try:
            call(generator.backend(backend).run, np.ones(6, np.float32))
        except dsl.ArgumentError as error:
            assert "overlaps" in str(error)
            return False
        return True

    assert is_accepted("numpy") == expected
    monkeypatch.setattr(configured, "check_overlap", lambda *_: None)  # so that the C library decides
    assert is_accepted("neon") == expected


def test_an_operator_that_overlaps_its_own_output_is_told_which_launch():
    @dsl.operator()
    def twice(plan, src):
        dst = plan.output(src.shape, src.dtype)
        plan.launch(mirrored, src, dst)
        plan.launch(mirrored, dst, dst)

    with pytest.raises(dsl.ArgumentError, match=r"launches mirrored with dst and src .* plan.temporary"):
        generator.backend("numpy").run(twice, np.ones(6, np.float32))


def test_an_input_called_dst_is_told_from_the_output():
    @dsl.operator()
    def flip(plan, dst):
        plan.launch(mirrored, dst, plan.output(dst.shape, dst.dtype))

    x = np.ones(6, np.float32)
    with pytest.raises(dsl.ArgumentError, match="the output overlaps the input that is called dst"):
        generator.backend("numpy").run(flip, x, out=x)
