"""The names of CPUs, and code for each set of features."""

import itertools
import shutil
import subprocess

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.neon import host
from acl_gen.generator.neon.cpus import CPUS, FEATURE_MACROS, find_cpu

from ..models.files import Onnx, floats

ALL = "fp16 dotprod i8mm bf16"
FEATURES = {
    "armv8.2-a": "",
    "armv8.2-a+dotprod": "dotprod",
    "armv8.2a+i8mm+crc+fp16": "fp16 i8mm",
    "armv8.4-a": "dotprod",
    "armv8.6-a": "dotprod i8mm bf16",
    "armv8.2-a+sve": "fp16",
    "armv8.2-a+fp16fml+nofp16": "",
    "armv9-a+nosve2": "fp16 dotprod",
    "cortex-a53+crypto": "",
    "cortex-a55+nodotprod": "fp16",
    "cortex-a55+nodotprod+dotprod": "fp16 dotprod",
    "cortex-a78c": "fp16 dotprod",
    "carmel": "fp16",
    "neoverse-v1+noi8mm+nobf16": "fp16 dotprod",
}
RECENT = {"Cortex-A78AE": "fp16 dotprod"} | dict.fromkeys(
    ["cortex-a520", "cortex-a725", "cortex-x925", "neoverse-n3", "neoverse-v3", "apple-m3", "apple-m4"], ALL
)


@pytest.mark.parametrize(("name", "features"), (FEATURES | RECENT).items())
def test_a_name_gives_its_features_and_a_name_that_is_found_again(name, features):
    cpu = find_cpu(name)
    assert cpu.features == tuple(features.split())
    assert find_cpu(cpu.name) == cpu


@pytest.mark.parametrize("name", [name for name in FEATURES if "+no" not in name and not name.endswith("-a")])
def test_clang_agrees(name):
    """Clang 14 does not yet give an architecture its dotprod, nor take a core's features away."""
    flag = f"-march={name}" if name.startswith("armv") else f"-mcpu={name}"
    command = [shutil.which("clang"), "--target=aarch64-linux-gnu", flag, "-dM", "-E", "-xc", "/dev/null"]
    macros = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert find_cpu(name).features == tuple(name for name, macro in FEATURE_MACROS.items() if macro in macros)


def test_spellings_of_one_cpu_are_equal():
    assert find_cpu(" ARMv8.2a+dotprod+crc+fp16 ") == CPUS["armv8.2-a+fp16+dotprod"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cortex-a54", r"mean cortex-a\d+ or .*cortex-a55 \(needs fp16, dotprod\)\? .* illegal instruction"),
        ("cortex-a7x", r"cortex-a7\d \(needs fp16, dotprod\).* illegal instruction"),
        ("a53", r"did you mean cortex-a53\?$"),
        ("pentium", "armv8-a runs on every core"),
        ("", "unknown CPU"),
        ("armv8-a+dotprd", r"did you mean \+dotprod \(needs dotprod\)"),
        ("cortex-a55+nofp61", r"did you mean \+nofp"),
        ("armv8-a+", "unknown feature ''"),
        ("cortex-a53+nosimd", "has no NEON"),
    ],
)
def test_a_wrong_name_gets_safe_advice(name, message):
    with pytest.raises(dsl.ArgumentError, match=message):
        find_cpu(name)


@pytest.mark.parametrize(
    ("capabilities", "name"),
    [
        ({16: 0x8FB, 26: 0}, "armv8-a"),
        ({16: 0x119FFF, 26: 0}, "armv8.2-a+fp16+dotprod"),
        ({16: 0x119FFF, 26: 0x2000}, "armv8.2-a+fp16+dotprod+i8mm"),
    ],
)
def test_native_is_named_by_its_features(monkeypatch, capabilities, name):
    monkeypatch.setattr(host, "IS_ARM_HOST", True)
    monkeypatch.setattr(host.sys, "platform", "linux")
    monkeypatch.setattr(host, "_auxiliary_value", capabilities.get)
    assert find_cpu("native").name == name
    assert "fp16" not in find_cpu("native+nofp16").features


def test_native_is_refused_on_other_machines(monkeypatch):
    monkeypatch.setattr(host, "IS_ARM_HOST", False)
    with pytest.raises(dsl.ArgumentError, match="name the core that will run the code"):
        find_cpu("native")


@pytest.mark.parametrize(
    "features", [*itertools.combinations(ALL.split(), 1), ("dotprod", "i8mm")], ids="+".join
)
def test_code_uses_no_feature_but_those_given(features, tmp_path):
    """The compiler has only their flag. Three rows leave one over from i8mm's pairs."""
    file, scale = Onnx(), (np.float32(0.1), np.int8(0))
    x, weights = (floats(3, 20) * 9).astype(np.int8), (floats(20, 8) * 9).astype(np.int8)
    product = file.add("QLinearMatMul", file.input(x.shape, "int8"), *scale, weights, *scale, *scale)
    halves = floats(9).astype(np.float16)
    square = file.add("Mul", file.input((9,), "float16"), "x1")
    model = generator.load_model(file.save(tmp_path / "m.onnx", product, square))
    found = generator.backend("qemu", cpu="+".join(["armv8-a", *features])).run(model, x, halves)
    np.testing.assert_equal(found, generator.backend("numpy").run(model, x, halves))
