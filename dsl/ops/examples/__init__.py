"""Each operator's maker of examples: the calls that `check` runs, and that `emit` learns its kernels from.

Importing a module gives its operators theirs.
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
