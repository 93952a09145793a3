"""acl-gen report"""

from html.parser import HTMLParser
from pathlib import Path

import onnx
import pytest

from acl_gen.generator.neon.host import IS_ARM_HOST

from ..bench.conftest import qemu_loads_plugins

HOSTILE = '</pre><script src="x.js">&amp;'
KERNEL = f"""\
from acl_gen import dsl

@dsl.kernel(operands={{"src": dsl.Input("w"), "dst": dsl.Output("w")}})
def twice(src, dst):
    '''{HOSTILE}'''
    dst[...] = src[...] * 2

@twice.reference
def expected(src):
    return src * FACTOR
"""
MODEL = """
<ir_version: 10, opset_import: ["": 17]>
net (float[4, 6] x, float[6, 6] w) => (float[4, 6] y) {
    a = MatMul (x, w)  b = MatMul (a, w)  y = MatMul (b, w)
}
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.words = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def stands_alone(self):
        targets = {f"#{found['id']}" for _, found in self.elements if "id" in found}
        return all(
            tag != "script" and "src" not in found and ("href" not in found or found["href"] in targets)
            for tag, found in self.elements
        )


def test_a_kernel(acl_gen):
    Path("k.py").write_text(KERNEL.replace("FACTOR", "2"))
    assert acl_gen("report", "k.py", "-o", "k.html", "--backend", "numpy", "--input", "100").status == 0
    page = Page("k.html")
    assert page.stands_alone() and page.text.count(HOSTILE) == 2
    for words in (
        "def twice(src, dst):",
        "vst1q_f32",
        "__kernel void",
        "1 passed",
        "twice(f32[100])",
        "Share" if IS_ARM_HOST or qemu_loads_plugins() else "loads no plugins",
    ):
        assert words in page.words


def test_a_failure_is_on_the_page_and_in_the_status(acl_gen):
    Path("k.py").write_text(KERNEL.replace("FACTOR", "3"))
    assert acl_gen("report", "k.py", "-o", "k.html", "--backend", "numpy").status == 1
    assert "1 failed" in Page("k.html").words and "replay: acl-gen check k.py:twice" in Page("k.html").words


def test_a_model_where_there_is_no_tool(acl_gen, monkeypatch):
    model = onnx.parser.parse_model(MODEL)
    model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.node[1].input[0] = HOSTILE
    onnx.save(model, "<net>.onnx")
    monkeypatch.setenv("PATH", "")
    assert acl_gen("report", "<net>.onnx", "-o", "net.html", "--backend", "numpy").status == 0
    page = Page("net.html")
    assert page.stands_alone() and HOSTILE in page.text
    for words in ("<net>.onnx", "3 passed", "Multiply-adds432", "Bytes of arena192", "No cycles or times: "):
        assert words in page.words
    assert sum("tensor" in found.get("class", "") for _, found in page.elements) == 2


def test_without_running_nothing_is_called_checked(acl_gen):
    assert acl_gen("report", "softmax", "--type", "f32", "-o", "s.html", "--no-run").status == 0
    assert "not run" in Page("s.html").words and "passed" not in Page("s.html").words.split("}")[-1]


@pytest.mark.parametrize("arguments", [["k.py", "-o", "k.py"], ["missing.onnx", "-o", "m.html"]])
def test_bad_input_writes_nothing(acl_gen, arguments):
    Path("k.py").write_text(KERNEL)
    assert acl_gen("report", *arguments).status == 2
    assert [path.read_text() for path in Path().iterdir()] == [KERNEL]
