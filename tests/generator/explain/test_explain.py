"""emit --explain and --dump, and the same account on bench and on the report page."""

import json
import re
from pathlib import Path

import pytest

from acl_gen.generator.explain.account import account_of
from acl_gen.generator.explain.history import on_neon
from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.project.specs import select

KERNELS = """\
from acl_gen import dsl

PLANE = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}
MATRICES = {"a": dsl.Input("m k"), "b": dsl.Input("k n", constant=True), "dst": dsl.Output("m n")}

@dsl.kernel(operands={"src": dsl.Input("n"), "places": dsl.Input("m", dsl.s32), "dst": dsl.Output("m")})
def pick(src, places, dst, scale: float = 3.0):
    (m,) = dst.axes
    first = src.border("edge")[m] / 4.0
    picked = src.border("edge")[places[m]]  # <b>computed
    ratio = first / picked
    dst[m] = ratio / scale  # steady

@dsl.kernel(operands=PLANE)
def twice(src, dst):
    dst[...] = src[...] / 0.5

@dsl.kernel(operands=PLANE, dtypes=[dsl.s64])
def square(src, dst):
    x = src[...] + 1
    y = x * x  # wide
    dst[...] = y

@dsl.kernel(operands=PLANE)
def every(src, dst, stride: int = 5):
    h, w = dst.axes
    near = src[h, w]
    far = src.border("wrap")[h, w * stride]  # apart
    dst[h, w] = near + far

@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.InOut("n")})
def positive(src, dst):
    (n,) = dst.axes
    x = src[n]
    dst.update(n, x, where=x > 0)  # sometimes

@dsl.kernel(operands={"src": dsl.Input("n", dsl.u8), "dst": dsl.Output("n")})
def curve(src, dst):
    level = dsl.tabulate(lambda x: dsl.sqrt(x.astype(dsl.f32)), src[...])  # tabled
    dst[...] = level

@dsl.kernel(operands={"a": dsl.Input("n"), "b": dsl.Input("n"), "dst": dsl.Output("n")}, dtypes=[dsl.s32])
def quotient(a, b, dst):
    whole = a[...] // b[...]  # integers
    dst[...] = whole

def multiply(a, b, dst):
    (m, n), (_, k) = dst.axes, a.axes
    total = dsl.sum(a[m, k] * b[k, n], k)  # summed
    dst[m, n] = total

product = dsl.kernel(operands=MATRICES, name="product")(multiply)
crowded = dsl.kernel(operands=MATRICES, name="crowded", steps={"m": 10, "n": 16})(multiply)

@dsl.kernel(operands={"src": dsl.Input("w 3"), "dst": dsl.Output("w 3")}, steps={"3": 2})
def tint(src, dst):
    dst[...] = src[...] * 2
"""


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(KERNELS)


def account(name):
    (variant,) = select([f"k.py:{name}"], [], {}).choices[0].variants()
    return account_of(on_neon(variant.trace(), name, DEFAULT_CPU))


def marked(word):
    """The line of KERNELS that ends with this word, as it is quoted."""
    ((number, text),) = [each for each in enumerate(KERNELS.splitlines(), 1) if each[1].endswith(word)]
    return [(f"k.py:{number}", text.strip())]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("twice", []),
        ("product", []),
        ("pick", [("src is read lane by lane", "computed", "table"), ("divided", "steady", "reciprocal")]),
        ("curve", [("a table is read lane by lane", "tabled", "8-bit")]),
        ("quotient", [("on s32 goes lane by lane", "integers", "static")]),
        ("square", [("mul on s64", "wide", "32 bits")]),
        ("every", [("src is read lane by lane", "apart", "static")]),
        ("positive", [("dst is written lane by lane", "sometimes", "dsl.where")]),
        ("crowded", [("an estimated", "summed", "smaller steps")]),
    ],
)
def test_what_is_slow_is_found_at_its_line_alone(name, expected):
    spots = account(name).slow_spots
    assert len(spots) == len(expected), spots
    for spot, (problem, word, fix) in zip(spots, expected, strict=True):
        assert problem in spot.problem and spot.lines == marked(word) and fix in spot.fix


def test_the_choices_of_a_product():
    choices = {heading: " ".join(sentences) for heading, sentences in account("crowded").choices.items()}
    assert "16 elements along n" in choices["Vector"] and "10 positions of m" in choices["Tile"]
    assert "matrix product" in choices["Why"] and "What depends on b alone" in choices["Packed"]
    assert "a, 1 read, invariant" in choices["Accesses"] and "strided:" in choices["Layouts"]
    assert "40 for accumulators" in choices["Registers"]


def test_emit_explains_both_targets_and_writes_the_same_code(acl_gen):
    status, out, _ = acl_gen("emit", "k.py:pick", "-o", "out", "--explain")
    assert status == 0 and re.findall(r"^pick_f32 on (\w+)", out, re.M) == ["NEON", "OpenCL"]
    assert out.count(": ".join(marked("steady")[0])) == 2
    assert acl_gen("emit", "k.py:pick", "-o", "out", "--check").status == 0


def test_bench_counts_the_spills(acl_gen):
    status, out, _ = acl_gen(
        "bench", "k.py:crowded", "--input", "20x8", "--input", "8x16", "--explain", "--json"
    )
    (layer,) = json.loads(out)["layers"]
    (spot,) = layer["explanation"]["slow"]
    counted = f"counted {layer['vector_spills']:,} " if "vector_spills" in layer else "an estimated"
    assert status == 0 and counted in spot["problem"]


def test_the_page_has_the_account_as_text(acl_gen):
    assert acl_gen("report", "k.py:pick", "-o", "page.html", "--no-run").status == 0
    page = Path("page.html").read_text()
    assert "What was chosen for OpenCL" in page and marked("computed")[0][0] in page
    assert "<b>computed" not in page


@pytest.mark.parametrize("command", [["emit", "-o", "out"], ["check", "--quick", "--backend", "numpy"]])
def test_commands_warn_once_and_succeed(acl_gen, command):
    status, _, err = acl_gen(*command, "k.py:tint")
    assert status == 0 and len(re.findall(r"warning: \S*k.py:\d+: tint: the step 3 = 2 is not", err)) == 1


def test_a_dump_has_each_step_in_order_and_ends_with_the_emitted_code(acl_gen):
    assert acl_gen("emit", "k.py:twice", "-o", "out", "--dump", "steps").status == 0
    for routine, emitted in (("twice_f32_loops", "twice.c"), ("twice_f32_opencl", "twice_opencl.cl")):
        files = sorted(Path("steps", routine).iterdir())
        steps = [path.stem.partition("_")[2] for path in files]
        landmarks = ["trace", "structure", "schedule", "vectorise", "code"]
        assert [step for step in steps if step in landmarks] == landmarks
        assert "/ 0.5" in files[0].read_text() and "contiguous" in files[steps.index("structure")].read_text()
        assert files[-1].read_text().split("\n\n")[-1].strip() in Path("out", emitted).read_text()


def test_a_dump_replaces_only_an_earlier_one(acl_gen):
    command = ("emit", "k.py:twice", "-o", "out", "--target", "neon", "--dump", "steps")
    folder = Path("steps/twice_f32_loops")
    folder.mkdir(parents=True)
    (folder / "00_trace.txt").write_text("mine")
    status, _, err = acl_gen(*command)
    assert status == 2 and "is kept" in err and len([*folder.iterdir()]) == 1 and not Path("out").exists()
    (folder / "00_trace.txt").rename(folder / "00_notes.txt")
    (folder / "99_gone.txt").write_text("# acl-gen dump: twice_f32_loops after gone\n")
    assert acl_gen(*command).status == acl_gen(*command).status == 0
    assert (folder / "00_notes.txt").read_text() == "mine" and not (folder / "99_gone.txt").exists()


@pytest.mark.parametrize(("flags", "cause"), [(["k.py"], "no folder"), (["d", "--check"], "writes nothing")])
def test_dumps_that_are_refused(acl_gen, flags, cause):
    status, _, err = acl_gen("emit", "k.py:twice", "-o", "out", "--target", "neon", "--dump", *flags)
    assert status == 2 and cause in err
