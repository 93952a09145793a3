"""Kernels as a newcomer would write them, each beside the plain C loop that does the same."""
