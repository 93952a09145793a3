import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.generator.bench import cores, jobs, measuring, recording, sampling
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.bench.errors import WrongResultError
from acl_gen.generator.bench.workload import specialized, toolchain_for
from acl_gen.generator.neon.cpus import find_cpu

N1 = find_cpu("neoverse-n1")
# The keys of --json are public: of a report, and of each layer.
KEYS = "version title method cpu compiler layers", "name operators type shape multiply_adds share"
MODELLED_KEYS = (
    "core llvm_mca instructions modelled_cycles limit_cycles",
    "instructions modelled_cycles limit_cycles limit_set_by vector_spills scalar_spills hot_bytes hot_blocks",
)
TIMED_KEYS = "runs nanoseconds", "nanoseconds"


def check_keys(report, own):
    for found, *words in zip((report, report["layers"][0]), KEYS, own, strict=True):
        assert set(found) == set(" ".join(words).split())


def on_qemu(*command):
    return subprocess.run(["qemu-aarch64", "-cpu", "max", *command], capture_output=True, text=True)


def test_a_model_is_reported_by_layer(acl_gen, model_file, can_model):
    status, out, err = acl_gen("bench", model_file, "--cpu", "neoverse-n1", "--json")
    if not can_model:
        assert status == 3 and "loads no plugins" in err
        return
    report = json.loads(out)
    check_keys(report, MODELLED_KEYS)
    first, second, last = layers = report["layers"]
    assert (status, report["method"], report["core"]) == (0, "modelled", "Neoverse N1")
    assert [layer["multiply_adds"] for layer in layers] == [38_400, 38_400, 14_400]
    assert (first["limit_cycles"], first["limit_set_by"], last["shape"]) == (4800, "arithmetic", [600, 3])
    assert first["instructions"] == pytest.approx(second["instructions"], rel=0.02)
    assert all(layer["limit_cycles"] < layer["modelled_cycles"] for layer in layers)
    assert sum(layer["share"] for layer in layers) == pytest.approx(1, abs=1e-3)


def test_a_quantized_call_runs_the_library_code_and_shows_its_hot_loop(acl_gen, can_model):
    inputs = ["--input=40x32:0.05,-3", "--input=qsymm8:32x16", "--input=none"]
    status, out, err = acl_gen(
        "bench", "fully_connected", "--type=qasymm8_signed", *inputs, "--cpu=neoverse-n1", "--assembly=0"
    )
    if not can_model:
        assert status == 3 and "loads no plugins" in err
        return
    assert status == 0 and "for any shape" in out and "20,480" in out
    assert "cycles (modelled)" in out and "sdot v" in out


def test_the_executable_is_static_and_checks_itself(acl_gen, model_file, tmp_path):
    assert acl_gen("bench", model_file, "--executable", "board").status == 0
    board = tmp_path / "board"
    assert board.stat().st_mode & 0o100 and b"ld-linux-aarch64" not in board.read_bytes()[:4096]
    done = on_qemu(board, "0")
    assert done.returncode == 0 and done.stdout.startswith(model_file.name)
    assert done.stdout.count("MatMul f32[600, ") == 3 and "agree with numpy" in done.stdout
    assert on_qemu(board, "soon").returncode == 2


def test_an_arm_host_reports_times(acl_gen, model_file, monkeypatch):
    run = recording.run
    monkeypatch.setattr(measuring, "is_modelled", lambda: False)
    monkeypatch.setattr(recording, "run", lambda command: run(["qemu-aarch64", *command[:-1], "0"]))
    status, out, _ = acl_gen("bench", model_file)
    assert status == 0 and "Microseconds" in out and "median of 3 runs" in out and "odelled" not in out
    check_keys(json.loads(acl_gen("bench", model_file, "--json").out), TIMED_KEYS)


def test_a_wrong_result_is_never_measured(model_file):
    job = jobs.model_job(generator.load_model(model_file).program)
    (output,) = job.outputs
    expected = output.expected.copy()
    expected[-1] += abs(expected).max() / 1000
    assert output.agrees_with(output.expected) and not output.agrees_with(expected)
    workload = specialized("net", N1, replace(job, outputs=[output._replace(expected=expected)]))
    with pytest.raises(WrongResultError, match="element 1799 of output 0"):
        recording.run(["qemu-aarch64", workload.executable(toolchain_for(N1, None))])


def test_a_large_call_is_checked_at_both_ends_of_each_axis(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_WORK", 1)
    inputs = [dsl.TensorInfo(shape, dsl.f32) for shape in ((9, 40, 300), (300,))]
    job = Invocation(ops.add, dsl.Example(inputs)).job
    (output,), (a, b) = job.outputs, sorted(job.inputs, key=len, reverse=True)
    checked, right = output.checked.reshape(9, 40, 300), (a.reshape(-1, 300) + b).ravel()
    assert checked[::8, ::39, ::299].all() and 0 < checked.mean() < 0.7
    assert output.agrees_with(right)
    assert not output.agrees_with(np.append(right[:-1], np.float32(100)))


@pytest.mark.parametrize(
    ("dtype", "cpu", "cycles"),
    [
        (dsl.f32, "cortex-a53", 800),
        (dsl.s8, "cortex-a53", 800),
        (dsl.s8, "neoverse-n1", 200),
        (dsl.u8, "apple-m2", 100),
    ],
)
def test_the_arithmetic_limit(dtype, cpu, cycles):
    work = cores.SectionWork("", "", dtype, (), 6400, dtype, moved_bytes=64)
    assert cores.limit(work, find_cpu(cpu)) == (cycles, "arithmetic")


def test_the_memory_limit_counts_a_broadcast_operand_once():
    inputs = [dsl.TensorInfo(shape, dsl.f32) for shape in ((100, 8), (8,))]
    (layer,) = Invocation(ops.add, dsl.Example(inputs)).layers
    assert cores.limit(jobs.work_of(layer), N1) == ((800 + 8 + 800) * 4 // 32, "memory")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("add --input 3xq", "expected a shape"),
        ("add --input f33:3", "f33"),
        ("add --input 3 --input 4", "broadcast"),
        ("add --input 0 --input 0", "computes nothing"),
        ("add --input qasymm8:3:big --input 3", "SCALE,ZERO"),
        ("add --input 3 --input 3 --assembly 1", "0 to 0"),
        ("add --input 99999x99999 --input 1 --executable out", "too large"),
        ("add --input-shape 3", "for models"),
        ("add --executable out --json", "measures nothing"),
        ("absent.tflite", "absent.tflite"),
        ("absent.tflite --input 3", "for kernels"),
    ],
)
def test_bad_input(acl_gen, arguments, said, tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "is_modelled", lambda: True)
    monkeypatch.setattr(measuring, "require_tools", lambda: None)
    status, _, err = acl_gen("bench", *arguments.split())
    assert status == 2 and said in err
    assert not [*tmp_path.iterdir()]
