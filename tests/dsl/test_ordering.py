"""An update is refused just if its result depends on the order of the elements."""

import numpy as np
import pytest

from acl_gen import dsl, generator

OPERANDS = {"t": dsl.InOut("h w"), "mask": dsl.Input("h w")}


def left(t, h, w, by=1):
    return t.border("edge")[h, w - by]


# Each gives the value and the condition of an update, from (t, mask, h, w, k).
ORDERED = {
    "all but the first": lambda t, m, h, w, k: (left(t, h, w), w > 0),
    "by a mask": lambda t, m, h, w, k: (left(t, h, w), m[h, w] > 0),
    "by its own value": lambda t, m, h, w, k: (left(t, h, w), dsl.isnan(t[h, w])),
    "in the condition": lambda t, m, h, w, k: (0, left(t, h, w) > 0),
    "of the same parity": lambda t, m, h, w, k: (left(t, h, w, 2), w % 2 == 1),
    "by a parameter": lambda t, m, h, w, k: (left(t, h, w, k), w % 2 == 1),
    "far along a row": lambda t, m, h, w, k: (left(t, h, w), (w == 777) | (w == 778)),
    "rarely": lambda t, m, h, w, k: (left(t, h, w, 1000), w % 1000 == 999),
    "at the end": lambda t, m, h, w, k: (left(t, h, w), (w >= t.shape[1] - 2) & (w > 100)),
    "in a sum": lambda t, m, h, w, k: (dsl.sum(t[h, w], w), w < 2),
    "at a computed index": lambda t, m, h, w, k: (t.border("edge")[h, m[h, w].astype(dsl.s32)], w > 0),
    "on a diagonal": lambda t, m, h, w, k: (t.border("constant")[h - 1, w - 1], (h + w) % 2 == 0),
    "around the edge": lambda t, m, h, w, k: (t.border("wrap")[h, w - 1], w % 2 == 0),
}
FREE = {
    "odd from even": lambda t, m, h, w, k: (left(t, h, w), w % 2 == 1),
    "checkerboard": lambda t, m, h, w, k: (left(t, h, w) + t.border("edge")[h + 1, w], (h + w) % 2 == 0),
    "from the first": lambda t, m, h, w, k: (t.border("edge")[h, 0], w > 0),
    "one element": lambda t, m, h, w, k: (dsl.sum(t[h, w], w), w == k),
    "a mirrored half": lambda t, m, h, w, k: (t[h, t.shape[1] - 1 - w], 2 * w < t.shape[1]),
    "in a guarded condition": lambda t, m, h, w, k: (0, (w % 2 == 1) & (left(t, h, w) > 0)),
    "in the branch not taken": lambda t, m, h, w, k: (
        dsl.where(w % 3 == 1, left(t, h, w), left(t, h, w, -1)),
        w % 3 != 0,
    ),
    "from what a mask spares": lambda t, m, h, w, k: (
        dsl.where(left(m, h, w) > 0, 0, left(t, h, w)),
        m[h, w] > 0,
    ),
}


def run(update):
    @dsl.kernel(operands=OPERANDS)
    def updating(t, mask, k: int = 1):
        h, w = t.axes
        value, condition = update(t, mask, h, w, k)
        t.update((h, w), value, where=condition)

    data = np.float32([[1, 2, 3, 4]])
    return generator.backend("numpy").run(updating, data, data.copy())


@pytest.mark.parametrize("name", ORDERED)
def test_an_update_that_reads_what_it_may_write_is_refused(name):
    with pytest.raises(dsl.KernelError, match=r"no fixed order: with the shape"):
        run(ORDERED[name])


@pytest.mark.parametrize("name", FREE)
def test_an_update_that_reads_only_what_stays_is_accepted(name):
    assert run(FREE[name]).tolist() != [[1, 2, 3, 4]]


def test_the_refusal_shows_a_smallest_example():
    with pytest.raises(dsl.KernelError, match=r"shape \(1, 3\), the element \[0, 2\] reads \[0, 1\]"):
        run(ORDERED["all but the first"])


def test_a_requirement_can_rule_the_conflict_out():
    def by_odd_steps(t, mask, h, w, k):
        dsl.require((k > 0) & (k % 2 == 1), "k must be odd")
        return left(t, h, w, k), w % 2 == 1

    assert run(by_odd_steps).tolist() == [[1, 1, 3, 3]]
