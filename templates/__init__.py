"""Jinja skeletons of the emitted files."""
