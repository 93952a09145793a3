"""The Arm features of the machine that acl-gen runs on."""

import ctypes
import platform
import subprocess
import sys

IS_ARM_HOST = platform.machine().lower() in ("aarch64", "arm64")

# From Linux's <asm/hwcap.h>: an entry of the auxiliary vector, and a bit that is set if every core has it.
_AT_HWCAP, _AT_HWCAP2 = 16, 26
_LINUX_BITS = {
    "fp16": (_AT_HWCAP, 10),
    "dotprod": (_AT_HWCAP, 20),
    "i8mm": (_AT_HWCAP2, 13),
    "bf16": (_AT_HWCAP2, 14),
}
_MACOS_KEYS = {"fp16": "FEAT_FP16", "dotprod": "FEAT_DotProd", "i8mm": "FEAT_I8MM", "bf16": "FEAT_BF16"}


def host_features() -> set[str] | None:
    """None unless this is an Arm machine with Linux or macOS."""
    if IS_ARM_HOST and sys.platform == "linux":
        return {name for name, (entry, bit) in _LINUX_BITS.items() if _auxiliary_value(entry) >> bit & 1}
    if IS_ARM_HOST and sys.platform == "darwin":
        listed = subprocess.run(["/usr/sbin/sysctl", "hw.optional"], capture_output=True, text=True).stdout
        return {name for name, key in _MACOS_KEYS.items() if f"hw.optional.arm.{key}: 1" in listed}
    return None


def _auxiliary_value(entry: int) -> int:
    prototype = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)
    return int(prototype(("getauxval", ctypes.CDLL(None)))(entry))
