"""The OpenCL back end. A trace comes in, and a kernel in OpenCL C goes out.

It shares the middle end of `lower/`, and has work items where a CPU has loops over the window.
`routines.py` runs these steps in order:

    structure.py      Trace -> DeviceStructure    the reductions that work items may share
    schedule.py       ... -> GridSchedule         lanes, tiles and teams, by the numbers of costs.py;
                                                  with elementwise.py, rows.py and ordered.py
    steps.py          GridSchedule, again         what an author or a tuning file asks for
    promotion.py      Trace -> Trace              narrow integers in 32 bits
    host_values.py    Trace -> Trace              what follows from scalars alone, as arguments
    items.py          ... -> LoopProgram          one work item, placed by grid.py, in a team of teams.py
    wishes.py         LoopProgram -> warnings     why steps or a leftover policy are not honoured
    DEVICE_PASSES     LoopProgram -> LoopProgram  the shared passes, and the files named after the others
    selection.py      LoopProgram -> text         with patterns.py, memory.py and long_pairs.py

Four kinds of kernel use local memory, and have a builder of their own in the place of items.py: products.py,
local_stages.py, team_scans.py and local_bins.py. `device.py` says what a device can do.
`library.py` puts kernels for any shape behind launchers in C.
"""

from .device import PORTABLE as PORTABLE
from .device import Device as Device
from .routines import DeviceRoutine as DeviceRoutine
from .routines import program as program
from .routines import routine as routine
