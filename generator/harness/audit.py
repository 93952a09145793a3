"""Reads emitted C with pycparser, and reports where it breaks the promises made about it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pycparser  # type: ignore[import-untyped,unused-ignore]
from pycparser import c_ast, c_generator

from ..c.scalar import LIBM
from ..neon.cpus import Cpu, find_cpus

_ALLOWED_CALLS = re.compile(r"memcpy|memset|U?INT64_C|cl[A-Z]\w+|acl_gen_(cpu_features|has)")
# An OpenCL launcher runs on any host, so it takes the exactly defined operations from <math.h>.
_LAUNCHER_CALLS = {f"{function}{suffix}" for function in LIBM.values() for suffix in ("", "f")}
_HEAP = re.compile(r"(m|c|re|aligned_)alloc|alloca|free|posix_memalign")
_INTRINSIC = re.compile(r"v[a-z]\w*_(bf|[usfp])(8|16|32|64)(_x\d)?")
_F16_STORAGE = r"v(reinterpret|ld\d|st\d|dup|mov|[gs]et|combine|create|cvt(_high)?_f(16_f32|32_f16))"
_FEATURES = {
    "an extension that acl-gen does not target": re.compile(
        r"v(qrdml[as]h|cadd|cmla|rnd32|rnd64|eor3|bcax|fml[as]l|bf|aes|sha|sm[34]).*|.*_bf16.*"
    ),
    "dotprod": re.compile(r"vdot.*"),
    "bf16": re.compile(r"vbf.*|vreinterpretq_bf16.*"),
    "i8mm": re.compile(r"v(mmla|usmmla|usdot|sudot).*"),
    "fp16": re.compile(rf"(?!{_F16_STORAGE}).*_f16.*"),
}
_FOREIGN_TYPES = re.compile(r"\b(?:\w+_t|bool|cl_[a-z_]+\d*)\b")
_STAND_INS = (
    "acl_gen_simde.h",
    "acl_gen_armv7.h",
    "acl_gen_cpu.h",
    "acl_gen_sme.h",
)  # for what differs between machines


def audit(files: Mapping[str, str | bytes], cpu: Cpu | str | None = None) -> list[str]:
    """What is wrong with a library's .c and .h files: a header that does not match the sources, a mutable
    global, a call to the heap or to any library but memcpy and memset, or an intrinsic that `cpu` lacks."""
    texts = {name: text for name, text in files.items() if isinstance(text, str) and name not in _STAND_INS}
    chosen = find_cpus(cpu)
    features = tuple(feature for each in (chosen, *chosen.better) for feature in each.features)
    problems: list[str] = []
    declared: dict[str, Any] = {}
    defined: dict[str, Any] = {}
    for name in (name for name in texts if name.endswith(".c")):
        macros: set[str] = set()
        try:
            tree = pycparser.CParser().parse(_parsable(name, texts, macros))
        except pycparser.c_parser.ParseError as error:
            problems.append(f"{name} is not C99: {error}")
            continue
        private = {
            node.name for node in tree.ext if isinstance(node, c_ast.Decl) and "static" in node.storage
        }
        for node in tree.ext:
            decl = node.decl if isinstance(node, c_ast.FuncDef) else node
            if (
                isinstance(decl, c_ast.Decl)
                and _is_function(decl)
                and "static" not in decl.storage
                and decl.name not in private
            ):
                in_header = decl.coord.file.endswith(".h")
                (defined if decl is not node else declared if in_header else {})[decl.name] = decl
        allowed = macros | _LAUNCHER_CALLS if name.endswith("_opencl.c") else macros
        problems += [*_mutable_globals(tree), *_bad_calls(tree, allowed, features)]
    for name, decl in (declared | defined).items():
        if name not in defined:
            problems.append(f"{_place(decl)}: {name} is declared, but no source defines it")
        elif name not in declared:
            problems.append(f"{_place(decl)}: {name} is public, but no header declares it")
        elif _signature(declared[name]) != _signature(decl):
            problems.append(f"{_place(decl)}: {name} does not match {_place(declared[name])}")
    return [*dict.fromkeys(problems)]


def _parsable(name: str, texts: Mapping[str, str], macros: set[str]) -> str:
    """The source with its own headers in place. Both sides of each #if stay, but SME code is no C99."""
    seen = {name}

    def blank(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == '"' else "\n" * match[0].count("\n") or " "

    def expanded(name: str) -> str:
        text = re.sub(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*', blank, texts[name], flags=re.DOTALL)
        text = re.sub(
            r"#(ifdef __cplusplus|if defined\(__ARM_FEATURE_SME\)).*?#endif|__asm__\([^;]*\)",
            blank,
            text,
            flags=re.DOTALL,
        )
        text = re.sub(r"__attribute__\(\((aligned\(\d+\)|always_inline)\)\)", "", text)
        macros.update(re.findall(r"#define (\w+)\(", text))

        def directive(match: re.Match[str]) -> str:
            header = re.match(r'#include "(.*)"', match[0])
            if not header or header[1] in seen or header[1] not in texts:
                return blank(match)
            seen.add(header[1])
            return expanded(header[1]) + f'\n#line {text.count(chr(10), 0, match.end()) + 2} "{name}"'

        return f'#line 1 "{name}"\n' + re.sub(r"^#(?:.*\\\n)*.*", directive, text, flags=re.MULTILINE)

    text = expanded(name)
    return "".join(f"typedef int {word};\n" for word in sorted(set(_FOREIGN_TYPES.findall(text)))) + text


def _walk(root: Any) -> Iterator[Any]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack.extend(node)


def _place(node: Any) -> str:
    return f"{node.coord.file}:{node.coord.line}"


def _is_function(decl: Any) -> bool:
    return isinstance(decl.type, c_ast.FuncDecl)


def _signature(decl: Any) -> list[str]:
    parameters = decl.type.args.params if decl.type.args else []
    texts = [(c_generator.CGenerator().visit(parameter), parameter.name) for parameter in parameters]
    result = c_generator.CGenerator().visit(decl).partition("(")[0]
    return [result, *(re.sub(rf" ?\b{name}\b", "", text) for text, name in texts)]


def _mutable_globals(tree: Any) -> Iterator[str]:
    top = set(map(id, tree.ext))
    for node in _walk(tree):
        if isinstance(node, c_ast.Decl) and node.name and (id(node) in top or "static" in node.storage):
            element = node.type
            while isinstance(element, c_ast.ArrayDecl):
                element = element.type
            if not _is_function(node) and "const" not in element.quals:
                yield f"{_place(node)}: {node.name} is a mutable global"


def _bad_calls(tree: Any, allowed: set[str], features: tuple[str, ...]) -> Iterator[str]:
    nodes = list(_walk(tree))
    own = allowed | {node.decl.name for node in nodes if isinstance(node, c_ast.FuncDef)}
    declared = (node for node in nodes if isinstance(node, c_ast.Decl) and node.name)
    own |= {node.name for node in declared if not _is_function(node) or node.coord.file.endswith(".h")}
    for node in nodes:
        if not isinstance(node, c_ast.FuncCall) or not isinstance(node.name, c_ast.ID):
            continue
        name = node.name.name
        if _HEAP.fullmatch(name):
            yield f"{_place(node)}: {name} uses the heap"
        elif name in own or _ALLOWED_CALLS.fullmatch(name):
            continue
        elif not _INTRINSIC.fullmatch(name):
            yield f"{_place(node)}: {name} needs a library, such as libm"
        elif (needed := next((f for f, rx in _FEATURES.items() if rx.fullmatch(name)), None)) not in (
            None,
            *features,
        ):
            yield f"{_place(node)}: {name} needs {needed}, which the chosen CPU lacks"
