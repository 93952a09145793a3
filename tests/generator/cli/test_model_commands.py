"""compile, inspect and run."""

import json
from pathlib import Path

import numpy as np
import pytest

from acl_gen.generator import progress
from acl_gen.generator.models import comparison, load_model, model

from ..models.files import Onnx, floats

DOUBLING = """
from acl_gen import dsl

@dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.Output("...")})
def my_scale(src, dst, factor: float):
    dst[...] = src[...] * factor
"""


@pytest.fixture
def net(tmp_path):
    file = Onnx()
    x = file.add(
        "Relu", file.add("MatMul", file.input(("batch", 4), name="rows"), floats(4, 3)), name="hidden"
    )
    y = file.add("Softmax", file.add("Add", x, file.input((3,), name="offset")), name="out/scores")
    return [file.save(tmp_path / "My net.onnx", x, y), "--input-shape", "rows=2x4"]


def test_compile_writes_a_library_and_knows_when_it_is_stale(acl_gen, net):
    assert acl_gen("compile", *net, "-o", "out", "--depfile", "net.d").status == 0
    assert {"my_net.h", "my_net.c", "my_net_weights.c", "CMakeLists.txt"} <= {
        p.name for p in Path("out").iterdir()
    }
    assert "#define MY_NET_INPUT_0_SHAPE {2, 4}" in Path("out/my_net.h").read_text()
    assert r"My\ net.onnx" in Path("net.d").read_text()
    assert acl_gen("compile", *net, "-o", "out", "--check").status == 0
    assert acl_gen("compile", net[0], "--input-shape", "0=3,4", "-o", "out", "--check").status == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--name", "9lives"], "cannot name"),
        (["--name", "stdint"], "cannot name"),
        (["--device", "gpu"], "for --target opencl"),
        (["--target", "cuda"], "unknown target"),
        (["--cpu", "cortex-a56"], "did you mean"),
        (["--input-shape", "rows=2x4:8"], "1x3x224x224"),
        (["--input-shape", "rows=2x5"], "My net.onnx"),
        (["--input-shape", "rows=99999999999x4"], "too large"),
    ],
)
def test_compile_refuses_and_writes_nothing(acl_gen, net, flags, cause):
    outcome = acl_gen("compile", *net, "-o", "out", *flags)
    assert outcome.status == 2 and cause in outcome.err
    assert not Path("out").exists()


def test_inspect_counts(acl_gen, net):
    report = json.loads(acl_gen("inspect", *net, "--json").out)
    assert [layer["operators"] for layer in report["layers"]] == [["MatMul", "Relu"], ["Add"], ["Softmax"]]
    assert (report["multiply_adds"], report["weight_bytes"], report["arena_bytes"]) == (24, 48, 24)
    assert (
        "3 layers, 24 multiply-adds, 48 bytes of weights, an arena of 24 bytes"
        in acl_gen("inspect", *net).out
    )


def test_a_custom_operator_is_listed_until_it_is_supplied(acl_gen, tmp_path):
    file = Onnx()
    file.add("MyScale", file.add("Relu", file.input((3,))), factor=2.0, domain="mine")
    file.save(tmp_path / "m.onnx")
    outcome = acl_gen("inspect", "m.onnx")
    assert outcome.status == 2 and "Relu" in outcome.out and "MyScale" in outcome.err
    Path("mine.py").write_text(DOUBLING)
    np.save("x.npy", [-1.0, 2, 3])
    assert acl_gen("run", "m.onnx", "x.npy", "--custom", "mine.py", "-o", "y.npy").status == 0
    assert np.load("y.npy").tolist() == [0, 4, 6]


def test_run_reads_and_writes_archives(acl_gen, net, backend):
    np.savez("in.npz", offset=floats(3), rows=floats(2, 4))
    outcome = acl_gen("run", *net, "in.npz", "-o", "out.npz", "--compare", "--backend", backend.name)
    assert outcome.status == 0 and "all 3 layers agree" in outcome.out
    with np.load("out.npz") as results:
        assert list(results) == ["hidden", "out/scores"]
        assert results["hidden"] == pytest.approx(np.maximum(floats(2, 4) @ floats(4, 3), 0), abs=1e-5)


def test_run_refuses_wrong_files(acl_gen, net):
    np.savez("misnamed.npz", row=floats(2, 4))
    np.save("small.npy", floats(3))
    Path("text.npy").write_text("1,2,3")
    causes = {
        ("misnamed.npz",): "inputs are rows, offset",
        ("small.npy",): "takes 2 input(s)",
        ("small.npy", "small.npy"): "must be float32 (2, 4)",
        ("text.npy",): "no .npy or .npz",
        ("absent.npy",): "cannot read",
        ("-o", "one.npy"): "name a .npz",
    }
    for arguments, cause in causes.items():
        outcome = acl_gen("run", *net, "--backend", "numpy", *arguments)
        assert outcome.status == 2 and cause in outcome.err


def test_compare_names_the_first_layer_that_differs(acl_gen, net, monkeypatch):
    honest = comparison.runner_for

    def faulty(program, backend):
        def run(*arguments):
            *outputs, sums = honest(program, backend)(*arguments)
            sums.view(np.float32)[4] += 1
            return [*outputs, sums]

        return run

    monkeypatch.setattr(comparison, "runner_for", faulty)
    outcome = acl_gen("run", *net, "--backend", "numpy", "--compare")
    assert outcome.status == 1 and "layer 1 (Add" in outcome.out
    assert not progress.under_way()


def test_compare_sees_a_fault_that_needs_the_arena(acl_gen, net, monkeypatch):
    honest = model.runner_for
    monkeypatch.setattr(model, "runner_for", lambda *run: lambda *x: [y + 1 for y in honest(*run)(*x)])
    outcome = acl_gen("run", *net, "--backend", "numpy", "--compare")
    assert outcome.status == 1 and "share one arena" in outcome.out


def test_compare_allows_for_terms_that_cancel(tmp_path):
    file, x = Onnx(), np.float32([[1, 1e-9, -1]])
    file.add("ReduceSum", file.input(x.shape))
    program = load_model(file.save(tmp_path / "m.onnx")).program

    def differs(total):
        memory = {program.inputs[0].block: x, program.outputs[0].block: np.float32([[total]])}
        return any(layer.differs for layer in comparison.compare_layers(program, memory))

    assert not differs(0) and differs(1e-5)


def test_run_takes_open_sizes_from_its_input_files(acl_gen, net):
    np.save("rows.npy", floats(5, 4))
    np.save("offset.npy", floats(3))
    assert (
        "hidden: float32[5, 3]" in acl_gen("run", net[0], "rows.npy", "offset.npy", "--backend", "numpy").out
    )
    assert "Its shape is [batch, 4]" in acl_gen("run", net[0]).err


def test_a_shape_may_name_an_axis_between_two_x(acl_gen, net):
    report = acl_gen("inspect", net[0], "--input-shape", "rows=nx4", "--dim", "n=2:9", "--json").out
    assert json.loads(report)["sizes"] == {"n": [2, 9]}


def test_inspect_counts_every_turn_of_a_loop(acl_gen, tmp_path):
    file = Onnx(23)
    file.add("Attention", *(file.input((1, 2, "n", 8)) for _ in range(3)))
    report = acl_gen("inspect", file.save(tmp_path / "m.onnx"), "--dim", "n=1:256", "--json").out
    assert json.loads(report)["multiply_adds"] == 2 * 2 * 256 * 256 * 8


def test_a_range_that_decides_a_branch_gives_valid_c(acl_gen, tmp_path):
    file = Onnx()
    x = file.input((1, 1, "w", 120))
    for start in (0, 0, 1):
        x = file.add("Slice", x, *np.int64([[start], [1000], [2], [2]]))
    file.add("Transpose", x, perm=[0, 3, 1, 2])
    outcome = acl_gen("run", file.save(tmp_path / "m.onnx"), "--dim", "w=32:64", "--at", "w=43", "--compare")
    assert outcome.status == 0, outcome.err
