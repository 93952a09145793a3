"""The schedule of a CPU with vector registers: the lanes, the tile and the leftover policy."""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.graph import operation_bits

from ..addresses import is_constant, loads
from ..ir.values import DOTS
from ..structure import FIELD_COUNTS, Contraction, Structure
from ..target import Target
from . import costs
from .choices import Schedule
from .direction import Direction
from .ordered import ordered_schedule
from .rows import axis_inside_columns, sharing_rows
from .steps import with_authors_choices

_PLAIN_ACCESSES = ("invariant", "contiguous", "table")


def cpu_schedule(structure: Structure, direction: Direction, target: Target) -> Schedule:
    schedule = Schedule(direction.vector).because(direction.reason)
    if structure.is_ordered:
        return ordered_schedule(schedule, structure, target)
    if (vector := direction.vector) is not None:
        schedule = replace(schedule, lanes=structure.natural_lanes(vector, target.vector_bytes))
        schedule = _with_leftover(_tiled(schedule, structure, direction, target), structure, vector)
        schedule = replace(schedule, reloads_weights=target.reloads and bool(structure.contractions))
    return with_authors_choices(schedule, structure.trace, target)


def _tiled(schedule: Schedule, structure: Structure, direction: Direction, target: Target) -> Schedule:
    vector = str(direction.vector)
    reductions = [node for node in structure.reductions if vector in node.free]
    has_products = any(vector in each.term.free for each in structure.contractions)
    if direction.dot_form:
        return _dot_form(schedule, structure, vector, target)
    if unchanging := _unchanging_axes(structure, vector):
        reason = f"The reductions do not change along {', '.join(unchanging)}, so that is the innermost loop."
        return replace(_stepped(schedule, structure, vector, target), inner_axes=unchanging).because(reason)
    if contraction := structure.matrix_product(vector):
        return _matrix_of_blocks(schedule, structure, contraction, target) or _matrix(
            schedule, structure, contraction, vector, target
        )
    if reductions or has_products:
        return _stencil(schedule, structure, vector, has_products, target)
    return _elementwise(schedule, structure, vector, target)


def _unchanging_axes(structure: Structure, vector: str) -> tuple[str, ...]:
    """The axes at each position of which the vectors of a row would be reduced all over again."""
    data = {read.buffer for read in structure.reads}
    reductions = [node for node in structure.reductions if vector in node.free and node.free & data]
    if not reductions or structure.borders:
        return ()
    return tuple(axis for axis in structure.extents if not any(axis in node.free for node in reductions))


def _stepped(schedule: Schedule, structure: Structure, vector: str, target: Target) -> Schedule:
    """With enough vectors in a step to hide the cost of the loop."""
    varying = [node for node in structure.trace.nodes() if vector in node.free]
    operations = sum(costs.CALL_OPERATIONS if node.op == "call" else 1 for node in varying)
    widest = max((node.dtype.size for node in varying if node.op != "index"), default=1)
    registers = max(1, schedule.lanes * widest // target.vector_bytes)
    registers *= len(structure.stores) * math.prod(schedule.tile.values())
    wanted = (
        costs.REGISTERS_IN_A_STEP if operations < costs.MANY_OPERATIONS else costs.REGISTERS_IN_A_LONG_STEP
    )
    # For any shape, a loop of single vectors tests in each turn whether to step back. A short body feels it.
    is_short = operations < costs.FEW_OPERATIONS and not schedule.tile
    fewest = 2 if is_short and structure.trace.sources and not _has_plain_rows(structure, vector) else 1
    return replace(schedule, unroll=max(fewest, wanted // registers))


def _elementwise(schedule: Schedule, structure: Structure, vector: str, target: Target) -> Schedule:
    turned = [read for read in structure.reads if structure.class_of(read, vector) == "transposed"]
    for read in turned:
        if (axis := next(filter(read.is_dense_either_way, structure.extents), None)) is None:
            continue  # a border mode bends that axis
        side = target.vector_bytes // read.size
        while side > (structure.extents[axis] or side):
            side //= 2
        reason = f"{read.buffer} lies side by side along {axis}, so blocks of {side} along it are transposed."
        return replace(schedule, tile={axis: side}).because(reason)
    for read in (read for read in structure.reads if structure.class_of(read, vector) == "interleaved"):
        for axis, extent in structure.extents.items():
            if extent in FIELD_COUNTS and read.is_dense_along(axis) and not schedule.tile:
                reason = f"{read.buffer} has its fields along {axis}, so all {extent} are computed at once."
                schedule = replace(schedule, tile={axis: extent}).because(reason)
    if not schedule.tile and (sharing := sharing_rows(structure, vector)):
        reason = f"It is a stencil, so {sharing[1]} points along {sharing[0]} share their loads and more."
        schedule = replace(schedule, tile=dict([sharing]), shares_terms=True).because(reason)
    elif not schedule.tile and (inner := axis_inside_columns(structure, vector)):
        reason = f"The computed indices do not change along {inner}, so that is the innermost loop."
        return replace(schedule, inner_axes=(inner,)).because(reason)
    return _stepped(_with_period(schedule, structure, vector), structure, vector, target)


def _with_period(schedule: Schedule, structure: Structure, vector: str) -> Schedule:
    """With vectors that all have the same pattern of repeated lanes."""
    period, lanes, trace = structure.period(vector), schedule.lanes, structure.trace
    if period % lanes == 0:
        period = lanes
    is_packed = any(vector in load.free and is_constant(trace, load) for load in loads(trace.roots))
    if period == 1 or is_packed or math.lcm(period, lanes) > costs.LONGEST_PERIOD * lanes:
        return schedule
    reason = f"Vectors start at multiples of {period}, so that their lanes repeat in one pattern."
    return replace(schedule, lanes=math.lcm(period, lanes), period=period).because(reason)


def _dot_form(schedule: Schedule, structure: Structure, vector: str, target: Target) -> Schedule:
    """A few outputs along the vector axis, and as many rows as share their loads."""
    sums = [node for node in structure.reductions if vector in node.free]
    lanes = min(costs.DOT_FORM_ROWS, target.vector_bytes // max(node.dtype.size for node in sums))
    contraction = structure.matrix_product(vector)
    across = contraction.axes_across(vector) if contraction else ()
    tile = {}
    if across:
        products = sum(across[-1] in node.free for node in sums)
        rows = min(
            max(1, costs.DOT_FORM_ROWS // products), structure.extents[across[-1]] or costs.DOT_FORM_ROWS
        )
        tile = {across[-1]: rows} if rows > 1 else {}
    outputs = lanes * math.prod(tile.values())
    schedule = replace(schedule, lanes=lanes, tile=tile, dot_form=True, outputs_at_once=outputs)
    return schedule.because(f"{outputs} outputs are summed at once, and share what they load.")


def _matrix_of_blocks(
    schedule: Schedule, structure: Structure, product: Contraction, target: Target
) -> Schedule | None:
    """The weights of one block stay in registers, and the rows take them one after another."""
    vector, term = str(schedule.vector), product.term
    terms = structure.terms_in_a_block(product)
    if terms is None or term.op not in DOTS or target.tile_columns:
        return None
    lanes = target.vector_bytes // term.dtype.size
    products = sum(each.reduced == product.reduced for each in structure.contractions)
    held = terms * products * term.args[0].dtype.size // term.dtype.size
    spare = target.registers - held - costs.REGISTERS_OF_ONE_ROW
    if held > costs.MOST_REGISTERS_OF_A_BLOCK or spare < 1:
        return None
    row_axis = next(reversed(product.axes_across(vector)), None)
    height = structure.interior(row_axis) if row_axis else 1
    most = (
        costs.MOST_ROWS_OF_BLOCKS_FOR_ANY_SHAPE if structure.trace.is_windowed else costs.MOST_ROWS_OF_BLOCKS
    )
    most = min(most, spare, height or most)
    rows = min(range(1, most + 1), key=lambda rows: costs.waste(height, rows) * (1 + 1 / rows))
    columns = structure.extents[vector]
    at_once = min(costs.BLOCKS_AT_ONCE, math.ceil(columns / lanes) if columns else costs.BLOCKS_AT_ONCE)
    return replace(
        schedule,
        lanes=lanes,
        unroll=at_once if rows == 1 else 1,
        tile={row_axis: rows} if row_axis and rows > 1 else {},
        edge_unroll=at_once,
        terms_one_by_one=True,
    ).because(f"It is a matrix product in blocks. {rows} rows in turn take the weights of each block.")


def _matrix(
    schedule: Schedule, structure: Structure, product: Contraction, vector: str, target: Target
) -> Schedule:
    """Rows of one factor against a block of the other: the tile that needs the fewest issue slots."""
    term, row_axis = product.term, next(reversed(product.axes_across(vector)), None)
    per_register = target.vector_bytes // term.dtype.size
    columns = structure.extents[vector]
    needed = math.ceil(columns / per_register) if columns else None
    height = structure.interior(row_axis) if row_axis else 1
    is_paired = term.args[0].dtype.size == target.dot_bytes == 8
    widens = term.op == "mul" and term.dtype.is_integer
    is_built = term.op in DOTS and not target.dot_bytes
    free = target.registers - costs.SPARE_REGISTERS - _hoisted_constants(structure, vector)
    if target.registers <= costs.FEW_REGISTERS:  # the epilogue had better load its constants again
        free = target.registers - (costs.REGISTERS_OF_A_BUILT_DOT if is_built else 1)
    sums_per_output = 1 if structure.terms_in_a_block(product) is None else 2
    # Where rows lie side by side, one vector loads or stores so many of them.
    is_turned = row_axis and any(each.is_dense_along(row_axis) for each in structure.reads + structure.stores)
    rows_together = per_register if is_turned and (height or per_register) >= per_register else 1

    def is_possible(rows: int, registers: int) -> bool:
        fits = sums_per_output * rows * registers + rows + registers * (2 if is_paired else 1) <= free
        is_inside = rows <= max(rows if height is None else height, 1)
        wastes_half = (is_paired and rows % 2 and rows > 1) or (
            (widens or is_built) and registers % 2 and registers != needed
        )
        has_columns = (
            registers <= needed
            if needed
            else registers == max(1, target.registers // costs.REGISTERS_FOR_EACH_COLUMN // sums_per_output)
        )
        if target.tile_columns:
            return fits and is_inside and registers * per_register == target.tile_columns
        return fits and is_inside and has_columns and not wastes_half

    sides = range(1, costs.LARGEST_TILE_SIDE + 1)
    choices = [(rows, registers) for registers in sides for rows in sides if is_possible(rows, registers)]
    choices = [tile for tile in choices if tile[0] % rows_together == 0] or choices
    if is_built and target.registers <= costs.FEW_REGISTERS:  # each row repeats its factors anew, so few rows
        choices = [tile for tile in choices if tile[1] == costs.NARROWED_TOGETHER] or choices
    rows, registers = min(
        choices or [(1, 1)],
        key=lambda tile: costs.matrix_tile(tile[0], tile[1], height, needed, term.dtype.is_integer),
    )
    streams_floats = (
        structure.trace.is_windowed
        and term.dtype.is_float
        and any(read.depends_on(vector) and read.load in loads([term]) for read in structure.reads)
    )
    if is_built:  # in straight code, a compiler takes all the factors apart first, and spills them
        schedule = replace(schedule, unroll_budget=0, most_terms_at_once=costs.TERMS_OF_BUILT_DOTS)
    edge_unroll = max(1, costs.ACCUMULATORS_TO_HIDE_LATENCY // registers) if needed else 1
    return replace(
        schedule,
        lanes=registers * per_register,
        unroll=edge_unroll if rows == 1 else 1,
        tile={row_axis: rows} if row_axis and rows > 1 else {},
        edge_unroll=edge_unroll,
        most_terms_at_once=costs.TERMS_OF_UNPACKED_FLOATS if streams_floats else schedule.most_terms_at_once,
    ).because(
        f"It is a matrix product. A tile of {rows} by {registers} accumulators needs the fewest loads "
        f"that {free} free registers allow."
    )


def _hoisted_constants(structure: Structure, vector: str) -> int:
    """How many registers the constants of the epilogue keep."""
    has_load = operation_bits("load")
    users = [node for node in structure.trace.nodes() if vector in node.free and node.op != "load"]
    steady = {
        arg
        for node in users
        for arg in node.args
        if arg.free.isdisjoint(structure.extents) and not arg.inside & has_load
    }
    return min(len(steady), costs.MOST_HOISTED_CONSTANTS)


def _stencil(
    schedule: Schedule, structure: Structure, vector: str, has_products: bool, target: Target
) -> Schedule:
    """Tiles along the axis where neighbouring outputs read the same elements."""
    summed = [read for read in structure.reads if any(map(read.depends_on, structure.reduced))]
    sliding = [
        axis for axis in structure.extents if axis != vector and any(read.depends_on(axis) for read in summed)
    ]
    taps = math.prod(extent or costs.UNKNOWN_TAPS for extent in structure.reduced.values())
    lanes = schedule.lanes
    widens = any(node.dtype.size * lanes > target.vector_bytes for node in structure.reductions)
    if not sliding or taps > costs.MOST_TAPS:
        unroll = 1 if widens else costs.REGISTERS_IN_A_STEP
        return replace(schedule, unroll=unroll, edge_unroll=unroll)
    extent, width = structure.interior(sliding[-1]), structure.extents[vector]
    longest = costs.LONGEST_INTEGER_TILE if widens else costs.LONGEST_FLOAT_TILE
    steps = range(1, min(extent or costs.LONGEST_FLOAT_TILE, longest) + 1)
    step = min(steps, key=lambda points: costs.stencil_tile(points, extent))
    if step > 1:
        reason = f"It is a stencil of {taps} taps, so {step} points along {sliding[-1]} share their loads."
        schedule = replace(schedule, tile={sliding[-1]: step}).because(reason)
    schedule = replace(schedule, shares_terms=not has_products)
    if widens and has_products:
        return replace(
            schedule, lanes=min(lanes, costs.LANES_OF_BYTE_PRODUCTS), edge_unroll=2, one_by_one=True
        )
    if widens:
        return replace(schedule, one_by_one=True)
    # Two registers side by side make paired loads and stores.
    if lanes == 4 and (width is None or width > lanes):
        lanes *= 2
    return replace(schedule, lanes=lanes, unroll=max(1, costs.REGISTERS_IN_A_STEP // step), edge_unroll=2)


def _has_plain_rows(structure: Structure, vector: str) -> bool:
    """Whether every access can end a row with a partial vector at little cost."""
    moving = [each for each in structure.reads + structure.stores if each.depends_on(vector)]
    return all(structure.class_of(each, vector) in _PLAIN_ACCESSES for each in moving)


def _with_leftover(schedule: Schedule, structure: Structure, vector: str) -> Schedule:
    if schedule.dot_form:
        return replace(schedule, leftover="scalar", narrow_rows="scalar")
    if not structure.trace.is_windowed and structure.extents[vector] is not None:
        return replace(schedule, leftover="overlap")
    if _has_plain_rows(structure, vector):
        return replace(schedule, leftover="partial")
    reason = "A row ends with a vector that steps back, as partial loads of such data would cost more."
    return replace(schedule, leftover="overlap", narrow_rows="scalar").because(reason)
