"""Builds a folder of C for AArch64 with strict warnings, and runs it."""

import subprocess

from ...compilers import STRICT


def run_on_arm(folder, files=(), flags=""):
    """What the program prints. `files` are written to the folder first."""
    for name, text in dict(files).items():
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    build = f"aarch64-linux-gnu-gcc -O2 -static -I. {STRICT} {flags} *.c -o program"
    ran = subprocess.run(f"{build} && qemu-aarch64 ./program", shell=True, cwd=folder, capture_output=True)
    assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
    return ran.stdout.decode()
