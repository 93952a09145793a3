import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import build, evaluate
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Store, Trace
from acl_gen.generator.lower.fit.corners import span_at_corners
from acl_gen.generator.lower.fit.division import by_reciprocals

BYTES = dict(zip("xya", np.meshgrid([0, 1, 128, 254, 255], range(256), range(256)), strict=True))


def expression(text, dtype=dsl.s32):
    """Of the bytes x, y and a, in prefix form."""
    words = iter(text.split())

    def read():
        word = next(words)
        if word in BYTES:
            return build.cast(Node("scalar", dsl.u8, attr=word), dtype)
        return build.const(int(word), dtype) if word.isdigit() else build.make(word, read(), read())

    return read()


def values(node):
    return evaluate.evaluate(node, {name: each.astype(np.uint8) for name, each in BYTES.items()})


BLENDS = [
    "add add mul x a mul y sub 255 a 127",
    "add mul y 255 mul sub x y a",
    "sub 9 add mul x a mul y sub 255 a",
]


@pytest.mark.parametrize("text", BLENDS)
def test_a_blend_has_its_true_range(text):
    node = expression(text)
    assert span_at_corners(node) == (values(node).min(), values(node).max()) != span(node)


@pytest.mark.parametrize(
    ("text", "dtype"), [("mul a sub 255 a", dsl.s32), (BLENDS[0], dsl.s16), ("sub x y", dsl.u16)]
)
def test_a_square_or_a_result_that_wraps_keeps_the_wide_range(text, dtype):
    node = expression(text, dtype)
    assert span_at_corners(node) == span(node)


@pytest.mark.parametrize("text", BLENDS)
def test_a_blend_is_divided_exactly_in_32_bits(text):
    quotient = expression(f"div {text} 255")
    (root, _) = by_reciprocals(Trace("", {}, (), (Store("dst", (), quotient),))).roots
    assert np.array_equal(values(root), values(quotient))
    assert {node.dtype.bits for node in walk([root]) if node.op == "shr"} == {32}
