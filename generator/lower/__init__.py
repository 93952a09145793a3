"""The middle end that both targets share. A trace comes in, and a program of loops goes out.

    canonical/    Trace -> Trace          one spelling for equal work
    structure.py  Trace -> Structure      contractions, stencils, and the class of each access
    fit/          Trace -> Trace          the arithmetic in the forms that a `Target` has
    schedule/     Structure -> Schedule   the vector axis, tiles and leftovers, with reasons
    build.py      ... -> LoopProgram      plain loops, in the IR of ir/
    passes/       LoopProgram -> LoopProgram

`planning.py` runs the first four, and `passes.run_passes` the last. docs/architecture.md follows one kernel.
"""
