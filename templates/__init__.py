"""Jinja skeletons of the emitted files, and the C that is copied beside them. None knows an operator."""
