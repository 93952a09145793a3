"""Kernels as portable C99, for hosts that need not have NEON."""

from acl_gen.dsl.trace import Trace

from .function import plain_function
from .routine import Routine
from .scalar import ScalarC


def routine(trace: Trace, name: str) -> Routine:
    """Plain loops over the whole trace. The text needs <math.h>, <stddef.h>, <stdint.h> and <string.h>."""
    return plain_function(trace, lambda program: ScalarC(program.buffers, program.names), name)
