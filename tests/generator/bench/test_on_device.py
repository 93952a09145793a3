"""bench --target opencl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.runtime.toolchain import Toolchain

ACL_GEN = Path(sys.executable).with_name("acl-gen")
SOFTMAX = ["softmax", "--input", "f16:5x40", "--target", "opencl"]


def bench(*words):
    return subprocess.run([ACL_GEN, "bench", *map(str, words)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "softmax"
    assert bench(*SOFTMAX, "--device", "adreno", "--cc", "cc", "--executable", path).returncode == 0
    return path


def test_the_program_finds_the_driver_by_itself_and_prints_times(program):
    assert b"libOpenCL" not in subprocess.check_output(["ldd", program])
    printed = subprocess.check_output([program, "0"], text=True)
    assert "as OpenCL for adreno" in printed and "The results agree with numpy." in printed


def test_it_notices_a_wrong_result(program, tmp_path):
    changed = tmp_path / "changed"
    changed.write_bytes(program.read_bytes().replace(b"0.69314575f", b"0.39314575f"))
    changed.chmod(0o755)
    done = subprocess.run([changed], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("wrong result")


def test_the_program_for_a_board_says_that_it_has_no_driver(tmp_path):
    assert bench(*SOFTMAX, "--executable", tmp_path / "board").returncode == 0
    root = Toolchain(DEFAULT_CPU, cross=True).system_root()
    environment = os.environ | {"ACL_GEN_OPENCL_LIBRARY": str(tmp_path / "absent.so")}
    done = subprocess.run(
        ["qemu-aarch64", "-L", root, tmp_path / "board"], env=environment, capture_output=True
    )
    assert done.returncode == 3 and b"no OpenCL driver was found" in done.stderr


def test_it_times_this_machine_s_device():
    report = json.loads(bench(*SOFTMAX, "--json").stdout)
    assert (report["method"], [layer["type"] for layer in report["layers"]]) == ("timed", ["f16"])


def test_it_times_a_model_whose_layers_run_in_loops(tmp_path):
    script = Path(__file__).parents[3] / "examples/chat/make_model.py"
    subprocess.run([sys.executable, script, tmp_path / "lm.onnx"], check=True)
    sizes = {
        "sequence_length": ("1:64", 3),
        "past_sequence_length": ("0:64", 5),
        "total_sequence_length": ("1:128", 8),
    }
    flags = ["--dim=batch_size=1", "--dim=kv_cache_dim=16", "--state=present.*=past_key_values.*"]
    for name, (bounds, size) in sizes.items():
        flags += [f"--dim={name}={bounds}", f"--at={name}={size}"]
    done = bench(tmp_path / "lm.onnx", "--target", "opencl", *flags)
    assert "The results agree with numpy." in done.stdout, done.stderr
