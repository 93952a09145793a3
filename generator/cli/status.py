"""Exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    FINE = 0
    MISMATCH = 1
    BAD_INPUT = 2
    MISSING_TOOL = 3
