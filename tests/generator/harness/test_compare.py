import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.generator.harness.cases import Case, sweep
from acl_gen.generator.harness.compare import Expected, Mismatch, slack_of
from acl_gen.generator.harness.values import poison

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("dtype", "want", "got", "slack", "wrong"),
    [
        (np.float32, 1, 1 + 2**-23, None, True),
        (np.float32, 0.0, -0.0, None, True),
        (np.float32, 0.0, -0.0, 0, False),
        (np.float32, NAN, -NAN, None, False),
        (np.float32, NAN, 1, INF, True),
        (np.float32, 1, NAN, INF, True),
        (np.float32, INF, -INF, 1e30, True),
        (np.float32, INF, 1e38, 1e30, True),
        (np.float32, 1e-40, 0, None, False),
        (np.float32, 2e-38, 0, None, True),
        (np.float16, 1e-6, 0, None, True),
        (np.float16, 65504, INF, 32, False),
        (np.uint8, 0, 255, 1, True),
        (np.int8, 127, -128, 1, True),
        (np.int8, 5, 6, 1, False),
        (np.int64, 2**62, 2**62 + 1, 0, True),
    ],
)
def test_what_counts_as_wrong(dtype, want, got, slack, wrong):
    assert Expected("", np.array([want], dtype), slack).wrong(np.array([got], dtype)) == [wrong]


def test_infinities_do_not_widen_a_tolerance():
    slack = slack_of(dsl.Tolerance(ulps=2, of_largest=0.5), np.array([INF, NAN, 4], np.float32))
    assert slack[2] == 2 + 2 * 2**-21


@pytest.mark.parametrize("values", [np.float32([NAN, 1, INF]), np.uint8([0, 127, 128]), np.int64([-1, 0, 5])])
def test_poison_is_never_close(values):
    with pytest.raises(Mismatch, match=r"dst\[0\] was never written.*3 of 3"):
        Expected("it", values, 8).check("dst", poison(values), poison(values))


def test_the_sweep_has_every_width_smallest_first():
    cases = sweep({"c": 64, "h": 2}, inputs=2)
    assert [case.size for case in cases if case[:2] == ("plain", "c")] == list(range(131))
    assert cases == sorted(cases, key=lambda case: (case.axis, case.size))
    assert all(Case.parse(str(case)) == case for case in cases)
