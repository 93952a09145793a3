"""Stages: values that several points share. A trace with stages comes in, and traces without them go out.

sharing.py      the parts of sliding sums that neighbours share become stages too
footprints.py   which values of each stage a box of the window needs
placement.py    where each stage lives: in line, in a tile on the stack, or in a whole buffer
keeping.py      the trace that computes stages into a buffer, and the loads that read them from it
tile_sizes.py   the largest useful tile that fits the stack
tiles.py        the loops over tiles, with a nest for each stage
"""
