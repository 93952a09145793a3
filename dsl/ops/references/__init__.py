"""Each operator in plain numpy. Nothing here computes with what the kernels do, so that one mistake cannot
pass on both sides.

Importing a module gives its operators their references.
"""

from . import elementwise, images, movement, products, recurrent, reductions, sequences, transformers

__all__ = [
    "elementwise",
    "images",
    "movement",
    "products",
    "recurrent",
    "reductions",
    "sequences",
    "transformers",
]
