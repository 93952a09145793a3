"""An OpenCL device through PyOpenCL: choosing it, and building programs for it."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from acl_gen.dsl import ArgumentError

from ..opencl import Device
from ..opencl.device import PORTABLE, PROFILES, profile_in
from .cache import Cache, digest
from .errors import BuildError, CrashError, MissingToolError

try:
    import pyopencl
except ImportError as error:
    raise MissingToolError(f"PyOpenCL cannot be loaded ({error}); install the package pyopencl") from None

cl: Any = pyopencl
_TYPES = {"gpu": cl.device_type.GPU, "accelerator": cl.device_type.ACCELERATOR, "cpu": cl.device_type.CPU}
# A card with memory of its own has large register files too.
_CARD = Device(max_group_size=256, accumulators=64)


def _devices() -> list[Any]:
    """GPUs first, and among equals the largest. Mesa's emulation of a GPU comes last."""
    found = []
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                found += platform.get_devices()
    return sorted(
        found,
        key=lambda d: (
            "llvmpipe" in d.name,
            [not d.type & kind for kind in _TYPES.values()],
            -d.max_compute_units,
        ),
    )


def find_device(wanted: str | None) -> Connection:
    """`wanted`, or else ACL_GEN_OPENCL_DEVICE, is "gpu", "cpu", "accelerator" or a part of a name.

    A profile's name, with no such device at hand, gives the usual device, which then runs that profile's
    code.
    """
    devices, word = _devices(), (wanted or os.environ.get("ACL_GEN_OPENCL_DEVICE") or "").strip().lower()
    if not devices:
        raise MissingToolError("no OpenCL driver was found; on Debian, pocl-opencl-icd is one for the CPU")
    for device in devices:
        if device.type & _TYPES[word] if word in _TYPES else word in device.name.lower():
            return _connection(device)
    if word in PROFILES:
        return _connection(devices[0], PROFILES[word])
    names = ", ".join(device.name.strip() for device in devices)
    raise MissingToolError(f"no OpenCL device matches {word!r}; there are: {names}")


def _properties(device: Any, is_cpu: bool) -> Device:
    largest_group = 1 << min(device.max_work_group_size, device.max_work_item_sizes[0]).bit_length() - 1
    known = profile_in(device.name) or PORTABLE
    if not is_cpu and not device.host_unified_memory and not known.profile:
        is_local_fast = device.local_mem_type == cl.device_local_mem_type.LOCAL
        known = replace(_CARD, local_bytes=device.local_mem_size if is_local_fast else 0)
    return replace(
        known,
        is_cpu=is_cpu,
        compute_units=device.max_compute_units,
        # A mobile GPU reports a size that only its simplest kernels reach.
        max_group_size=min(largest_group, known.max_group_size),
        local_bytes=min(device.local_mem_size, known.local_bytes),
        has_long=known.has_long
        and (device.profile == "FULL_PROFILE" or "cles_khr_int64" in device.extensions),
    )


class Connection:
    """A context and an in-order queue, which all backends on one device share."""

    def __init__(self, device: Any, posing_as: Device | None = None) -> None:
        self.device, self.context = device, cl.Context([device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.name = device.name.strip()
        self.identity = f"{self.name}, {device.version.strip()}, driver {device.driver_version.strip()}"
        extensions = device.extensions.split()
        self.has_f64 = "cl_khr_fp64" in extensions
        self.options = ["-cl-std=CL1.2"]
        if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self.options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if posing_as:
            self.identity += f", with code for {posing_as.profile}"
        if "cl_nv_device_attribute_query" in extensions:
            level = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv
            self.options.append(f"-DACL_GEN_NVIDIA_SM={level}")
        self.is_on_cpu = bool(device.type & cl.device_type.CPU and not device.type & cl.device_type.GPU)
        self.properties = posing_as or _properties(device, self.is_on_cpu)
        self.cache = Cache()

    def key(self, *parts: object) -> str:
        return digest("opencl", self.identity, self.device.platform.version, self.options, *parts)

    def build(self, source: str, keys: Iterable[str] = ()) -> Any:
        """A program, whose binary `cached` then finds under each of the keys."""
        try:
            program = self._built(cl._cl._Program(self.context, source))
        except cl.Error as error:
            if "double" in source and not self.has_f64:
                raise ArgumentError(
                    f"this kernel computes in f64, which {self.name} lacks; use f32"
                ) from None
            if "unknown target CPU" in str(error):
                raise MissingToolError(
                    f"the OpenCL driver of {self.name} is older than this CPU; "
                    "install the system's (on Debian: apt install pocl-opencl-icd)"
                ) from None
            raise BuildError(f"the OpenCL compiler of {self.name} refused the code:\n{error}") from None
        # A CPU driver keeps a cache of its own, and to give a binary it would compile each kernel once more.
        if not self.is_on_cpu and (keys := list(keys)):
            with self.cache.workspace() as folder:
                (folder / "program").write_bytes(program.get_info(cl.program_info.BINARIES)[0])
                self.cache.keep(folder / "program", keys)
        return program

    def cached(self, key: str) -> Any:
        """The program that was built with this key, or None."""
        path = self.cache.find(key)
        return path and self._from_binary(path.read_bytes())

    @functools.lru_cache(maxsize=64)  # noqa: B019
    def _from_binary(self, binary: bytes) -> Any:
        with contextlib.suppress(cl.Error):
            return self._built(cl._cl._Program(self.context, [self.device], [binary]))
        return None

    def _built(self, program: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program.build(" ".join(self.options).encode(), [self.device])
        return program

    def buffer(self, size: int) -> Any:
        """Drivers refuse an empty one."""
        if size > self.device.max_mem_alloc_size:
            limit = self.device.max_mem_alloc_size
            raise ArgumentError(f"a tensor of {size} bytes is too large for {self.name}, which takes {limit}")
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except cl.MemoryError:
            raise ArgumentError(f"{self.name} has too little memory for these tensors") from None
        except cl.Error as error:
            raise CrashError(f"{self.name} failed: {error}") from None


_connection = functools.cache(Connection)
