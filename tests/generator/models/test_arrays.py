"""Which array of which file goes to which input."""

import io
from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.generator.models.arrays import file_content, read_inputs
from acl_gen.generator.program.layers import Port

from .files import Onnx


def ports(names):
    return [Port(name, None, None) for name in names]


def read(folder, names, *files):
    """A dictionary stands for a .npz file, and a number for a .npy file."""
    paths = []
    for at, content in enumerate(files):
        if isinstance(content, dict):
            paths.append(folder / f"{at}.npz")
            np.savez(paths[-1], **content)
        else:
            paths.append(folder / f"{at}.npy")
            np.save(paths[-1], content)
    return [int(array) for array in read_inputs(paths, ports(names))]


def test_run_takes_numbered_arrays_by_their_numbers(acl_gen):
    file = Onnx()
    file.add("Sub", file.input((1,)), file.input((1,)))
    np.savez("in.npz", arr_1=np.float32([1]), arr_0=np.float32([5]))
    assert "[4.]" in acl_gen("run", file.save(Path("m.onnx")), "in.npz", "--backend", "numpy").out


@pytest.mark.parametrize(
    ("names", "files"),
    [
        ("abcdefghijkl", [{f"arr_{n}": n for n in sorted(range(12), key=str)}]),
        ("abc", [{"arr_1": 2, "b": 1, "arr_0": 0}]),
        ("ab", [{"arr_1": 1}, {"arr_0": 0}]),
        ("abcd", [{"arr_1": 1, "arr_0": 0}, 2, {"arr_0": 3}]),
        (["arr_1", "arr_0"], [{"arr_0": 1, "arr_1": 0}]),
        (["", ""], [0, 1]),
        ("a", [{"anything": 0}]),
    ],
)
def test_each_array_reaches_its_input(tmp_path, names, files):
    assert read(tmp_path, names, *files) == list(range(len(names)))


@pytest.mark.parametrize(
    ("names", "files", "message"),
    [
        ("ab", [{"a": 0, "b": 1}, {"a": 2}], "given already"),
        ("aa", [{"a": 0}], "several inputs"),
        ("ab", [{"arr_y": 1, "arr_x": 0}], "inputs are a, b"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, names, files, message):
    with pytest.raises(dsl.ArgumentError, match=message):
        read(tmp_path, names, *files)


def test_a_repeated_output_takes_no_others_name():
    content = file_content(Path("out.npz"), ports(["y", "y", "y_1"]), [*np.arange(3)])
    assert dict(np.load(io.BytesIO(content))) == {"y": 0, "y_1_1": 1, "y_1": 2}
