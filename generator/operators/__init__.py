"""Operators as C. An operator and one of its examples come in, and functions for any extents go out.

walks.py       one plan as statements that describe its tensors and call its kernels
functions.py   which parameters stay open, and the functions around those statements
"""
