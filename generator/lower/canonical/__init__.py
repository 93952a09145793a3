"""One spelling for equal work. A trace comes in, and one with the same results goes out.

An integer rewrite keeps every bit. Inside a sum of floats, whose order is free anyway, factors may move;
elsewhere no bit of a float changes. No rewrite knows the target.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace

from ..watching import Watcher
from .blocks import split_blocks
from .float_division import divide_exactly
from .idioms import name_idioms
from .known import constant_arrays, decide_tests, settle
from .linear import collect_terms
from .long_sums import roll_long_sums
from .short_reductions import unroll_short_reductions
from .sums import factor_sums

REWRITES: tuple[Callable[[Trace], Trace], ...] = (
    decide_tests,
    name_idioms,
    roll_long_sums,
    split_blocks,
    factor_sums,
    unroll_short_reductions,
    collect_terms,
    divide_exactly,
)


def canonicalise(trace: Trace, constants: Mapping[str, Array] | None, watcher: Watcher) -> Trace:
    trace = watcher.apply(settle, trace, constant_arrays(trace, constants))
    for rewrite in REWRITES:
        trace = watcher.apply(rewrite, trace)
    return trace
