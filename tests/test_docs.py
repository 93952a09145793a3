"""Every snippet of the manual runs. A page's snippets run in order, in one folder and one Python namespace.

One that quotes a file of the repository must match it instead. One marked `text` is output, or needs more
than CI has; its acl-gen commands must parse, and its scripts must exist and know their flags.
One marked `console` has commands after a $, each with its output, where a line of ... stands for any lines.
One whose paragraph ends by naming a file to save is saved under that name.
"""

import functools
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import typer

from acl_gen.generator.cli import app
from acl_gen.generator.project.subjects import load_module

from .generator.lower.texts_of_steps import assert_fresh

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL, ROOT / "benchmarks/README.md"]
SNIPPET = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
SAVED_AS = re.compile(r"Save (?:this|the kernel)\s+as\s+`([\w.]+)`[^`]*:\n\n$")
MANIFEST = 'version = 1\n[[kernels]]\nfile = "examples/bias_swish.py"\ntypes = ["f32"]\n'
PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(app C)
file(WRITE main.c "int main(void) { return 0; }")
add_executable(app main.c)
"""


def squeezed(text):
    return " ".join(text.split())


@functools.cache
def quotable():
    folders = ("dsl", "generator", "templates", "generated", "examples/app")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    return [squeezed(path.read_text()) for path in files if path.is_file() and path.suffix != ".pyc"]


def shell(script, folder="."):
    ran = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"


def parse(command, *arguments):
    typer.main.get_command(app).commands[command].make_context(command, [*arguments])


class Reader:
    """Has a method for each language."""

    def __init__(self):
        self.names, self.count = {}, 0

    def saved(self, text, suffix):
        self.count += 1
        (path := Path(f"snippet_{self.count}{suffix}").resolve()).write_text(text)
        return path

    def python(self, text):
        path, self.kernel = self.saved(text, ".py"), text
        exec(compile(text, path, "exec"), self.names)
        for name in re.findall(r"^def (test_\w+)", text, re.M):
            getattr(load_module(path), name)()

    def sh(self, text):
        for line in text.replace("\\\n", " ").splitlines():
            match shlex.split(line, comments=True):
                case ["make", *targets]:  # CI itself runs them, and this test from one
                    shell(f"make --dry-run {shlex.join(targets)}", ROOT)
                case ["acl-gen", "tune", *arguments]:  # it takes minutes
                    parse("tune", *arguments)
                case ["acl-gen", *arguments]:  # in this process, which saves a second each
                    # `make check` runs the examples' other cases, and on the other backends.
                    quick = ["--quick", "--backend", "numpy"] * (arguments[0] == "check")
                    assert not app([*arguments, *quick], standalone_mode=False), line
                case ["python", script, *arguments] if script.endswith(".py"):
                    with mock.patch.object(sys, "argv", [script, *arguments]):
                        runpy.run_path(script, run_name="__main__")
                case _:
                    shell(line)

    def console(self, text):
        """Gives the snippet with what its commands print now."""
        fresh = ""
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            ran = subprocess.run(f"{command} 2>&1", shell=True, stdout=subprocess.PIPE, text=True)
            printed = "".join(f"{line.rstrip()}\n" for line in ran.stdout.strip("\n").splitlines())
            pattern = "(?:.*\n)*".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))
            fresh += f"$ {command}\n{shown if re.fullmatch(pattern, printed) else printed}"
        return fresh

    def text(self, text):
        for line in re.findall(r"^acl-gen (.*)", text, re.M):
            parse(*shlex.split(line, comments=True))
        for script, arguments in re.findall(r"python (\S+\.py)([^#\n]*)", text):
            source = (ROOT / script).read_text()
            assert all(f'"{flag}"' in source for flag in re.findall(r"--[\w-]+", arguments)), script

    def c(self, text):
        folders = " ".join(f"-I{path.parent}" for path in Path().glob("*/CMakeLists.txt"))
        build = f"aarch64-linux-gnu-gcc -std=c99 -Wall -Wextra -Werror {folders} {self.saved(text, '.c')}"
        if "int main(" in text:
            sources = " ".join(str(path) for path in Path().glob("*/*.c") if "_opencl" not in path.name)
            shell(f"{build} {sources} -static -o program && qemu-aarch64 program")
        else:
            shell(f"{build} -fsyntax-only -idirafter /usr/include")

    def toml(self, text):
        self.sh(f"acl-gen emit {self.saved(text, '.toml').name} -o from_manifest")

    def cmake(self, text):
        Path("CMakeLists.txt").write_text(PROJECT + text)
        shell("cmake -S . -B configured")

    def make(self, text):
        shell(f"make --always-make -f {self.saved(text, '.mk')}")

    def yaml(self, text):
        """Uses of the pre-commit hooks."""
        hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
        uses = re.findall(r"- id: (\S+)\s+args: \[(.*)\]", text)
        assert uses
        for name, arguments in uses:
            entry = re.search(rf"- id: {name}\n(?:  .*\n)*?  entry: (.*)", hooks)[1]
            self.sh(f"{entry} {arguments.replace(',', '')}")


def snippets(page):
    return SNIPPET.findall(page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_snippet_is_overlooked(page):
    assert "```" not in SNIPPET.sub("", page.read_text()), "start and end each fence in the first column"


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("examples").symlink_to(ROOT / "examples")
    Path("acl-gen.toml").write_text(MANIFEST)
    reader = Reader()
    if "net.onnx" in page.read_text():
        reader.sh("python examples/model/make_model.py net.onnx")

    def run(snippet):
        (language, text), saved = snippet.groups(), SAVED_AS.search(snippet.string, 0, snippet.start())
        if saved:
            Path(saved[1]).write_text(reader.kernel if language == "sh" else text)
        if language == "console":
            text = reader.console(text)
        elif language == "c" and saved:
            pass  # the page builds it
        elif not any(squeezed(text) in source for source in quotable()):
            assert hasattr(reader, language), f"mark this snippet with a language that runs, or text:\n{text}"
            getattr(reader, language)(text)
        return f"```{language}\n{text}```"

    assert_fresh(page, SNIPPET.sub(run, page.read_text()), request)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\((docs/.*?)\)", PAGES[0].read_text(), re.M))
    assert listed == {str(page.relative_to(ROOT)) for page in MANUAL}


def test_each_promise_names_tests_that_exist():
    named = re.findall(r"`(tests/[\w/]+\.py)(?:::(\w+))?`", (ROOT / "tests/README.md").read_text())
    assert named
    for file, name in named:
        assert f"def {name or 'test_'}" in (ROOT / file).read_text(), f"{file}::{name}"


def test_the_summary_of_speed_agrees_with_the_results():
    rows = re.findall(r"^\| \[.*?\]\(\.\./(.*?\.md)(.*)", (ROOT / "docs/speed.md").read_text(), re.M)
    assert rows
    for page, line in rows:
        for figure in re.findall(r"\d+\.\d\dx", line):
            assert figure in (ROOT / page).read_text(), line


def test_the_manual_names_every_flag():
    manual, group = "".join(page.read_text() for page in PAGES), typer.main.get_command(app)
    for command in (group, *group.commands.values()):
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert any(re.search(rf"[`\[ ]{flag}\b(?!-)", manual) for flag in option.opts), option.opts
