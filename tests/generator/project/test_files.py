"""The single files that commands write."""

import multiprocessing
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.generator.project.files import write_file
from acl_gen.generator.project.tuning import Choices, Entry, Tuning

from ..models.files import Onnx

FORK = multiprocessing.get_context("fork")
CHECK = ["check", "neg", "--type", "f32", "--backend", "numpy", "--case", "plain,width=1", "-j", "1"]
RUN = ["run", "m.onnx", "--backend", "numpy", "-o"]


@pytest.fixture
def acl_gen(acl_gen):
    model = Onnx()
    model.add("Relu", model.input((4,)))
    model.save(Path("m.onnx"))
    return acl_gen


@pytest.mark.parametrize(
    "command",
    [
        [*CHECK, "--json", "file.json"],
        [*CHECK, "--junit", "file.xml"],
        [*RUN, "file.npy"],
        [*RUN, "file.npz"],
        ["bench", "m.onnx", "--executable", "file"],
        ["compile", "m.onnx", "-o", "out", "--depfile", "file.d"],
        ["report", "m.onnx", "--no-run", "-o", "file.html"],
    ],
    ids=lambda command: command[-1],
)
def test_a_command_replaces_only_its_own_file(acl_gen, command):
    path = Path(command[-1])
    path.write_text("mine")
    outcome = acl_gen(*command)
    assert outcome.status == 2 and "was not written by" in outcome.err
    assert path.read_text() == "mine" and sorted(os.listdir()) == [path.name, "m.onnx"]
    path.write_text("")
    assert [acl_gen(*command).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(("save", "name"), [(np.save, "x.npy"), (np.savez, "x.npz")])
def test_run_keeps_the_users_arrays(acl_gen, save, name):
    save(name, np.ones(4, np.float32))
    assert "was not written by" in acl_gen(*RUN, name, name).err


def test_a_link_and_a_pipe_stay_what_they_are(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", "text")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "text"
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(tmp_path / "pipe", "text")
        assert reader.read() == "text"


def _overfill(path, is_killed):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    with pytest.raises(dsl.Error, match="File too large"):
        write_file(path, bytes(2000))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_that_stops_halfway_leaves_the_old_file(tmp_path, is_killed):
    write_file(tmp_path / "file", "old")
    process = FORK.Process(target=_overfill, args=(tmp_path / "file", is_killed))
    process.start()
    process.join()
    assert process.exitcode == (-signal.SIGXFSZ if is_killed else 0)
    assert (tmp_path / "file").read_text() == "old" and len(os.listdir(tmp_path)) == 1 + is_killed
    write_file(tmp_path / "file", "new")
    assert os.listdir(tmp_path) == ["file"]


def _add_entry(path, number):
    entry = Entry(kernel=f"{number:032}", target="neon", machine="any", choices=Choices())
    Tuning.change(path, lambda saved: saved.updated(entry.key, entry))


def test_runs_that_tune_at_once_keep_each_others_entries(tmp_path):
    with FORK.Pool(4) as pool:
        pool.starmap(_add_entry, [(tmp_path / "t.json", number) for number in range(40)], chunksize=1)
    assert len(Tuning.read(tmp_path / "t.json").entries) == 40


@pytest.mark.parametrize(
    "text",
    [
        "out/.acl-gen.json: m.onnx\n\tacl-gen compile m.onnx -o out\n",
        "{folder}/out/.acl-gen.json:\n\tacl-gen compile m.onnx -o out\n\n",
        "{ours}all: app\n",
        "{ours}# Mine.\n",
    ],
)
def test_a_makefile_that_starts_like_a_depfile_is_kept(acl_gen, text):
    command = ["compile", "m.onnx", "-o", "out", "--depfile", "Makefile"]
    acl_gen(*command)
    mine = text.format(folder=Path.cwd(), ours=Path("Makefile").read_text())
    Path("Makefile").write_text(mine)
    assert acl_gen(*command).status == 2
    assert Path("Makefile").read_text() == mine


@pytest.mark.parametrize("name", ["out", "out/model_m.c", "out/CMakeLists.txt", "out/.acl-gen.json"])
def test_a_depfile_cannot_be_a_part_of_the_output(acl_gen, name):
    assert acl_gen("compile", "m.onnx", "-o", "out", "--depfile", name).status == 2
    assert os.listdir() == ["m.onnx"]


def test_a_page_about_acl_gen_is_no_report(acl_gen):
    Path("notes.html").write_text("<!doctype html><title>Notes · acl-gen</title>")
    assert "was not written by" in acl_gen("report", "m.onnx", "--no-run", "-o", "notes.html").err
