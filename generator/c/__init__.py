"""What both back ends share. A loop program and a target's `Dialect` come in, and text goes out.

placement, ordering, printer, function   the loops, as one function
scalar, indices, code, names             expressions
contract*, direct                        the public functions around it, which check a call
"""
