"""Times acl-gen's OpenCL kernels and PyTorch on one GPU, in one run, and checks every output.

    python benchmarks/gpu.py [CASE...] [--json FILE] [--chart FILE.svg]

A CASE is a name, a group or a pattern. Times are medians by the device's own clock, after a warm-up. The peer
is the faster of PyTorch eager and torch.compile, with TF32 off. The floor is the bytes that must move, at the
speed of a copy. Several processes compile, and then take turns to measure.
"""

from __future__ import annotations

import argparse
import fnmatch
import functools
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import gpu_cases
import gpu_everyday
import gpu_kinds
import numpy as np
import torch
from pages import markdown, publish

from acl_gen import dsl, generator

WARM_UP, RUNS = 3, 15
WORKERS = 12
OF_LARGEST = {"float32": 1e-4, "float16": 4e-3}
GROUPS = {
    "catalogue": gpu_cases.CASES,
    "kinds": gpu_kinds.CASES,
    "everyday": gpu_everyday.CASES,
    "vision": gpu_everyday.VISION,
}
CASES = {name: case for cases in GROUPS.values() for name, case in cases.items()}


def peer_ms(work: Callable[[], Any]) -> float:
    marks = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(WARM_UP + RUNS)]
    work()
    # Keeps the device busy while all runs are queued, so that none waits for Python.
    torch.cuda._sleep(50_000_000)
    for start, end in marks:
        start.record()
        work()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in marks[WARM_UP:])


def copy_bytes_per_ms() -> float:
    source = torch.randn(1 << 27, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.nbytes / peer_ms(lambda: target.copy_(source))


def random_inputs(case: gpu_cases.Case) -> list[Any]:
    torch.manual_seed(0)
    tensors = []
    for at, info in enumerate(case.inputs):
        dtype = dsl.s16 if info.dtype == dsl.u16 else info.dtype
        tensor = torch.empty(info.shape, dtype=getattr(torch, dtype.numpy.name), device="cuda")
        if dtype.is_float:
            tensors.append(tensor.uniform_(*case.ranges[at]) if at in case.ranges else tensor.normal_())
        else:
            usual = (-127, 128) if dtype.min < 0 and info.dtype != dsl.u16 else (0, dtype.max + 1)
            tensors.append(tensor.random_(*case.ranges.get(at, usual)))
    return tensors


class Measurement:
    """Making one compiles the case, and checks its output."""

    def __init__(self, name: str, backend: Any, with_peer: bool) -> None:
        self.name, self.case, self.backend = name, CASES[name], backend
        given, case = random_inputs(self.case), self.case
        self.inputs = [
            generator.Tensor(tensor.cpu().numpy().view(info.dtype.numpy), info)
            for tensor, info in zip(given, case.inputs, strict=True)
        ]
        inputs, start = [*map(backend.to_device, self.inputs)], time.perf_counter()
        configured = backend.configure(case.subject, *inputs, **case.arguments)
        output = backend.allocate(configured.outputs[0])
        configured.run(configured.pack(*inputs, out=output))
        self.first_call_s = time.perf_counter() - start

        eager, tensors = functools.partial(case.peer, torch), case.layout(torch, *given)
        self.share_wrong = self._share_wrong(output.numpy(), eager(*tensors))
        self.peers = (
            [eager, torch.compile(lambda *x: case.peer(torch, *x), dynamic=False)] if with_peer else []
        )
        for peer in self.peers[1:]:
            peer(*tensors)

    def _share_wrong(self, result: np.ndarray, expected: Any) -> float:
        found = torch.from_numpy(result.view(np.int16) if result.dtype == np.uint16 else result).cuda()
        allowed = self.case.tolerance
        if allowed is None:
            allowed = OF_LARGEST.get(result.dtype.name, 0) * expected.abs().max().item()
        error = found.float() - expected if found.is_floating_point() else found.long() - expected
        return 1 - (error.abs() <= allowed).sum().item() / error.numel()

    def timed(self, bytes_per_ms: float) -> dict[str, Any]:
        # With other tensors than it was configured with, each run would pack its constants again.
        inputs = [*map(self.backend.to_device, self.inputs)]
        configured = self.backend.configure(self.case.subject, *inputs, **self.case.arguments)
        output = self.backend.allocate(configured.outputs[0])
        pack = configured.pack(*inputs, out=output)
        with self.backend.timing() as seconds:
            for _ in range(WARM_UP + RUNS):
                configured.run(pack)
        launches = np.median(np.reshape(seconds, (WARM_UP + RUNS, -1))[WARM_UP:], axis=0) * 1000
        tensors = self.case.layout(torch, *random_inputs(self.case)) if self.peers else ()
        moved = sum(info.nbytes for info in self.case.inputs) * self.case.share_read
        return {
            "case": self.name,
            "ms": launches.sum(),
            "launches_ms": launches.tolist(),
            "peer_ms": min((peer_ms(functools.partial(each, *tensors)) for each in self.peers), default=0),
            "floor_ms": (moved + configured.outputs[0].nbytes) / bytes_per_ms,
            "first_call_s": self.first_call_s,
            "is_right": self.share_wrong <= self.case.share_wrong,
        }


def work(names: list[str], with_peer: bool, compiled: Any, turn: Any, rows: Any) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch._dynamo.config.recompile_limit = len(names)  # all cases are compiled through one lambda
    backend, measurements = generator.backend("opencl", device=torch.cuda.get_device_name()), []
    try:
        for name in names:
            try:
                measurements.append(Measurement(name, backend, with_peer))
            except Exception as error:  # the others are still worth their time on the device
                print(f"{name} failed: {error!r:.500}", flush=True)
            torch.cuda.empty_cache()
    finally:
        compiled.wait()
    with turn:
        bytes_per_ms = copy_bytes_per_ms()
        rows += [each.timed(bytes_per_ms) for each in measurements]
        torch.cuda.empty_cache()


def measured(names: list[str], with_peer: bool) -> list[dict[str, Any]]:
    context, count = multiprocessing.get_context("fork"), min(WORKERS, len(names))
    with context.Manager() as manager:
        shared = with_peer, context.Barrier(count), context.Lock(), (rows := manager.list())
        workers = [context.Process(target=work, args=(names[at::count], *shared)) for at in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        return sorted(rows, key=lambda row: names.index(row["case"]))


def table_row(row: dict[str, Any]) -> list[str]:
    case = CASES[row["case"]]
    limit = "" if case.computes else f"{row['floor_ms'] / row['ms']:.0%}"
    limit = f"{case.flops / row['ms'] / 1e9:.1f} TFLOP/s" if case.flops else limit
    times = [f"{row[key]:.3f}" for key in ("ms", "peer_ms", "floor_ms")]
    return [row["case"], *times, limit, f"{row['peer_ms'] / row['ms']:.2f}x"]


def draw(rows: list[dict[str, Any]], device: str, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 0.42 * len(rows) + 1), layout="constrained")
    places = np.arange(len(rows))
    axes.barh(places - 0.2, [row["ms"] for row in rows], 0.4, label="acl-gen", color="#1f6fb2")
    axes.barh(
        places + 0.2, [row["peer_ms"] for row in rows], 0.4, label="PyTorch, the faster", color="#b8b8b8"
    )
    axes.vlines(
        [row["floor_ms"] for row in rows], places - 0.45, places + 0.45, "black", label="memory floor"
    )
    axes.set_yticks(places, [row["case"] for row in rows])
    axes.set(xlabel="ms, shorter is better", title=device)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of {', '.join(GROUPS)}")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="of the catalogue and the kinds")
    parser.add_argument("--write", action="store_true", help="update the page of results")
    parser.add_argument("--no-peer", action="store_true", help="check against PyTorch, but do not time it")
    options, names = parser.parse_args(), list[str]()
    for pattern in options.cases or GROUPS:
        names += (
            GROUPS.get(pattern) or fnmatch.filter(CASES, pattern) or parser.error(f"no case is {pattern}")
        )
    rows = measured(names, not options.no_peer)

    device = torch.cuda.get_device_name()
    caption = f"{device}; PyTorch {torch.__version__}; a copy moves {copy_bytes_per_ms() / 1e6:,.0f} GB/s."
    headings = ["Case", "acl-gen", "PyTorch", "Floor", "Of the floor's speed", "Against PyTorch"]
    text = f"{caption}\n\n{markdown(headings, [*map(table_row, rows)], 1)}"
    if not options.no_peer:
        text += f"\n\nGeometric mean: {geometric_mean(row['peer_ms'] / row['ms'] for row in rows):.2f}x."
    publish("opencl", "OpenCL: median milliseconds", text, options.write)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if options.chart:
        draw([row for row in rows if row["case"] in gpu_cases.CASES | gpu_kinds.CASES], device, options.chart)
    if wrong := {*names} - {row["case"] for row in rows if row["is_right"]}:
        sys.exit(f"these failed, or differ from PyTorch: {', '.join(sorted(wrong))}")


if __name__ == "__main__":
    main()
