"""The passes over the loop IR, one a file.

A `LoopProgram` comes into each, and one that computes the same goes out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir.program import LoopProgram
from ..watching import Watcher
from .accumulate import accumulate
from .block_for_cache import block_for_cache
from .bound_terms import bound_terms
from .carry import carry
from .drop_tests import drop_tests
from .interleave import interleave
from .lane_by_lane import lane_by_lane
from .leftovers import leftovers
from .load_words import load_words
from .look_up import look_up
from .order_scatters import order_scatters
from .order_stores import order_stores
from .pair_rows import pair_rows
from .permute import permute
from .reduce_in_vectors import reduce_in_vectors
from .seed_sums import seed_sums
from .share_loads import share_loads
from .share_out import share_out
from .share_terms import share_terms
from .split_borders import split_borders
from .split_fmas import split_fmas
from .take_high_halves import take_high_halves
from .tile import tile
from .transpose import transpose
from .unroll_terms import unroll_terms
from .unroll_tiles import unroll_tiles
from .vectorise import vectorise

Pass = Callable[[LoopProgram], LoopProgram]

# These cut the loops of one thread into steps. A device has work items in the place of those loops.
LOOP_PASSES: tuple[Pass, ...] = (
    block_for_cache,
    split_borders,
    tile,
    leftovers,
    share_out,
)

# These turn each step into vector code, on every target.
STEP_PASSES: tuple[Pass, ...] = (
    bound_terms,
    reduce_in_vectors,
    seed_sums,
    vectorise,
    unroll_tiles,
    share_terms,
    carry,
    order_scatters,
    pair_rows,
    accumulate,
    unroll_terms,
    drop_tests,
    share_loads,
    interleave,
    transpose,
    permute,
    look_up,
    load_words,
    lane_by_lane,
    take_high_halves,
    split_fmas,
    order_stores,
)


def run_passes(program: LoopProgram, passes: Sequence[Pass], watcher: Watcher) -> LoopProgram:
    watcher.saw("build", program)
    for each in passes:
        program = watcher.apply(each, program)
    return program
