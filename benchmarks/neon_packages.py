"""The peers' AArch64 packages, unpacked into a folder that qemu uses as its root. Nothing is installed."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from acl_gen.dsl import Error
from acl_gen.generator.runtime.toolchain import find_tool

LITERT = "2.4.1"
OPENCV = "5.1.0.95"
PYTHON = "python3.13"
_RELEASE = "trixie"
_DEBIAN = f"""
libarm-compute-dev libarm-compute43 libxnnpack-dev libxnnpack0.20241108 libcpuinfo0 libpthreadpool0
libpthreadpool-dev libc6 libstdc++6 libgcc-s1 {PYTHON}-minimal lib{PYTHON}-minimal lib{PYTHON}-stdlib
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


def output(*command: object, cwd: Path | None = None) -> str:
    words = [find_tool(str(command[0])), *map(str, command[1:])]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Error(f"{' '.join(words[:3])} ... failed:\n{done.stderr[-2000:]}")
    return done.stdout


def unpack(root: Path) -> None:
    """`root` appears only when it is whole. It gets a file VERSIONS, with a package on each line."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        work, staged = Path(name), Path(name, "root")
        packages = _download_debian(work)
        for package in packages:
            output("dpkg-deb", "--extract", package, staged)
        (staged / "lib").symlink_to("usr/lib")
        (staged / "VERSIONS").write_text("".join(output("dpkg-deb", "--show", each) for each in packages))
        platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 42)]
        options = ["--no-deps", "--only-binary=:all:", f"--python-version={PYTHON.removeprefix('python')}"]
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
        _describe_cores(staged)
        staged.rename(root)


def _download_debian(work: Path) -> list[Path]:
    """From the mirror that this system's apt uses, with lists and settings of our own."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise Error("apt knows no Debian mirror; use a Debian system, and run apt-get update first")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (work / "sources.list").write_text(f"deb [arch=arm64 signed-by={keyring}] {mirrors[0]} {_RELEASE} main\n")
    (work / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": work / "lists",
        "Dir::State::Status": os.devnull,
        "Dir::Cache": work,
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
    }
    apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    output(*apt, "update")
    output(*apt, "download", *_DEBIAN.split(), cwd=work)
    return sorted(work.glob("*.deb"))


def _describe_cores(root: Path) -> None:
    """The peers choose kernels from /proc and /sys, and qemu looks for those in its root first.

    Compute Library indexes the cores by the host's numbers, so there is a Neoverse N1 for each of the host's.
    """
    count, cpus = os.cpu_count() or 1, "sys/devices/system/cpu"
    every, entry = f"0-{count - 1}", "".join(f"{key}\t: {value}\n" for key, value in _N1_CPUINFO.items())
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
