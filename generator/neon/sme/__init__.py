"""Matrix products as outer products, for the Scalable Matrix Extension (SME).

A NEON routine goes in, and one comes out that takes the same arguments and packed weights. Where the compiler
has SME, and a call has enough rows, it runs a streaming function in the place of the NEON loops.

    product          finds the two sides of the product, and its epilogue
    streaming        writes the function, from the next three
    panel            lays the factors of a few rows side by side
    outer_products   sums the terms in tiles
    epilogue         finishes and stores the sums
    vectors, scope   write lanewise arithmetic, and names and loops

templates/neon/acl_gen_sme.h.j2 has the innermost loops.
"""

from .product import TILE_COLUMNS
from .streaming import with_streaming_function

__all__ = ["TILE_COLUMNS", "with_streaming_function"]
