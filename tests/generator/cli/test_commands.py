import json
import random
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/bias_swish.py"
KERNEL = """\
from acl_gen import dsl

@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
def NAME(src, dst, shift: tuple[int, int] = (0, 0)):
    dst[...] = src[...] * FACTOR

@NAME.reference
def expected(src):
    return src * 2
"""
MANIFEST = """\
version = 1
name = "k"
targets = [ "neon" ]
cpu = "armv8-a"
[[kernels]]
file = "a.py"
types = [ "f32" ]
options = { shift = [ 1 , 2 ] , n = 3 }
[[operators]]
name = "softmax"
types = "f32"
options = { axis = -1 }
"""


def kernel_file(path, name="twice", factor="2"):
    Path(path).write_text(KERNEL.replace("NAME", name).replace("FACTOR", factor))
    return path


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "acl_gen.generator.cli", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "jinja2", "rich"}


def test_emit_needs_no_tools_and_check_sees_a_change(acl_gen, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert acl_gen("emit", EXAMPLE, "-o", "out", "--check").status == 1
    assert not Path("out").exists()
    assert acl_gen("emit", EXAMPLE, "-o", "out").status == 0
    assert {path.suffix for path in Path("out").rglob("bias_swish*")} >= {".c", ".h", ".cl"}
    assert acl_gen("emit", EXAMPLE, "-o", "out", "--check").status == 0
    narrower = acl_gen("emit", EXAMPLE, "-o", "out", "--check", "--type", "F32")
    assert narrower.status == 1
    assert any(line.startswith("-") and "bias_swish_f16" in line for line in narrower.out.splitlines())


def test_every_generated_file_is_known_without_the_record(acl_gen):
    acl_gen("emit", EXAMPLE, "-o", "out")
    Path("out/.acl-gen.json").unlink()
    for path in filter(Path.is_file, Path("out").rglob("*")):
        path.write_text(path.read_text() + "\n")
    assert acl_gen("emit", EXAMPLE, "-o", "out").status == 0


def test_the_depfile_lists_imported_files(acl_gen, tmp_path):
    Path("the_factor.py").write_text("VALUE = 2\n")
    kernel_file("my kernel.py", factor="__import__('the_factor').VALUE")
    Path("m.toml").write_text('version = 1\n[[kernels]]\nfile = "my kernel.py"\n')
    assert acl_gen("emit", "m.toml", "-o", "out", "--target", "NEON", "--depfile", "out.d").status == 0
    words = shlex.split(Path("out.d").read_text())
    assert {str(tmp_path / name) for name in ("the_factor.py", "my kernel.py", "m.toml")} <= set(words)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("emit sofmax -o out", "did you mean softmax"),
        ("emit softmax -o out --target cuda", "neon, opencl"),
        ("emit softmax -o out --cpu cortex-a555", "did you mean cortex-a55"),
        ("emit softmax -o out --name 'a)b'", "letters, digits"),
        ("emit softmax -o out --set axis", "NAME=VALUE"),
        ("emit softmax -o out --set axis=high", "axis"),
        ("emit activation -o out --set function=rellu", "relu"),
        ("emit absent.py -o out", "absent.py"),
        ("emit net.tflite -o out", "acl-gen compile"),
        ("emit a.py b.py -o out", "both called twice"),
        ("emit branch.py -o out", "branch.py:5"),
        ("emit a.py -o a.py", "cannot write to a.py"),
        ("check branch.py --backend numpy", "branch.py:5"),
        ("check a.py --backend neom", "did you mean neon"),
        ("check a.py --case 17", "SCENARIO,AXIS=SIZE"),
        ("check a.py --backend numpy --case plain,m=1", "no axis 'm'"),
        ("check softmax --backend numpy --type f32 --set axis=high", "axis"),
        ("list sofmax", "did you mean softmax"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(acl_gen, command, message):
    kernel_file("a.py"), kernel_file("b.py"), kernel_file("branch.py", factor="(1 if src[...] > 0 else 2)")
    status, _, err = acl_gen(*shlex.split(command))
    assert status == 2
    assert message in err
    assert not Path("out").exists()


def test_a_mutated_manifest_works_or_is_refused(acl_gen):
    kernel_file("a.py")
    tokens = MANIFEST.replace("\n", " \n ").split(" ")
    values = ['""', "-1", "1e999", "nan", "true", "[]", "{}", "[[1]]", '"\\u0000"', "1979-05-27", "9" * 30]
    rng, statuses = random.Random(0), set()
    for _ in range(150):
        mutated = list(tokens)
        mutated[rng.choice([at + 1 for at, token in enumerate(tokens) if token in ("=", "[")])] = rng.choice(
            values
        )
        Path("m.toml").write_text(" ".join(mutated))
        statuses.add(acl_gen("emit", "m.toml", "-o", "out").status)
    assert statuses == {0, 2}


def test_a_failure_is_reported_and_replays(acl_gen):
    specs = kernel_file("right.py"), kernel_file("so wrong.py", "thrice", "3")
    options = "--backend numpy --set shift=(1,2) --seed 3 --junit r.xml --json r.json"
    status, out, _ = acl_gen("check", *specs, *options.split())
    assert status == 1
    right, wrong = json.loads(Path("r.json").read_text())["results"]
    assert (right["status"], wrong["status"], wrong["case"]) == ("passed", "failed", "plain,n=1")
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert wrong["replay"] in out
    again = acl_gen(*shlex.split(wrong["replay"])[1:])
    assert again.status == 1
    assert wrong["message"] in again.out


def test_a_missing_backend_is_skipped_aloud_or_fails_if_named(acl_gen, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    status, out, _ = acl_gen("check", kernel_file("a.py"), "--case", "plain,n=0")
    assert status == 0
    assert "qemu: skipped" in out
    assert acl_gen("check", "a.py", "--backend", "qemu").status == 3
    assert acl_gen("doctor", "--backend", "oclgrind").status == 3


def test_doctor_runs_the_backend(acl_gen, backend):
    status, out, _ = acl_gen("doctor", "--backend", backend.name)
    assert status == 0
    assert backend.description in out


def test_list(acl_gen):
    assert "NESoftmaxLayer" in acl_gen("list").out
    (entry,) = json.loads(acl_gen("list", EXAMPLE, "--json").out)["kernels"]
    assert (entry["types"], entry["parameters"]) == (["f32", "f16"], ["beta=1.0"])
