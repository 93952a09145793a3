"""Compares a model with its format's own runtime, which reads the file for itself.

A model and inputs come in, and the tensors that differ go out.
"""

from .comparing import Agreement, Difference, compare
from .runtime import find_runtime

__all__ = ["Agreement", "Difference", "compare", "find_runtime"]
