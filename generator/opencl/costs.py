"""The cost model of a device: every number that its schedule weighs choices with.

They suit NVIDIA's H100 and H200. benchmarks/gpu.py shows what a change does.
"""

from __future__ import annotations

import math

# Vectors
VECTOR_BYTES = 16  # the widest load of one instruction
MOST_LANES = 16  # of a vector type of OpenCL C
LANES_OF_SUMS = 4  # each lane's accumulator takes a register
MOST_SPREAD = 32  # items between the vectors of one item's step, so that neighbours read neighbours

# Work groups
WARP = 32  # items that run in step, and whose neighbouring loads are joined
SMALL_GROUP = 64  # for a CPU, and for items that keep many registers
LARGE_GROUP = 128
BUSY_ITEMS_OF_A_GPU_UNIT = 256
BUSY_ITEMS_OF_A_CPU_CORE = 4
MOST_ROWS_IN_A_PATCH = 16  # where a group covers a patch of the output
COLUMNS_OF_A_TRANSPOSED_PATCH = 8  # steps of the vector axis

# Unrolling, in the vector operations of a reduction that has no loop
UNROLLED_OPERATIONS = 16
UNROLLED_SCALAR_TERMS = 9  # a 3x3 window
UNROLLED_STENCIL = 1000  # more than any tile has
TERMS_AT_ONCE = 8  # in one turn of a long reduction, so that their loads are aligned and wait together

# Matrix products
ROWS_FOR_ANY_SHAPE = 2
MOST_ROWS = 8
VECTORS_IN_A_STEP = (1, 2)
COLUMNS_OF_A_MATRIX_PATCH = 16  # steps of the vector axis
UNROLLED_TERMS = 32
COST_OF_A_LOAD = 4  # in multiply-adds

# Matrix products through local memory, as (height, width, depth, rows, columns), the largest first
PANELS = ((128, 64, 16, 8, 8), (64, 64, 16, 4, 4), (32, 32, 16, 4, 4))
# Two of these fit the registers of a unit only where the factors take few, and pay only over many terms.
WIDE_PANELS, FEWEST_TERMS_OF_WIDE_PANELS = (128, 128, 16, 8, 8), 2048
PANELS_OF_WORDS = (128, 128, 8, 8, 8)  # each term is four products of bytes
ITEMS_ACROSS_A_WARP = 8
FEWEST_TERMS_OF_PANELS = 16
MOST_WASTE_OF_PANELS = 1.34

# Tiles of the outputs whose stages lie in local memory, as (height, width), the best first
STAGE_TILES = ((64, 128), (32, 128), (32, 64), (16, 64), (8, 32), (2, 16))
TRANSPOSED_TILES = ((64, 64), (32, 64), (32, 32))
POINTS_OF_A_STAGE_BLOCK = 8  # along an axis where they share their reads
MOST_POINTS_OF_A_STAGE_BLOCK = 16

# Elementwise kernels
MOST_TAPS_OF_A_ROW = 81  # a stencil that slides along its vectors is written out up to so many
LONG_ROW = 4096  # items; the few beside its borders may take a slow path
LANES_OF_A_GATHER = 4  # so that neighbouring items read near each other
ROWS_OF_A_STENCIL = 4  # that share their reads
MOST_STENCIL_LANE_OPERATIONS = 6000  # of a tile, as a compiler takes each lane apart
STEPS_OF_A_SKEWED_ROW = 16  # at least, as two of them are short
SIDE_OF_A_TRANSPOSED_BLOCK = 8  # at most

# Stencils. A tile lists its steps from the innermost axis outwards.
MOST_TAPS = 49  # a longer reduction is not worth a tile
STENCIL_TILES = ((2,), (2, 2), (2, 4), (4, 4))  # the smallest first
WIDTHS_OF_A_BYTE_TILE = (7, 8)
HEIGHT_OF_A_BYTE_TILE = 3
ROOM_FOR_BYTES = 2  # times the accumulators, as four bytes share a register
MOST_STENCIL_OPERATIONS = 250  # on vectors, in the reductions of a tile
STENCIL_WAVES = 2  # times the items that keep the device busy, which a tile must leave

# Teams that share the sums of a vector of outputs
FEWEST_TERMS_OF_A_MEMBER = 8
UNTILED_WAVES = 4  # times the items that keep the device busy; an item with no tile mostly waits for loads

# Teams that share a row
UNKNOWN_ROW = 1024  # terms
MOST_HELD = 32  # elements of a row that a member keeps in registers, and so reads only once
TERMS_OF_A_MEMBER = 16  # beyond this, a team grows
RUNS_OF_A_MEMBER = 4  # and beyond this
SMALL_TEAM = 8  # it has a member for each run of a short row
SHARES_READ_AT_ONCE = 8  # by a member, to combine them

# Scans
MEMBERS_OF_A_BLOCK = 16  # of a team that shares a scan
SHORTEST_SHARED_SCAN = 128
STEPS_AT_ONCE = 8  # of an item that runs a scan alone, so that it waits for their loads together


def waste(extent: int, step: int) -> float:
    """How much longer an axis takes in tiles, as the last is computed whole."""
    return math.ceil(extent / step) * step / extent


def matrix_tile(rows: int, columns: int, height: int, idleness: float) -> float:
    """The cost of a multiply-add in a tile. `idleness` is how many times more items the device could run."""
    loads = 1 + COST_OF_A_LOAD / rows + COST_OF_A_LOAD / columns
    return waste(height, rows) * max(1, idleness) * loads


def terms_worth_doubling(members: int) -> int:
    """How many terms a sum needs for twice so many members to pay. Past a warp, they wait for each other."""
    each = FEWEST_TERMS_OF_A_MEMBER if members < WARP else FEWEST_TERMS_OF_A_MEMBER * members // 2
    return 2 * members * each
