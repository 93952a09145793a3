"""What the generator needs to know about an OpenCL device, and the profiles of the GPUs in phones and boards."""

from __future__ import annotations

from dataclasses import dataclass

from ..lower.target import Target
from . import costs

TARGET = "opencl"


@dataclass(frozen=True)
class Device(Target):
    """The defaults suit a mobile GPU, and run anywhere."""

    key: str = TARGET
    packs_rows: bool = True
    is_cpu: bool = False
    compute_units: int = 32
    max_group_size: int = 64
    # How many sums of 32 bits a work item can keep in registers, beside the factors that feed them.
    accumulators: int = 16

    @property
    def busy_items(self) -> int:
        """About how many work items it takes to keep the device busy."""
        each = costs.BUSY_ITEMS_OF_A_CPU_CORE if self.is_cpu else costs.BUSY_ITEMS_OF_A_GPU_UNIT
        return self.compute_units * each

    @property
    def spreads_over(self) -> int:
        return 0 if self.is_cpu else max(self.busy_items, self.max_group_size)


PORTABLE = Device()
