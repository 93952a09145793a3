"""The files in version_1 are as users have them, so they never change."""

import re
import shutil
from pathlib import Path

import pytest

from acl_gen import dsl
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.opencl import Device
from acl_gen.generator.project.cmake import Library
from acl_gen.generator.project.folder import write_folder
from acl_gen.generator.project.record import RECORD
from acl_gen.generator.project.specs import select
from acl_gen.generator.project.tuning import Tuner, Tuning

SAMPLES = Path(__file__).with_name("version_1")
READERS = {
    "manifest.toml": lambda path: select([str(path)]),
    "tuning.json": Tuning.read,
    "record.json": lambda path: write_folder(
        path.rename(path.with_name(RECORD)).parent, Library("k", {}), "emit"
    ),
}


def test_a_manifest_of_version_1():
    selection = select([str(SAMPLES / "manifest.toml")])
    assert (selection.name, selection.targets, selection.cpu.name) == (
        "sample",
        ["neon", "opencl"],
        "cortex-a55",
    )
    assert sorted(map(str, selection.choices)) == [
        "activation f16 function=leaky_relu a=0.5",
        "activation f16 function=logistic",
        "activation f32 function=leaky_relu a=0.5",
        "activation f32 function=logistic",
        "bias_swish f32 beta=1.5",
    ]


def test_a_tuning_file_of_version_1(tmp_path):
    path = Path(shutil.copy(SAMPLES / "tuning.json", tmp_path))
    tuner = Tuner.of(path, ["neon", "opencl"], find_cpu("cortex-a55"))
    assert [str(entry.choices) for entry in tuner.tuning.entries] == [
        "c=8 scalar",
        "c=2 groups of 32 partial",
    ]
    assert tuner.device == Device(compute_units=4)
    Tuning.change(path, lambda saved: saved)
    assert path.read_text() == (SAMPLES / "tuning.json").read_text()


def test_a_record_of_version_1(tmp_path):
    shutil.copy(SAMPLES / "record.json", tmp_path / RECORD)
    for name in ("net", "old"):
        (tmp_path / f"{name}.c").write_text(f"{name}\n")
    changes = write_folder(tmp_path, Library("new", {"new.c": ""}), "emit")
    assert (changes.removed, changes.edited) == (["old.c"], {})
    assert re.findall(r"add_library\((\w+)", (tmp_path / "CMakeLists.txt").read_text()) == ["net", "new"]


@pytest.mark.parametrize("name", READERS)
def test_a_newer_version_is_refused_whatever_else_it_holds(name, tmp_path):
    text = re.sub(r"(version\W+)1", r"\g<1>2", (SAMPLES / name).read_text())
    (tmp_path / name).write_text(re.sub("targets|entries|owners", "novelty", text))
    with pytest.raises(dsl.Error, match=r"has version 2, .* upgrade acl-gen"):
        READERS[name](tmp_path / name)


@pytest.mark.parametrize(("name", "mib"), [("manifest.toml", 1), ("tuning.json", 64), ("record.json", 64)])
def test_a_file_past_its_limit(name, mib, tmp_path):
    with (tmp_path / name).open("wb") as file:
        file.truncate((mib << 20) + 1)
    with pytest.raises(dsl.Error, match=f"the limit is {mib} MiB"):
        READERS[name](tmp_path / name)


def test_a_tuning_file_as_people_save_it(tmp_path):
    text, path = (SAMPLES / "tuning.json").read_text(), tmp_path / "réglages 1.JSON"
    shouted = re.sub("neon|scalar|entries|steps", lambda word: word[0].upper(), text)
    path.write_text(shouted, "utf-8-sig", newline="\r\n")
    assert Tuning.read(path) == Tuning.read(SAMPLES / "tuning.json")
    path.write_text(text.replace("leftover", "leftovers"))
    with pytest.raises(
        dsl.Error, match="entries #1, choices: unknown key 'leftovers'; did you mean leftover"
    ):
        Tuning.read(path)
