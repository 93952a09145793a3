"""Checks generated code against numpy. Kernels come in, and a result for each one on each backend goes out.

`check` is for test suites, and `acl-gen check` does the same. `problems` makes the calls, `oracles` works out
what they should give, and `trial` runs one in guarded memory. `runner` shares that among `worker` processes.
"""

from .testing import check

__all__ = ["check"]
