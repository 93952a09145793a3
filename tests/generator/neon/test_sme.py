"""Matrix products as outer products. qemu traps a NEON instruction in streaming mode, as the cores do."""

import subprocess

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.harness.audit import audit
from acl_gen.generator.models.output import Settings, library_of
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.project.folder import write_folder

from ..models.files import Onnx
from .layers import CALLS, assert_right, floats

STRICT = "-Wall -Wextra -Werror"


def apple_m4(**options):
    return generator.backend("qemu", cpu="apple-m4", flags=STRICT, **options)


def streams(backend, subject, *inputs, **arguments):
    configured = backend.configure(subject, *inputs, **arguments)
    return any("_streaming(" in each.code.text for each in configured._executables)


@pytest.mark.parametrize("name", CALLS)
def test_a_product_is_right_at_every_vector_length(name, monkeypatch):
    operator, inputs, arguments = CALLS[name]
    for bits, specialize in ((128, False), (256, True), (512, False), (512, True), (2048, True)):
        monkeypatch.setenv("ACL_GEN_SME_BITS", str(bits))
        backend = apple_m4(specialize=specialize)
        assert f"at {bits} bits" in backend.description
        assert streams(backend, operator, *inputs, **arguments)
        assert_right(backend, name)


@dsl.kernel(
    operands={"a": dsl.Input("m k"), "b": dsl.Input("k n", constant=True), "dst": dsl.Output("m n")},
    dtypes=[dsl.f32],
)
def gated_product(a, b, dst, limit: float):
    m, n = dst.axes
    k = dsl.axis(a.shape[1])
    total = dsl.sum(b[k, n] * a[m, k], k)
    dst[m, n] = dsl.where(total > limit, abs(total) * 0.5, -total)


def test_a_kernel_of_a_user_streams_too():
    backend, a, b = apple_m4(), floats(9, 13), floats(13, 21)
    assert streams(backend, gated_product, a, b, limit=0.25)
    expected = np.where(a @ b > 0.25, abs(a @ b) * 0.5, -(a @ b))
    assert np.asarray(backend.run(gated_product, a, b, limit=0.25)) == pytest.approx(expected, abs=1e-5)


def test_a_compiler_without_sme_builds_the_neon_code():
    backend = apple_m4(compiler="gcc")
    assert "as NEON alone" in backend.description
    assert_right(backend, "int8")


def test_a_length_that_no_core_has_is_refused(monkeypatch):
    monkeypatch.setenv("ACL_GEN_SME_BITS", "384")
    with pytest.raises(dsl.ArgumentError, match="use one of 128, 256"):
        apple_m4()


def test_cmake_builds_a_model_with_two_changes_of_mode_for_each_product(tmp_path):
    file = Onnx()
    hidden = file.add("Relu", file.add("MatMul", file.input((20, 24)), floats(24, 32)))
    file.add("Softmax", file.add("MatMul", hidden, floats(32, 16)))
    program, cpu = generator.load_model(file.save(tmp_path / "m.onnx")).program, find_cpu("apple-m4")
    library = library_of(program, Settings(cpu=cpu))
    assert audit(library.files, cpu) == []
    write_folder(tmp_path / "out", library, "m")
    options = {
        "SYSTEM_NAME": "Linux",
        "C_COMPILER": "clang-19",
        "C_COMPILER_TARGET": "aarch64-linux-gnu",
        "C_FLAGS": f"-O2 -save-temps {STRICT}",
    }
    configure = ["cmake", "-S", "out", "-B", "build", *(f"-DCMAKE_{k}={v}" for k, v in options.items())]
    for command in (configure, ["cmake", "--build", "build"]):
        subprocess.run(command, cwd=tmp_path, check=True)
    assembly = "".join(path.read_text() for path in (tmp_path / "build").glob("*.s"))
    assert "fmopa" in assembly
    assert assembly.count("smstart\tsm") == assembly.count("smstop\tsm") == 2
