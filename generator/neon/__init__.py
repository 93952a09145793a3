"""The NEON back end: a trace and a CPU go in, and a C function of NEON intrinsics comes out.

`routines` has the middle end lower the trace to loops over vectors, and the C printer write those. For each
value the printer asks `selection` for the 128-bit registers that hold it, and that tries in turn:

    patterns/     one instruction for several nodes, such as a widening multiply-add
    movement      nodes that only move lanes, with `memory` and `shuffles`
    primitives    one instruction for one node
    conversions   casts, as steps that double or halve the width

What is left goes lane by lane. Conditions are in `masks`, and reductions of a vector in `across`.

All of them take their intrinsics from the tables in instructions/. A row there names the CPU feature that it
needs, so the features of a routine are those of the rows that it used. `library` puts routines behind the
calling contract, and `cpus` says which CPU has which features.
"""

from .routines import routine, scalar_routine

__all__ = ["routine", "scalar_routine"]
