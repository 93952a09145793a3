"""The model compiler: importers -> graph -> passes -> program -> output."""

from .model import Model, load_model

__all__ = ["Model", "load_model"]
