"""The headers through which NEON sources get their intrinsics, and what a source says before its code."""

from collections.abc import Iterable

from ..c.contract_support import BANNER, template_text
from ..c.render import render
from .cpus import DEFAULT_CPU, FEATURE_MACROS, Cpu

NEON_HEADER = "acl_gen_neon.h"
SME_HEADER = "acl_gen_sme.h"
_FLEET_HEADER = "acl_gen_fleet.h"
_ARMV7_HEADER = "acl_gen_armv7.h"


def neon_headers(cpu: Cpu = DEFAULT_CPU) -> dict[str, str]:
    """That for SIMDe is read only by builds for machines other than Arm."""
    names, rendered = [NEON_HEADER, "acl_gen_simde.h"], []
    if cpu.better:
        names += [_FLEET_HEADER, "acl_gen_cpu.h"]
    if cpu.is_32_bit:
        rendered.append(_ARMV7_HEADER)
    if cpu.has_sme2:
        rendered.append(SME_HEADER)
    headers = {name: BANNER + template_text(f"neon/{name}") for name in names}
    return headers | {name: BANNER + render(f"neon/{name}.j2") for name in rendered}


def intrinsics_header(cpu: Cpu) -> str:
    return _ARMV7_HEADER if cpu.is_32_bit else _FLEET_HEADER if cpu.better else NEON_HEADER


def prologue(cpu: Cpu, features: Iterable[str]) -> str:
    """It stops a compiler that was not given the features that the code uses, and sets GCC's options."""
    used = [feature for feature in FEATURE_MACROS if feature in {*features}]
    macros = {feature: FEATURE_MACROS[feature] for feature in used}
    return render("neon/prologue", cpu=cpu, macros=macros, march=cpu.march_for(macros.values())).strip()
