"""Instructions and modelled cycles of the peers. Each figure is measured once."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import neon_packages
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from neon_figures import CPU, FOLDER, SAMPLE, Figure, figure_path, remembered
from neon_layers import Layer

from acl_gen.dsl import Error
from acl_gen.generator.bench import recording, replay
from acl_gen.generator.bench.cores import core_for
from acl_gen.generator.c.contract_support import template_text
from acl_gen.generator.neon.cpus import Cpu
from acl_gen.generator.runtime.cache import digest
from acl_gen.generator.runtime.toolchain import architecture_of

_DRIVERS = Path(__file__).with_name("neon_drivers")
LIBRARIES = {  # the driver, the library and its Debian package
    "Compute Library": ("compute_library.cpp", "libarm_compute.so", "libarm-compute-dev"),
    "XNNPACK": ("xnnpack.cpp", "libXNNPACK.so", "libxnnpack-dev"),
}
PEERS = (*LIBRARIES, "LiteRT")


def root_for(cpu: Cpu) -> Path:
    return FOLDER / f"{architecture_of(cpu).debian}-{digest(Path(neon_packages.__file__).read_text())[:8]}"


def prepare(cpu: Cpu = CPU) -> dict[str, str]:
    """Fetch and build what is missing. Gives each peer's version. Armv7 has only the libraries."""
    root = root_for(cpu)
    if not root.exists():
        neon_packages.unpack(root, architecture_of(cpu))
    for peer in LIBRARIES if cpu.is_32_bit else PEERS:
        if not _driver(peer, cpu).exists():
            _build(peer, cpu)
    lines = (line.split() for line in (root / "VERSIONS").read_text().splitlines())
    debian = {name.partition(":")[0]: version for name, version in lines}
    wheels = {} if cpu.is_32_bit else {"LiteRT": neon_packages.LITERT, "OpenCV": neon_packages.OPENCV}
    return {peer: debian[package] for peer, (*_, package) in LIBRARIES.items()} | wheels


def _driver(peer: str, cpu: Cpu = CPU) -> Path:
    """LiteRT's is a library with just the marks, which OpenCV's script uses too."""
    sources = [LIBRARIES[peer][0], "layer.h"] if peer in LIBRARIES else ["litert.py"]
    texts = ((_DRIVERS / name).read_text() for name in sources)
    return root_for(cpu) / digest(template_text("bench/marks.h"), *texts)


def _build(peer: str, cpu: Cpu) -> None:
    root, triple = root_for(cpu), architecture_of(cpu).triple
    marks, built = root / "marks.h", root / "built"
    marks.write_text(template_text("bench/marks.h"))
    arguments: list[object] = ["-shared", "-x", "c", marks]
    if peer in LIBRARIES:
        source, library, _ = LIBRARIES[peer]
        folders = [root, root / "usr/include", root / "usr/include" / triple]
        arguments = ["-O2", "-std=c++17", *(f"-I{folder}" for folder in folders), _DRIVERS / source]
        arguments += [root / "usr/lib" / triple / library, "-Wl,--allow-shlib-undefined"]
    neon_packages.output(f"{triple}-g++", *arguments, "-o", built)
    built.rename(_driver(peer, cpu))


def _figure(recorded: recording.Recording, section: int) -> Figure:
    alone = replace(recorded, sections=[recorded.sections[section]])
    return Figure(
        *alone.instructions, *replay.cycles(alone, replay.disassemble(alone), core_for(CPU), SAMPLE)
    )


def of_library(peer: str, layer: Layer, cpu: Cpu = CPU) -> Figure | None:
    """None where the library or its driver has no such operator. Armv7 has no cycles."""
    if layer.kind == "tanh" or (peer == "XNNPACK" and layer.kind in ("range", "conv3d")):
        return None
    return remembered(lambda: _run_driver(peer, layer, cpu), _driver(peer, cpu), repr(layer))


def _run_driver(peer: str, layer: Layer, cpu: Cpu) -> Figure:
    words: list[object] = [layer.kind, layer.size, layer.stride, len(layer.operands)]
    for data, scales, zero_point, _ in layer.operands:
        words += [data.dtype, data.ndim, *data.shape, len(scales), *scales, zero_point, data.nbytes]
    with tempfile.TemporaryDirectory() as name:
        Path(name, "layer.txt").write_text(" ".join(map(str, words)))
        Path(name, "operands.bin").write_bytes(b"".join(operand.data.tobytes() for operand in layer.operands))
        recorded = recording.record(["-L", root_for(cpu), _driver(peer, cpu), name], cpu)
        found = np.fromfile(Path(name, "result.bin"), layer.dtype).astype(float)
    expected = _reference(layer).ravel().astype(float)
    error = np.abs(found - expected).max()
    allowed = 1 if layer.dtype == "int8" else 1e-4 * np.abs(expected).max()
    if not error <= allowed:
        raise Error(f"{peer} is off by {error:g} on {layer}, so its driver does not do the same work")
    return Figure(recorded.instructions[0], 0) if cpu.is_32_bit else _figure(recorded, 0)


def _reference(layer: Layer) -> np.ndarray:
    if layer.kind == "range":
        return np.arange(layer.shape[0])
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=layer.tflite(), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], layer.operands[port["index"]].data)
    interpreter.invoke()
    return interpreter.get_tensor(len(layer.operands) - 1)


def of_litert(models: Mapping[str, Path]) -> dict[str, Figure]:
    keys = {str(path): (_driver("LiteRT"), path.read_bytes()) for path in models.values()}
    figures = _of_script("litert.py", keys)
    return {name: figures[str(path)] for name, path in models.items()}


def of_opencv(cases: Sequence[str]) -> dict[str, Figure]:
    script = (_DRIVERS / "opencv.py").read_text()
    return _of_script("opencv.py", {name: (_driver("LiteRT"), script, name) for name in cases})


def _of_script(script: str, keys: Mapping[str, tuple[object, ...]]) -> dict[str, Figure]:
    """`keys` identify the figure of each argument. One process takes all, as Python starts slowly in qemu."""
    missing = [argument for argument, key in keys.items() if not figure_path(*key).exists()]
    if missing:
        root = root_for(CPU)
        python = [root / "usr/bin" / neon_packages.PYTHON, "-P", _DRIVERS / script, _driver("LiteRT")]
        settings = {"PYTHONHOME": f"{root}/usr", "PYTHONPATH": f"{root}/site", "OPENBLAS_NUM_THREADS": "1"}
        recorded = recording.record(["-L", root, *python, *missing], CPU, os.environ | settings)
        empty_call = _figure(recorded, 0)

    def measure(argument: str) -> Figure:
        whole = _figure(recorded, 1 + missing.index(argument))
        return Figure(whole.instructions - empty_call.instructions, whole.cycles - empty_call.cycles)

    return {name: remembered(lambda name=name: measure(name), *key) for name, key in keys.items()}
