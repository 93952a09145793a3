"""Runs kernels: the calling contract, and the backends behind it."""
