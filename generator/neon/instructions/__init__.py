"""Every intrinsic that can be emitted, written whole, beside its meaning and the CPU feature that it needs.

    arithmetic   lane by lane in one width, and across the lanes
    widths       from one element type to another
    lanes        lanes moved, with nothing computed
    transfers    loads and stores

A meaning calls the operands a, b, c... in their order, and a number that is part of the instruction n.
Selection takes every name from here, and tests/generator/c/test_simde.py runs every row.
"""
