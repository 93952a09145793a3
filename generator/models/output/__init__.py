"""A program and its `Settings` come in, and a `Library` of sources and weights goes out."""

from __future__ import annotations

from ...program.layers import Program
from ...project.cmake import Library
from . import neon, opencl
from .settings import Settings

__all__ = ["Settings", "library_of"]


def library_of(program: Program, settings: Settings) -> Library:
    if settings.target == "opencl":
        return opencl.library(opencl.lowered(program, settings), settings)
    return neon.library(neon.lowered(program, settings), settings)
