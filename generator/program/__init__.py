"""Programs, which operators and models both become. Launches of kernels on views come in, and layers on
blocks of memory go out: fused where that saves work (fusion), and placed in one arena (arena).
"""
