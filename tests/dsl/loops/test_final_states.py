"""An output that lacks a scan's axis gets the state after the last step."""

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.lower.phases import split_phases
from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.neon.routines import target_for

OPERANDS = {
    "src": dsl.Input("t 2"),
    "before": dsl.Input("2 2"),
    "dst": dsl.Output("t 2"),
    "after": dsl.Output("2 2"),
}


@dsl.kernel(operands=OPERANDS, dtypes=[dsl.s32])
def resonator(src, before, dst, after, backwards: bool = False):
    t, c = dst.axes
    first = before[0, c], before[1, c]
    state = dsl.scan(lambda s: (src[t, c] + s[0] - s[1], s[0]), first, t, reverse=backwards)
    dst[t, c] = state[0]
    after[0, c], after[1, c] = state


@pytest.mark.parametrize("backwards", [False, True])
def test_blocks_give_what_one_long_signal_gives(backend, backwards):
    signal = np.random.default_rng(0).integers(-99, 99, (40, 2), np.int32)
    order, expected, (y1, y2) = -1 if backwards else 1, [], (0, 0)
    for x in signal:
        y1, y2 = x + y1 - y2, y1
        expected.append(y1)
    state, found = np.zeros((2, 2), np.int32), []
    for block in np.split(signal, [1, 1, 20]):
        result, state = backend.run(resonator, block[::order], state, backwards=backwards)
        found.extend(np.asarray(result)[::order])
    assert np.array_equal(found, expected)
    assert np.array_equal(state, [y1, y2])


@dsl.kernel(operands={"src": dsl.Input("r t"), "total": dsl.Output("r")}, dtypes=[dsl.s32])
def last_sum(src, total):
    r, t = src.axes
    total[r] = dsl.cumsum(src[r, t], t) + 1


def test_a_kernel_may_keep_only_the_last(backend):
    rows = np.arange(63, dtype=np.int32).reshape(3, 21)
    assert np.array_equal(backend.run(last_sum, rows), rows.sum(1) + 1)


def test_the_scan_runs_once():
    block, state = np.zeros((64, 2), np.int32), np.zeros((2, 2), np.int32)
    (launch,) = generator.backend("numpy").configure(resonator, block, state).plan.launches
    assert split_phases(launch.call.trace, target_for(DEFAULT_CPU)).scratch == ()


def test_a_state_in_place_is_refused_with_the_fix():
    @dsl.kernel(operands={"src": dsl.Input("t c"), "state": dsl.InOut("c")})
    def in_place(src, state):
        t, c = src.axes
        state[c] = dsl.scan(lambda s: 0.5 * s + src[t, c], state[c], t)

    with pytest.raises(dsl.KernelError, match=r"write the last to a dsl\.Output"):
        generator.backend("numpy").run(in_place, np.zeros((3, 2), np.float32), np.zeros(2, np.float32))
