"""Matrix products as outer products, for the Scalable Matrix Extension (SME).

A NEON routine goes in, and one comes out that takes the same arguments and packed weights. Where the compiler
has SME, and a call has enough rows, it runs a streaming function in the place of the NEON loops.

    product     finds the two sides of the product, and its epilogue
    streaming   writes the loops: a panel of rows, the outer products, and the epilogue
    vectors     writes lanewise arithmetic with the intrinsics of streaming mode

templates/neon/acl_gen_sme.h.j2 has the innermost loops.
"""

from .product import TILE_COLUMNS
from .streaming import with_streaming_function

__all__ = ["TILE_COLUMNS", "with_streaming_function"]
