"""The manual lists what the importers know."""

import re

from acl_gen.generator.models.importers import onnx, tflite

from .files import EXAMPLES


def test_the_lists_of_operators_are_current():
    manual = (EXAMPLES.parent / "docs/models.md").read_text()
    listed = [
        row.split(", ") for row in re.findall(r"^\| (?:TFLite and|ONNX,) .*? \| (.*) \|$", manual, re.M)
    ]
    assert listed == [*map(sorted, (tflite.CONVERTERS, onnx.CONVERTERS, onnx.EXTENSIONS))]
