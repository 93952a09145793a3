"""acl-gen as a step of someone else's CMake build."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

ACL_GEN = Path(sys.executable).with_name("acl-gen")
KERNEL = """\
from acl_gen import dsl
from settings import FACTOR

@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
def NAME(src, dst):
    dst[...] = src[...] * FACTOR
"""
PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(app C)
execute_process(COMMAND "${ACL_GEN_EXECUTABLE}" --cmake-dir
  OUTPUT_VARIABLE AclGen_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(AclGen CONFIG REQUIRED)
acl_gen_add_library(kernels SPECS kernels.toml)
add_executable(app main.c)
target_link_libraries(app PRIVATE kernels)
"""
TOOLCHAIN = """\
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
"""
MAIN = """\
#include "scale.h"

int main(void) {
    float x[5] = {1, 2, 3, 4, 5}, y[5];
    const ptrdiff_t shape[] = {5};
    acl_gen_tensor src = acl_gen_dense_tensor(x, ACL_GEN_F32, 1, shape);
    acl_gen_tensor dst = acl_gen_dense_tensor(y, ACL_GEN_F32, 1, shape);
    acl_gen_pack pack = acl_gen_empty_pack();
    acl_gen_add_const_tensor(&pack, ACL_GEN_SRC, &src);
    acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
    return scale_f32_run(&pack, NULL, NULL).code == ACL_GEN_OK ? (int)y[4] : 0;
}
"""


def run(*command):
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def manifest(*files):
    return 'version = 1\ntargets = "neon"\n' + "".join(f'[[kernels]]\nfile = "{name}"\n' for name in files)


@pytest.mark.parametrize("cross", [True, False], ids=["aarch64", "host"])
def test_a_build_follows_its_inputs(tmp_path, cross):
    source, build = tmp_path / "mon projét", tmp_path / "mon projét/build"
    source.mkdir()
    files = {"CMakeLists.txt": PROJECT, "main.c": MAIN, "arm.cmake": TOOLCHAIN, "settings.py": "FACTOR = 2"}
    files |= {f"{name}.py": KERNEL.replace("NAME", name) for name in ("scale", "spare")}
    for name, text in (files | {"kernels.toml": manifest("scale.py", "spare.py")}).items():
        (source / name).write_text(text)
    toolchain = ["-DCMAKE_TOOLCHAIN_FILE=arm.cmake"] * cross
    run("cmake", "-S", source, "-B", build, f"-DACL_GEN_EXECUTABLE={ACL_GEN}", *toolchain)

    def result():
        run("cmake", "--build", build)
        emulator = ["qemu-aarch64", "-cpu", "cortex-a53"] * (cross and platform.machine() != "aarch64")
        return subprocess.run([*emulator, build / "app"]).returncode

    assert result() == 10
    (support,) = build.rglob("acl_gen.c.o")
    built = support.stat().st_mtime_ns
    (source / "settings.py").write_text("FACTOR = 11")
    assert result() == 55
    assert list(build.rglob("spare.c"))
    (source / "kernels.toml").write_text(manifest("scale.py"))
    assert result() == 55
    assert not list(build.rglob("spare.c"))
    assert support.stat().st_mtime_ns == built
