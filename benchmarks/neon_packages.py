"""The peers' Arm packages, unpacked into a folder that qemu uses as its root. Nothing is installed."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from acl_gen.dsl import Error
from acl_gen.generator.runtime.toolchain import AARCH64, Architecture, find_tool

LITERT = "2.4.1"
OPENCV = "5.1.0.95"
PYTHON = "python3.13"
_RELEASE = "trixie"
_LIBRARIES = """
libarm-compute-dev libarm-compute43 libxnnpack-dev libxnnpack0.20241108 libcpuinfo0 libpthreadpool0
libpthreadpool-dev libc6 libstdc++6 libgcc-s1
"""
_FOR_PYTHON = f"""
{PYTHON}-minimal lib{PYTHON}-minimal lib{PYTHON}-stdlib
libbz2-1.0 libexpat1 libffi8 liblzma5 libssl3t64 libzstd1 zlib1g
"""
_WHEELS = (f"ai-edge-litert=={LITERT}", f"opencv-python-headless=={OPENCV}", "numpy==2.4.6")
_N1_MIDR = "0x00000000414fd0c0"
_N1_CPUINFO = {
    "Features": "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp",
    "CPU implementer": "0x41",
    "CPU architecture": "8",
    "CPU variant": "0x4",
    "CPU part": "0xd0c",
    "CPU revision": "0",
}
_A7_CPUINFO = {
    "model name": "ARMv7 Processor rev 5 (v7l)",
    "Features": "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae evtstrm",
    "CPU implementer": "0x41",
    "CPU architecture": "7",
    "CPU variant": "0x0",
    "CPU part": "0xc07",
    "CPU revision": "5",
}


def output(*command: object, cwd: Path | None = None) -> str:
    words = [find_tool(str(command[0])), *map(str, command[1:])]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Error(f"{' '.join(words[:3])} ... failed:\n{done.stderr[-2000:]}")
    return done.stdout


def unpack(root: Path, arm: Architecture) -> None:
    """`root` appears only when it is whole. It gets a file VERSIONS, with a package on each line."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        staged, has_wheels = Path(name, "root"), arm == AARCH64
        unpack_debian(
            staged, _RELEASE, arm.debian, (_LIBRARIES + _FOR_PYTHON if has_wheels else _LIBRARIES).split()
        )
        (staged / "lib").symlink_to("usr/lib")
        if has_wheels:
            platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 42)]
            options = [
                "--no-deps",
                "--only-binary=:all:",
                f"--python-version={PYTHON.removeprefix('python')}",
            ]
            output(
                sys.executable,
                "-m",
                "pip",
                "install",
                "--target",
                staged / "site",
                *options,
                *platforms,
                *_WHEELS,
            )
        _describe_cores(staged, _N1_CPUINFO if arm == AARCH64 else _A7_CPUINFO)
        staged.rename(root)


def unpack_debian(root: Path, release: str, architecture: str, packages: Sequence[str]) -> None:
    """From the mirror that this system's apt uses."""
    script = Path(__file__).parents[1] / ".ci/unpack-debian"
    output(script, root, release, architecture, *packages)


def _describe_cores(root: Path, cpuinfo: Mapping[str, str]) -> None:
    """The peers choose kernels from /proc and /sys, and qemu looks for those in its root first.

    Compute Library indexes the cores by the host's numbers, so there is a core for each of the host's.
    """
    count, cpus = os.cpu_count() or 1, "sys/devices/system/cpu"
    every, entry = f"0-{count - 1}", "".join(f"{key}\t: {value}\n" for key, value in cpuinfo.items())
    files = {f"{cpus}/{name}": every for name in ("online", "possible", "present")}
    files[f"{cpus}/kernel_max"] = str(count - 1)
    files["proc/cpuinfo"] = "\n".join(f"processor\t: {core}\n{entry}" for core in range(count))
    for core in range(count):
        files[f"{cpus}/cpu{core}/regs/identification/midr_el1"] = _N1_MIDR
        files[f"{cpus}/cpu{core}/topology/physical_package_id"] = "0"
        files[f"{cpus}/cpu{core}/topology/cluster_cpus_list"] = every
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
