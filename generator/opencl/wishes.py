"""Why a grid of work items may not have the steps or the leftover policy that the author asked for."""

from __future__ import annotations

from acl_gen.dsl.trace import Trace

from ..lower.ir.program import statements
from ..lower.ir.statements import Body, Nest
from ..lower.schedule.wishes import Lowering
from .device import TARGET
from .grid import Grid


def lowering_of(trace: Trace, grid: Grid, body: Body) -> Lowering:
    steps, policies = dict[str, str](), dict[str, str]()
    if grid.schedule.vector is None:
        cause = "the data lies side by side along a reduction, so the work is shared out by rows"
        steps = {wish.axis: cause for wish in trace.wishes if wish.target == TARGET and wish.value != 1}
    for axis in grid.served:
        steps[axis] = "a reduction serves that whole axis, and each step would compute it again"
    nests = {statement.name for statement in statements(body) if isinstance(statement, Nest)}
    instead = '; rows end with "scalar"'
    if grid.schedule.lanes == 1:
        policies = dict.fromkeys(("partial", "overlap"), f"an odd step makes no vectors{instead}")
    elif "partial" not in nests:
        policies["partial"] = f"the end of a row is a border, which goes one element at a time{instead}"
    return Lowering(trace, TARGET, steps, policies)
