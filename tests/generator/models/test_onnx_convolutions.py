"""Groups and strides are loops: they give ONNX Runtime's values, from code that does not grow with them."""

import pytest

from acl_gen import generator
from acl_gen.generator.models.output import Settings, library_of

from .files import Onnx, assert_agree, floats, reference, together

# The operator, the shapes of the input and of the weights, and the attributes.
CASES = [
    ("Conv", (1, 6, 3, 4, 5), (6, 1, 3, 3, 3), {"group": 6, "pads": [1] * 6}),
    ("Conv", (2, 4, 3, 4, 5), (6, 2, 2, 1, 3), {"group": 2, "strides": [1, 2, 2]}),
    ("ConvTranspose", (1, 3, 3, 2), (3, 5, 11, 7), {"strides": [8, 5], "pads": [2, 1, 3, 0]}),
    ("ConvTranspose", (2, 4, 2, 3), (4, 3, 3, 4), {"strides": [6, 9], "dilations": [4, 2], "group": 2}),
    ("ConvTranspose", (1, 5, 2, 3, 2), (5, 1, 3, 2, 4), {"strides": [2, 3, 2], "group": 5}),
    ("Conv", (1, 3, 3, 4, 5), (6, 1, 2, 2, 2), {"group": 3, "dilations": [2, 1, 2]}),
    ("ConvTranspose", (1, 2, 4), (2, 2, 50), {"strides": [40], "output_padding": [7]}),
    ("ConvTranspose", (1, 2, 2, 2), (2, 2, 3, 3), {"strides": [100, 33]}),
    (
        "ConvTranspose",
        (1, 3, 3, 3),
        (3, 2, 16, 16),
        {"strides": [8, 8], "group": 3, "auto_pad": "SAME_LOWER"},
    ),
    ("ConvTranspose", (1, 4, 2, 3, 2), (4, 3, 3, 3, 3), {"strides": [2, 1, 2], "pads": [1] * 6, "group": 2}),
]
COMPILED = 5  # the first cases, which between them launch every kernel


def saved(path, kind, shape, weights, attributes):
    file = Onnx()
    outputs = weights[0] if kind == "Conv" else weights[1] * attributes.get("group", 1)
    file.add(kind, file.input(shape), floats(*weights), floats(outputs), **attributes)
    return file.save(path)


def test_values(backend, tmp_path):
    cases = CASES if backend.name == "numpy" else CASES[:COMPILED]
    paths = [saved(tmp_path / f"{at}.onnx", *case) for at, case in enumerate(cases)]
    inputs = [floats(*shape) for _, shape, _, _ in cases]
    found = backend.run(together([generator.load_model(path) for path in paths]), *inputs)
    assert_agree(found, [reference(path, [x])[0] for path, x in zip(paths, inputs, strict=True)])


@pytest.mark.parametrize(
    "case",
    [
        ("Conv", (1, 432, 4, 7, 7), (432, 1, 3, 3, 3), {"group": 432, "pads": [1] * 6}),
        ("ConvTranspose", (1, 2, 4, 4), (2, 2, 64, 64), {"strides": [32, 32]}),
    ],
)
def test_the_code_is_small(case, tmp_path):
    path = saved(tmp_path / "net.onnx", *case)
    model = generator.load_model(path)
    assert len(model.program.layers) <= 4
    assert len(library_of(model.program, Settings("net")).files["net.c"]) < 100_000


def test_an_infinite_input_reaches_only_its_own_outputs(tmp_path):
    path = saved(tmp_path / "net.onnx", "ConvTranspose", (1, 2, 3, 3), (2, 4, 7, 7), {"strides": [5, 5]})
    x = floats(1, 2, 3, 3)
    x[0, 0, 1, 1] = float("inf")
    assert_agree(generator.backend("numpy").run(generator.load_model(path), x), reference(path, [x]))
