"""Compares a model with its format's own runtime, which has read the file for itself."""

from .comparing import Agreement, Difference, compare
from .runtime import find_runtime

__all__ = ["Agreement", "Difference", "compare", "find_runtime"]
