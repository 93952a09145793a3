"""An OpenCL device through PyOpenCL: choosing it, and building programs for it."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from acl_gen.dsl import ArgumentError

from ..opencl import Device
from .cache import Cache, digest
from .errors import BuildError, CrashError, MissingToolError

try:
    import pyopencl
except ImportError as error:
    raise MissingToolError(f"PyOpenCL cannot be loaded ({error}); install the package pyopencl") from None

cl: Any = pyopencl
_TYPES = {"gpu": cl.device_type.GPU, "accelerator": cl.device_type.ACCELERATOR, "cpu": cl.device_type.CPU}


def _devices() -> list[Any]:
    """GPUs first, and among equals the largest."""
    found = []
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                found += platform.get_devices()
    return sorted(
        found, key=lambda d: ([not d.type & kind for kind in _TYPES.values()], -d.max_compute_units)
    )


def find_device(wanted: str | None) -> Connection:
    """`wanted`, or else ACL_GEN_OPENCL_DEVICE, is "gpu", "cpu", "accelerator" or a part of a name."""
    devices, word = _devices(), (wanted or os.environ.get("ACL_GEN_OPENCL_DEVICE") or "").strip().lower()
    if not devices:
        raise MissingToolError("no OpenCL driver was found; on Debian, pocl-opencl-icd is one for the CPU")
    for device in devices:
        if device.type & _TYPES[word] if word in _TYPES else word in device.name.lower():
            return _connection(device)
    names = ", ".join(device.name.strip() for device in devices)
    raise MissingToolError(f"no OpenCL device matches {word!r}; there are: {names}")


class Connection:
    """A context and an in-order queue, which all backends on one device share."""

    def __init__(self, device: Any) -> None:
        self.device, self.context = device, cl.Context([device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.name = device.name.strip()
        self.identity = f"{self.name}, {device.version.strip()}, driver {device.driver_version.strip()}"
        extensions = device.extensions.split()
        self.has_f64 = "cl_khr_fp64" in extensions
        self.options = ["-cl-std=CL1.2"]
        if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self.options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        accumulators = 16
        if "cl_nv_device_attribute_query" in extensions:
            level = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv
            self.options.append(f"-DACL_GEN_NVIDIA_SM={level}")
        is_cpu = bool(device.type & cl.device_type.CPU and not device.type & cl.device_type.GPU)
        if has_own_memory := not is_cpu and not device.host_unified_memory:
            accumulators = 64  # a card with memory of its own has large register files too
        group = 1 << min(device.max_work_group_size, device.max_work_item_sizes[0]).bit_length() - 1
        # A mobile GPU reports a size that only its simplest kernels reach.
        group = min(group, 256 if accumulators > 16 else 64)
        self.properties = Device(
            is_cpu=is_cpu,
            compute_units=device.max_compute_units,
            max_group_size=group,
            accumulators=accumulators,
            local_bytes=device.local_mem_size
            if has_own_memory and device.local_mem_type == cl.device_local_mem_type.LOCAL
            else 0,
        )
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
            raise BuildError(f"the OpenCL compiler of {self.name} refused the code:\n{error}") from None
        # A CPU driver keeps a cache of its own, and to give a binary it would compile each kernel once more.
        if not self.properties.is_cpu and (keys := list(keys)):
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
