"""The picture of a row follows the loops of each leftover policy."""

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl.operators import plan
from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.neon.routines import planned
from acl_gen.generator.report.rows import cover, telling_rows


def work_for(policy, width=None):
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("w")}, steps={"w": 8}, leftover=policy)
    def twice(src, dst):
        (w,) = dst.axes
        dst[w] = src[w] * 2

    (launch,) = plan(twice, [dsl.TensorInfo((width or 8,), dsl.f32)], {}).launches
    return planned(launch.call.bound() if width else launch.call.variant.trace(), DEFAULT_CPU)


def spelled(row):
    return " | ".join(" ".join(f"{v.kind}:{v.start}+{v.used}" for v in step) for step in row.steps)


@pytest.mark.parametrize(
    ("policy", "rest"),
    [
        ("scalar", "whole:8+4 | scalar:12+1 | scalar:13+1"),
        ("partial", "whole:8+4 | partial:12+2"),
        ("overlap", "whole:8+4 shifted:10+4"),  # one step, so that it is safe in place
        ("padded", "whole:8+4 padded:12+4"),
    ],
)
def test_the_end_of_a_row(policy, rest):
    assert spelled(cover(work_for(policy), 14, known=False)) == f"whole:0+4 whole:4+4 | {rest}"


def test_a_row_narrower_than_a_vector_cannot_overlap():
    assert spelled(cover(work_for("overlap"), 3, known=False)) == "partial:0+3"


@pytest.mark.parametrize("policy", ["scalar", "partial", "overlap"])
@pytest.mark.parametrize("width", [None, 3, 16, 21, 1_000_003])
def test_every_element_is_covered_and_no_other(policy, width):
    rows = telling_rows(work_for(policy, width))
    assert [row.length + row.left_out for row in rows] == ([width] if width else [23, 16, 3])
    for row in rows:
        covered = np.concatenate([v.start + np.arange(v.used) for step in row.steps for v in step])
        assert set(covered) == set(range(row.length)) and row.length < 40
