"""What the generator knows about an OpenCL device, and the profiles of the GPUs in phones and boards."""

from __future__ import annotations

from dataclasses import dataclass

from acl_gen.dsl.dtypes import DType, s32, s64

from ..lower.target import Target
from . import costs

TARGET = "opencl"
KHRONOS_DOTS = "cl_khr_integer_dot_product"
ARM_DOTS = "cl_arm_integer_dot_product_int8"
QUALCOMM_DOTS = "cl_qcom_dot_product8"


@dataclass(frozen=True)
class Device(Target):
    """The defaults suit a mobile GPU, and run anywhere."""

    key: str = TARGET
    packs_rows: bool = True
    profile: str = ""
    is_cpu: bool = False
    compute_units: int = 32
    max_group_size: int = 64
    # How many sums of 32 bits a work item can keep in registers, beside the factors that feed them.
    accumulators: int = 16
    has_long: bool = True
    # Those for dot products of bytes that the driver may have, the best first. The code tests for each.
    dot_extensions: tuple[str, ...] = (KHRONOS_DOTS,)

    @property
    def busy_items(self) -> int:
        """About how many work items it takes to keep the device busy."""
        each = costs.BUSY_ITEMS_OF_A_CPU_CORE if self.is_cpu else costs.BUSY_ITEMS_OF_A_GPU_UNIT
        return self.compute_units * each

    @property
    def spreads_over(self) -> int:
        return 0 if self.is_cpu else max(self.busy_items, self.max_group_size)

    @property
    def number_type(self) -> DType:
        """Of the offsets, extents and strides that a kernel is given."""
        return s64 if self.has_long else s32


PORTABLE = Device()
# From the vendors' specifications. None of these devices has been measured.
PROFILES = {
    each.profile: each
    for each in (
        # Its local memory is the ordinary cache.
        Device(profile="mali", compute_units=8, sums_f16=True, dot_extensions=(ARM_DOTS, KHRONOS_DOTS)),
        # It emulates a correctly rounded fma.
        Device(
            profile="adreno",
            compute_units=8,
            accumulators=32,
            local_bytes=16 * 1024,
            sums_f16=True,
            has_fast_fma=False,
            dot_extensions=(KHRONOS_DOTS, QUALCOMM_DOTS),
        ),
        # The Raspberry Pi's, under Mesa, which offers the embedded profile.
        Device(
            profile="videocore",
            compute_units=2,
            max_group_size=16,
            has_fast_fma=False,
            has_long=False,
            dot_extensions=(),
        ),
    )
}


def profile_in(name: str) -> Device | None:
    """The profile of a device that its driver calls so."""
    words = name.lower().replace("v3d", "videocore").replace("immortalis", "mali")
    return next((device for key, device in PROFILES.items() if key in words), None)
