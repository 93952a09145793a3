"""The CPUs that code can be generated for."""

import difflib
from dataclasses import dataclass

from acl_gen.dsl import ArgumentError

FEATURE_MACROS = {
    "fp16": "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC",
    "dotprod": "__ARM_FEATURE_DOTPROD",
    "i8mm": "__ARM_FEATURE_MATMUL_INT8",
}


@dataclass(frozen=True)
class Cpu:
    name: str
    features: tuple[str, ...]
    qemu: str  # the emulated core with these features and as few others as qemu offers

    @property
    def march(self) -> str:
        """The compiler flag for just these features."""
        return "-march=" + "+".join(("armv8.2-a" if self.features else "armv8-a", *self.features))


_LEVELS = {
    ((), "cortex-a53"): "armv8-a cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73",
    (("fp16", "dotprod"), "neoverse-n1"): (
        "armv8.2-a+fp16+dotprod cortex-a55 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-x1 "
        "neoverse-n1 apple-m1"
    ),
    (("fp16", "dotprod", "i8mm"), "max"): (
        "armv8.6-a cortex-a510 cortex-a710 cortex-a715 cortex-a720 cortex-x2 cortex-x3 cortex-x4 "
        "neoverse-n2 neoverse-v1 neoverse-v2 apple-m2"
    ),
}
CPUS = {name: Cpu(name, *level) for level, names in _LEVELS.items() for name in names.split()}
DEFAULT_CPU = CPUS["armv8-a"]


def find_cpu(name: str | Cpu | None) -> Cpu:
    if not isinstance(name, str):
        return name or DEFAULT_CPU
    if (cpu := CPUS.get(name.strip().lower())) is None:
        close = difflib.get_close_matches(name.lower(), CPUS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(CPUS)}"
        raise ArgumentError(f"unknown CPU {name!r}; {hint}")
    return cpu
