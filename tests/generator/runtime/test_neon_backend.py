"""What is particular to the backends that run NEON C: guards, compilers, CPUs, padding and the cache."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from acl_gen import dsl, generator
from acl_gen.dsl import Quantization, TensorInfo, ops
from acl_gen.dsl.operators import plan
from acl_gen.generator import Tensor
from acl_gen.generator.runtime.cache import Cache
from acl_gen.generator.runtime.machine import Request, Span
from acl_gen.generator.runtime.toolchain import Toolchain

FAULTS = """
int past_end(const char *a, char *b, void *c) { (void)c; b[0] = a[5]; return 0; }
int before_start(const char *a, char *b, void *c) { (void)c; b[0] = a[-1]; return 0; }
int writes_input(char *a, char *b, void *c) { (void)c; a[2] = b[0]; return 0; }
int copies(const char *a, char *b, void *c) { (void)c; b[0] = a[4]; return 7; }
int counts(char *a, char *b, void *c) { (void)a, (void)c; return ++b[0] == 99; }
"""


def scaled_by(factor, **schedule):
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, **schedule)
    def scaled(src, dst):
        dst[...] = src[...] * factor

    return scaled


def call(backend, symbol, source=FAULTS, threads=1):
    a, b = np.arange(5, dtype=np.uint8), np.zeros(1, np.uint8)
    spans = [Span("a", a.ctypes.data, 5, alignment=1), Span("b", b.ctypes.data, 1, True, 1)]
    calls = [(a.ctypes.data, b.ctypes.data, 0)] * threads
    request = Request(
        backend.toolchain.library({"faults.c": source}), symbol, calls, spans, {}, threads, False
    )
    return backend.machine.call(request).code, b[0]


@pytest.fixture(scope="module", params=["neon", "qemu"])
def guarded(request):
    return generator.backend(request.param, guard="both")


@pytest.mark.parametrize(
    ("symbol", "report"),
    [
        ("past_end", "past the end of a: byte 5 of 5"),
        ("before_start", "before the start of a"),
        ("writes_input", "wrote to a"),
    ],
)
def test_a_stray_access_is_an_error_and_the_next_call_works(guarded, symbol, report):
    with pytest.raises(generator.CrashError, match=report):
        call(guarded, symbol)
    assert call(guarded, "copies") == (7, 4)


def test_a_sanitizer_reports_a_race():
    with pytest.raises(generator.CrashError, match="data race"):
        call(generator.backend("neon", flags="-fsanitize=thread"), "counts", threads=2)


def test_the_default_build_runs_on_armv8_0_and_a_newer_one_would_not():
    qemu = generator.backend("qemu")
    x = Tensor(np.array([5, -5, 6, -6, 2, -2, 1, 10, 5], np.int8).reshape(1, 1, 9, 1), Quantization(1))
    weight = Tensor(np.ones((1, 1, 1, 1), np.int8), Quantization(1))
    result = qemu.run(ops.conv2d, x, weight, quantization=Quantization(4))
    assert result.array.ravel().tolist() == [2, -1, 2, -2, 1, -1, 1, 3, 2]
    sdot = 'int f(void *a, void *b, void *c) { __asm__ volatile(".inst 0x4e809400" ::: "v0"); return 0; }'
    with pytest.raises(generator.CrashError, match="Illegal instruction"):
        call(qemu, "f", sdot)


def test_a_padded_kernel_needs_padding_and_grows_an_inferred_output(guarded):
    padded, x = scaled_by(2, steps={"w": 4}, leftover="padded"), np.ones((2, 5), np.float32)
    assert "src needs 3 elements of padding" in guarded.validate(padded, x).reason
    src, dst = Tensor.allocate(TensorInfo((2, 5), "f32", padding=((0, 0), (0, 3)))), Tensor()
    assert "dst needs 3 elements of padding" in guarded.validate(padded, src, out=x).reason
    snapshot = generator.get_padding_info(src, dst)
    configured = guarded.configure(padded, src, out=dst)
    assert generator.has_padding_changed(snapshot)
    src.array[...] = x
    configured.run(configured.pack(src, out=dst), threads=2)
    assert_array_equal(dst.array, 2 * x)


def test_clang_builds_for_qemu():
    result = generator.backend("qemu", compiler="clang", flags="-O0 -Wall -Werror").run(
        scaled_by(3), [[1.0, 2.0]]
    )
    assert_array_equal(result, [[3, 6]])


def test_missing_tools_and_bad_flags_are_named():
    with pytest.raises(generator.MissingToolError, match="no-such-cc was not found"):
        generator.backend("neon", compiler="no-such-cc")
    with pytest.raises(dsl.ArgumentError, match="refuses the flags -fno-such-flag"):
        generator.backend("neon", flags="-fno-such-flag")


def test_kernels_of_one_name_share_a_compilation_that_serves_every_shape(monkeypatch):
    kernels = [scaled_by(factor) for factor in (5, 6, 7)]
    generator.backend("neon").prepare(plan(kernel, [TensorInfo((1, 1), "f32")]) for kernel in kernels)
    monkeypatch.setattr(Toolchain, "library", lambda *_: pytest.fail("it compiled again"))
    later = generator.backend("neon")
    assert [later.run(kernel, np.ones((3, 21), np.float32)).sum() for kernel in kernels] == [315, 378, 441]


def test_processes_share_a_cold_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ACL_GEN_CACHE", str(tmp_path / "caché folder"))
    script = (
        "import subprocess; from acl_gen import generator;"
        "built = generator.backend('neon').toolchain.executable({'m.c': 'int main(void) { return 0; }'});"
        "subprocess.run(built, check=True)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(list(Cache().folder.iterdir())) == 2  # one file and its key


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ACL_GEN_CACHE", str(tmp_path / "file"))
    with pytest.raises(dsl.Error, match="set ACL_GEN_CACHE"):
        generator.backend("neon").run(scaled_by(3), [[1.0]])
