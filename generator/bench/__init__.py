"""What generated code costs. A model or a call comes in, and a report on each layer goes out: timed on
AArch64, counted and modelled elsewhere. `tuning` searches for faster schedules with the same measure.
"""
