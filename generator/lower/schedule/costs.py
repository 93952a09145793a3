"""The cost model of a CPU: every number that a schedule or a pass weighs its choices with.

They describe a core like the Neoverse N1, which issues two vector operations and two loads in a cycle. Most
were found by measuring the benchmarks in modelled cycles.
"""

from __future__ import annotations

# Latency
ACCUMULATORS_TO_HIDE_LATENCY = 8  # a multiply-add takes four cycles on each of two pipes
ACCUMULATORS_ALONG_TERMS = 4  # there each update waits for a load as well
ACCUMULATORS_OF_DOT_FORM = 8

# Elementwise kernels
CALL_OPERATIONS = 20  # what a maths function counts as
FEW_OPERATIONS = 25
MANY_OPERATIONS = 50
REGISTERS_IN_A_STEP = 4  # of the widest value
REGISTERS_IN_A_LONG_STEP = 2  # with many operations
SHORT_AXIS = 16  # a fixed axis of up to this length has no loop of unknown length
LONGEST_PERIOD = 7  # vectors, after which a repeating pattern of lanes must start again

# Matrix products
SPARE_REGISTERS = 3  # for the temporaries of the epilogue
MOST_HOISTED_CONSTANTS = 5  # of the epilogue, that are counted as keeping a register
LARGEST_TILE_SIDE = 8
REGISTERS_FOR_EACH_COLUMN = 8  # for any shape, a tile is one register wide for so many of the core's
FEW_REGISTERS = 16
REGISTERS_OF_A_BUILT_DOT = 2  # two halves for the factors, and a product
TERMS_OF_BUILT_DOTS = 2  # in one turn of a loop
TERMS_IN_A_SHARED_LOAD = 4
COST_OF_A_LOAD = 0.25  # beside a multiply-add, as loads mostly issue in its shadow
COST_OF_RAGGED_COLUMNS = 1.02
COST_OF_UNEVEN_NARROWING = 1.03  # narrow results fill whole registers only in fours
NARROWED_TOGETHER = 4
TERMS_OF_UNPACKED_FLOATS = (
    1  # in a longer loop GCC copies accumulators, which costs more than the loads saved
)
DOT_FORM_ROWS = 4  # with four columns, half the registers are accumulators
MOST_CHUNKS_OVER_FEWEST = 4  # to find a count that divides the columns

UNKNOWN_COLUMNS = 256
FEWEST_WEIGHTS_TO_KEEP_SMALL = 2048  # fewer are widened once, when they are packed

# Products in blocks, whose sums are scaled and summed again
MOST_REGISTERS_OF_A_BLOCK = 16  # of one vector of columns; the rows then take them in turn
MOST_ROWS_OF_BLOCKS = 16
MOST_ROWS_OF_BLOCKS_FOR_ANY_SHAPE = 8  # each row then takes two pointers
REGISTERS_OF_ONE_ROW = 8  # its sum, its factors, the scales, and the constants that decode the weights
BLOCKS_AT_ONCE = 4  # vectors of columns, where there is one row

# Panels, for products of two run-time matrices of bytes
PANEL_BLOCK = 16  # rows or columns: one vector of bytes, and four of sums
PANEL_TILE_ROWS = 4  # one vector of words
MOST_PANEL_COLUMNS = 256
FEWEST_PANEL_ROWS = 8  # fewer do not pay for the filling

# Stencils
MOST_TAPS = 49  # a longer reduction is not worth a tile
UNKNOWN_TAPS = 1000
LONGEST_FLOAT_TILE = 6
LONGEST_INTEGER_TILE = 7
COST_OF_STARTING_A_TILE = 0.7  # in points: the loads that its first point shares with no other
LANES_OF_BYTE_PRODUCTS = 8  # sixteen need more registers than there are

ROWS_THAT_SHARE = 4  # of an elementwise stencil; with more, the border and the rest take too many rows
WORTH_SHARING_ROWS = 0.85  # the share of the work that a tile may leave
MOST_WORK_OF_SHARING_ROWS = 400  # in bytes of values for each point; beyond that, a tile spills
COST_OF_A_STENCIL_LOAD = 0.5
MOST_TERMS_TO_SHARE = 9  # of a reduction that is written out for it
MOST_OPERANDS_TO_SHARE = 32  # of one chain

# Reductions along their own axis
LONGEST_RECORD = 32  # bytes; on a device, terms that lie so near each other count as side by side
SHORT_TERMS = 4  # so many are not worth a vector of their own
SHORT_INTERLEAVED_TERMS = 8
FEWEST_LANES_ALONG_TERMS = 4
MOST_SCALAR_TERMS = 4  # vectors of more lanes take their rest as one that steps back

# Scans and scatters
FEWEST_MASKED_TERMS = 9  # a shorter masked sum is as fast in vectors as a scan is
FEWEST_SLIDING_TERMS = 6  # a running sum takes two operations, and leaves no tile to share loads
FEWEST_SLIDING_TERMS_IN_A_ROW = 24  # there it takes the shifts of a prefix too
FEWEST_SCATTERED_BINS = 9  # with fewer, comparing a whole vector with each is faster
STEPS_OF_A_SCALAR_SCAN = 4  # in one turn of the loop
UPDATES_AT_ONCE = 8  # of a scalar scatter, in one turn of the loop
REGISTERS_OF_STATES = 16  # of all vectors in a step
USUAL_CORES = 4  # that share a layer
GOOD_BALANCE = 0.9  # the share of the time for which they should all be busy
LEAST_WORK_TO_SHARE_INNER_LOOPS = 20_000  # terms; below it, waking the threads takes longer than the layer
COPIES_FOR_THREADS = 8
FEWEST_POINTS_FOR_THREADS = 1 << 16
POINTS_FOR_THREAD_COPIES = 256  # for each element of the output
POINTS_FOR_EACH_COPIED_ELEMENT = 2  # on a device, where a copy is what lets an item run at all
MOST_COPIES = 1024  # for any shape; for one shape, as many as keep the device busy
WAVES_OF_COPIES = 8  # times the items that keep the device busy, as each waits for its own updates
POINTS_FOR_EACH_BIN = 64  # of a work group that counts in local memory
ITEMS_OF_A_COUNTING_GROUP = 128
SMALLEST_LOCAL_BYTES = 1024  # every device has so many

# Parts of a reduction or a scan, for the work groups of a device
WORK_OF_A_LAUNCH = 8  # terms for each thread of the device; less takes no longer than to start a kernel
WAVES_OF_PARTS = 4  # times the threads that keep the device busy
ITEMS_OF_A_ROW = 256  # that share it
TERMS_OF_A_GROUP = 4096  # at least
BUSY_ITEMS_FOR_EACH_PART = 8  # more parts would leave too many for the group that combines them
COLUMNS_OF_AN_ITEM = 4
TERMS_DOWN_A_COLUMN = 128  # at least
STEPS_DOWN_A_COLUMN = 32
FEWEST_PARTS_OF_A_SCAN = 4  # fewer do not pay for reading the terms twice

# Stages, in operations for each value
COST_OF_KEEPING = 2  # a store, and the loops around it
# As the next, on a device. There an item's own points share much already, and several stages leave small
# tiles.
WORTH_A_LOCAL_TILE, WORTH_SEVERAL_LOCAL_TILES = 2.5, 9
LONGEST_REDUCTION_IN_A_LOCAL_TILE = 32  # longer ones are better shared among a team
WORTH_A_TILE = 1.2  # how many times the work a stage must take in line
WORTH_A_PHASE = 4  # the same, for a whole buffer that lies outside the cache
WORTH_SHARING = 2  # the same, for a part of a sum that the author has not made a stage
UNKNOWN_EXTENT = 1000
COST_OF_A_ROW = 400  # the ends of one nest's row
COST_OF_A_TILE = 2000  # the call of one nest
STRIP_WIDTHS = (16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096)
TILE_SIDE = 8  # along a third axis on which neighbours share values
TALLEST_BAND = 256

# Permutations
LONGEST_CHAIN_OF_LOADS = 4  # into the lanes of one register
MOST_LOADS_TO_PERMUTE = 8  # for one register; beyond that, lane by lane is no slower


def waste(extent: int | None, step: int) -> float:
    """How much longer an axis takes in tiles for the rest that they leave, which runs at about half speed."""
    return 1 + min(extent % step, -extent % step) / extent if extent else 1


def matrix_tile(rows: int, registers: int, height: int | None, needed: int | None, is_integer: bool) -> float:
    """The cost of a multiply-add in a tile of so many rows and registers, of the `needed` that a row has."""
    loads = 1 / rows + 1 / (TERMS_IN_A_SHARED_LOAD * registers)
    cost = waste(height, rows) * max(1, ACCUMULATORS_TO_HIDE_LATENCY / (rows * registers))
    if needed and needed % registers:
        cost *= COST_OF_RAGGED_COLUMNS
    if is_integer and registers % NARROWED_TOGETHER:
        cost *= COST_OF_UNEVEN_NARROWING
    return cost * (1 + COST_OF_A_LOAD * loads)


def stencil_tile(points: int, extent: int | None) -> float:
    return waste(extent, points) * (1 + COST_OF_STARTING_A_TILE / points)
