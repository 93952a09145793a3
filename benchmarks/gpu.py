"""Times acl-gen's OpenCL kernels and PyTorch on one GPU, in one process, and checks every output.

    python benchmarks/gpu.py [CASE...] [--json FILE] [--chart FILE.svg]

Times are medians by the device's own clock, after a warm-up. The peer is the faster of PyTorch eager and
torch.compile, channels last, with TF32 off. The floor is the bytes that must move, at the speed of a copy.
"""

import argparse
import functools
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gpu_cases import CASES, Case, random_array

from acl_gen import generator

WARM_UP, RUNS = 5, 30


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


def measure(backend: Any, name: str, case: Case, bytes_per_ms: float) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    arrays = [random_array(info, rng) for info in case.inputs]
    inputs = [backend.to_device(generator.Tensor(*pair)) for pair in zip(arrays, case.inputs, strict=True)]
    configured = backend.configure(case.subject, *inputs, **case.arguments)
    output = backend.allocate(configured.outputs[0])
    pack = configured.pack(*inputs, out=output)
    with backend.timing() as seconds:
        for _ in range(WARM_UP + RUNS):
            configured.run(pack)
    times = np.reshape(seconds, (WARM_UP + RUNS, -1)).sum(axis=1)[WARM_UP:] * 1000

    tensors = case.layout(torch, *(torch.from_numpy(array).cuda() for array in arrays))
    eager = functools.partial(case.peer, torch)
    result = output.numpy()
    error = (torch.from_numpy(result).cuda().float() - eager(*tensors).float()).abs().max().item()
    if not error <= case.tolerance:
        sys.exit(f"{name}: the output is {error} from PyTorch's, and may be {case.tolerance}")
    compiled = torch.compile(lambda *given: case.peer(torch, *given), dynamic=False)
    peers = [peer_ms(functools.partial(each, *tensors)) for each in (eager, compiled)]
    torch.compiler.reset()
    moved = sum(array.nbytes for array in arrays) * case.share_read + result.nbytes
    return {
        "case": name,
        "ms": float(np.median(times)),
        "peer_ms": min(peers),
        "floor_ms": moved / bytes_per_ms,
        "eager_ms": peers[0],
        "compiled_ms": peers[1],
    }


def table_row(row: dict[str, Any]) -> str:
    flops = CASES[row["case"]].flops
    limit = f"{flops / row['ms'] / 1e9:.1f} TFLOP/s" if flops else f"{row['floor_ms'] / row['ms']:.0%}"
    times = " | ".join(f"{row[key]:.3f}" for key in ("ms", "eager_ms", "compiled_ms", "floor_ms"))
    return f"| {row['case']} | {times} | {limit} | {row['peer_ms'] / row['ms']:.2f}x |"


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
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    for unknown in set(options.cases) - CASES.keys():
        parser.error(f"there is no case {unknown}")
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU that PyTorch can use")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    backend: Any = generator.backend("opencl", device=torch.cuda.get_device_name())
    bytes_per_ms = copy_bytes_per_ms()
    print(
        f"{backend.description}; PyTorch {torch.__version__}; a copy moves {bytes_per_ms / 1e6:,.0f} GB/s\n"
    )
    print("| Case | acl-gen | Eager | `torch.compile` | Floor | Of the floor's speed | Against the faster |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    for name in options.cases or CASES:
        rows.append(measure(backend, name, CASES[name], bytes_per_ms))
        print(table_row(rows[-1]), flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if options.chart:
        draw(rows, backend.connection.name, options.chart)


if __name__ == "__main__":
    main()
