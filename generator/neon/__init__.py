"""The NEON back end."""

from .routines import routine, scalar_routine

__all__ = ["routine", "scalar_routine"]
