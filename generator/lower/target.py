"""What the middle end knows about a machine. Passes ask it for a capability, never for its name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    key: str  # of a kernel's per-target steps and leftover policy
    vector_bytes: int = 16
    registers: int = 32
    dot_bytes: int = 0  # 8-bit products that one lane of an instruction sums: 0, 4, or 8 for pairs of rows
    builds_dots: bool = False  # with no such instruction, it makes sums of four from widening products
    has_fast_fma: bool = True
    fuses_by_lane: bool = True  # a fused multiply-add can take a factor from one lane of a vector
    sums_f16: bool = False  # it multiplies and adds in lanes of f16
    dots_bf16: bool = False  # one lane of an instruction sums two products of bf16
    tile_columns: int = 0  # of a block of weights, where matrix products are outer products in tiles
    # The lanes of a vector lie in one register. So narrow types are faster, lanes can be permuted and looked
    # up in tables, and one thread covers a row. On a GPU each lane has a register of its own.
    packs_lanes: bool = False
    divides_integers: bool = True  # in vectors
    shifts_left_only: bool = False  # a right shift by a vector takes negated counts
    reloads: bool = False  # a load is cheaper than a copy between registers
    packs_rows: bool = False  # neighbouring vectors run at once, so the vector axis is packed last and whole
    table_bytes: int = 0  # the largest table that is looked up in registers
    cache_bytes: int = 128 * 1024  # packed constants beyond this are walked in chunks
    scratch_bytes: int = 0  # how much of the stack one call may take for panels
    local_bytes: int = 0  # of the memory that a work group shares; 0 where it is no faster than the rest

    @property
    def spreads_over(self) -> int:
        """How many threads a kernel's work must be spread over, where the generator starts them itself."""
        return 0


HOST = Target("host")  # for work that is done once, in scalar loops
