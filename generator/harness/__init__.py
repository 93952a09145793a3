"""Checks generated code against numpy. `check` is for test suites; `acl-gen check` does the same."""

from .testing import check

__all__ = ["check"]
