"""Runs the commands that build the example applications."""

import os
import subprocess
import sys
from pathlib import Path

CROSS = f"-DCMAKE_TOOLCHAIN_FILE={Path(__file__).parents[2]}/examples/app/aarch64.cmake"


def output(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CFLAGS": "-O1 -Wall -Wextra -Werror"}
    ran = subprocess.run([*map(str, command)], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout
