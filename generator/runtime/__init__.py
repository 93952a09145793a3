"""Runs kernels. A kernel or an operator and its arrays come in, and its results go out.

arguments, tensor, pack, window   what a call is made of
backend, configured, registry     validate, configure and run, which all backends share
numpy_*, neon_*, opencl_*         the backends
toolchain, cache, machine, runner how C is built, kept and called, in this process or under qemu
"""
