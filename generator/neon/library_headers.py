"""The headers through which NEON sources get their intrinsics."""

from ..c.contract_support import BANNER, template_text

NEON_HEADER = "acl_gen_neon.h"


def neon_headers() -> dict[str, str]:
    """The second is read only by builds for machines other than AArch64."""
    return {name: BANNER + template_text(f"neon/{name}") for name in (NEON_HEADER, "acl_gen_simde.h")}
