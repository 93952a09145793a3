"""acl-gen bench --target opencl"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from ..bench import measuring, recording
from ..bench.jobs import Job
from ..bench.on_device import on_device
from ..bench.workload import toolchain_for_device
from ..neon.cpus import Cpu
from ..opencl.device import PORTABLE, PROFILES, Device
from ..project.files import Kind, write_file


class ChosenDevice(NamedTuple):
    device: Device  # that the code suits
    name: str = ""  # of the device on this machine that runs it


def chosen(wanted: str | None, is_here: bool) -> ChosenDevice:
    """A program for another machine needs no driver on this one."""
    profile = PROFILES.get(wanted.strip().lower()) if wanted else PORTABLE
    if profile and not is_here:
        return ChosenDevice(profile)
    from ..runtime.opencl_device import find_device

    connection = find_device(wanted)
    # The program has the system's drivers, whose names for a CPU differ from those of the one that pip
    # brings.
    return ChosenDevice(connection.properties, "cpu" if connection.is_on_cpu else connection.name)


def measure(
    title: str,
    cpu: Cpu,
    job: Job,
    gpu: ChosenDevice,
    compiler: str | None,
    executable: Path | None,
    as_json: bool,
) -> None:
    workload = on_device(title, cpu, job, gpu.device)
    tools = toolchain_for_device(cpu, compiler, is_for_board=executable is not None)
    program, environment = workload.executable(tools), os.environ | {"ACL_GEN_OPENCL_DEVICE": gpu.name}
    if executable:
        write_file(executable, program.read_bytes(), Kind.BENCHMARK)
        print(
            f"{executable}: run it on {tools.machine} with an OpenCL driver; it checks its results, then "
            "prints times"
        )
    elif as_json:
        times = json.loads(recording.run([program, "--json"], environment))
        print(
            json.dumps(
                measuring.report_of_times(workload, times, tools.version) | {"device": times["machine"]},
                indent=2,
            )
        )
    else:
        print(recording.run([program], environment), end="")
