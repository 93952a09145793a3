"""Runs on the AArch64 Python. Arguments: the library of marks, then models. Each model is one section.

The first section is empty: it shows what the marks themselves cost from Python.
"""

import ctypes
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

marks = ctypes.CDLL(sys.argv[1])
start, pause = marks.acl_gen_mark_section, marks.acl_gen_mark_pause


def measure(call):
    call()
    start()
    call()
    pause()


pause()
measure(tuple)
for path in sys.argv[2:]:
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        values = np.random.default_rng(0).uniform(0, 2, port["shape"])
        interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
    # The public `invoke` adds checks in Python, which a C++ caller would not pay for.
    measure(interpreter._interpreter.Invoke)
