"""Models and kernels in one folder: after any command, its CMakeLists.txt names only files that are there."""

import os
import re
from pathlib import Path

import pytest

from ..models.files import Onnx

EMIT = ["emit", "neg", "--type", "f32", "-o", "out"]
RECORD = Path("out/.acl-gen.json")


@pytest.fixture
def compiled(acl_gen):
    def run(file_name, *options):
        file = Onnx()
        file.add("Relu", file.input((4,)))
        file.save(Path("saved.onnx")).rename(file_name)
        return acl_gen("compile", file_name, "-o", "out", *options)

    return run


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def targets():
    text = Path("out/CMakeLists.txt").read_text()
    assert set(re.findall(r"^ +(\w+\.[ch])$", text, re.M)) <= contents().keys()
    return re.findall(r"add_library\((\w+)", text)


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ("模型.onnx", "検出.onnx", "model"),
        ("net-a.onnx", "Net A.onnx", "net_a"),
        ("n" * 48 + "1.onnx", "n" * 48 + "2.onnx", "n" * 48),
        (os.fsdecode(b"\xe9.onnx"), os.fsdecode(b"\xe8.onnx"), "model"),
    ],
    ids=["script", "punctuation", "length", "encoding"],
)
def test_two_files_that_give_one_name(compiled, first, second, name):
    assert [compiled(first).status, compiled(first).status] == [0, 0]
    before, refused = contents(), compiled(second)
    assert refused.status == 2 and f"--name {name}" in refused.err and contents() == before
    assert compiled(second, "--name", name).status == 0 and contents() != before


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize("name", ["kernels", "Kernels", "kernels_opencl", "neg", "NET", "net_weights"])
def test_a_name_that_is_taken_is_refused(acl_gen, compiled, name, has_record):
    acl_gen(*EMIT)
    compiled("net.onnx")
    if not has_record:
        RECORD.unlink()
    before, refused = contents(), compiled("other.onnx", "--name", name)
    assert refused.status == 2 and "belongs to" in refused.err and "acl-gen remove" in refused.err
    assert contents() == before


def test_kernels_cannot_take_a_models_target(acl_gen, compiled):
    compiled("kernels.onnx")
    assert "the CMake target kernels" in acl_gen(*EMIT).err


def test_a_model_whose_files_were_deleted_is_forgotten(compiled):
    compiled("old.onnx")
    for path in Path("out").glob("old*"):
        path.unlink()
    assert "the files of old are gone" in compiled("new.onnx").err
    assert targets() == ["new"] and "old" not in RECORD.read_text()


@pytest.mark.parametrize("lost", ["neg.c", "neg.h", "acl_gen.c"])
def test_a_library_that_lacks_a_file_is_left_out_until_it_is_whole(acl_gen, compiled, lost):
    acl_gen(*EMIT)
    Path("out", lost).unlink()
    assert f"{lost} is missing" in compiled("net.onnx").err
    assert targets() == ["net"]
    assert not acl_gen(*EMIT).err
    assert targets() == ["net", "kernels", "kernels_opencl"]


def test_a_lost_record_loses_no_library(acl_gen, compiled):
    acl_gen(*EMIT)
    compiled("a.onnx")
    RECORD.unlink()
    assert not compiled("b.onnx").err
    assert targets() == ["a", "b", "kernels", "kernels_opencl"]


def test_remove_leaves_what_the_others_would_have_written(acl_gen, compiled):
    compiled("net.onnx")
    alone = contents()
    acl_gen(*EMIT)
    compiled("other.onnx", "--target", "opencl")
    assert acl_gen("remove", "kernels", "other", "-o", "out").status == 0
    assert contents() == alone


def test_remove_keeps_what_users_wrote(acl_gen, compiled):
    compiled("net.onnx")
    edited = Path("out/net.c").read_bytes() + b"/* mine */"
    Path("out/net.c").write_bytes(edited)
    Path("out/main.c").write_text("mine")
    before, refused = contents(), acl_gen("remove", "net", "nett", "-o", "out")
    assert refused.status == 2 and "it has net" in refused.err and contents() == before
    assert acl_gen("remove", "net", "-o", "out").status == 0
    assert contents() == {"net.c.edited": edited, "main.c": b"mine"}
    assert "is no folder" in acl_gen("remove", "net", "-o", "absent").err
