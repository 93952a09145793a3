"""Instructions that load and store. The first operand, a, is the address."""

from .rows import Family, Instruction

LOAD = Instruction(
    "a register from a",
    Family(
        "vld1q_u8 vld1q_s8 vld1q_u16 vld1q_s16 vld1q_u32 vld1q_s32 vld1q_u64 vld1q_s64 vld1q_f32 vld1q_f64"
    ),
)
LOAD_HALF = Instruction(
    "a half register from a",
    Family("vld1_u8 vld1_s8 vld1_u16 vld1_s16 vld1_u32 vld1_s32 vld1_u64 vld1_s64 vld1_f32 vld1_f64"),
)
LOAD_LANE = Instruction(
    "b, with the element at a in lane n",
    Family("vld1q_lane_u8 vld1q_lane_u16 vld1q_lane_u32 vld1q_lane_u64"),
    Family("vld1q_lane_s8 vld1q_lane_s16 vld1q_lane_s32 vld1q_lane_s64"),
    Family("vld1q_lane_f32 vld1q_lane_f64"),
)
LOAD_2_REGISTERS = Instruction("2 registers from a, one after another", Family("vld1q_u8_x2"))
LOAD_3_REGISTERS = Instruction("3 registers from a, one after another", Family("vld1q_u8_x3"))
LOAD_4_REGISTERS = Instruction("4 registers from a, one after another", Family("vld1q_u8_x4"))

STORE = Instruction(
    "the register b to a",
    Family(
        "vst1q_u8 vst1q_s8 vst1q_u16 vst1q_s16 vst1q_u32 vst1q_s32 vst1q_u64 vst1q_s64 vst1q_f32 vst1q_f64"
    ),
)
STORE_HALF = Instruction(
    "the half register b to a",
    Family("vst1_u8 vst1_s8 vst1_u16 vst1_s16 vst1_u32 vst1_s32 vst1_u64 vst1_s64 vst1_f32 vst1_f64"),
)

# Records of two to four fields, such as pixels, with a register for each field.
LOAD_2_FIELDS = Instruction(
    "records of 2 fields from a",
    Family(
        "vld2q_u8 vld2q_s8 vld2q_u16 vld2q_s16 vld2q_u32 vld2q_s32 vld2q_u64 vld2q_s64 vld2q_f32 vld2q_f64"
    ),
)
LOAD_3_FIELDS = Instruction(
    "records of 3 fields from a",
    Family(
        "vld3q_u8 vld3q_s8 vld3q_u16 vld3q_s16 vld3q_u32 vld3q_s32 vld3q_u64 vld3q_s64 vld3q_f32 vld3q_f64"
    ),
)
LOAD_4_FIELDS = Instruction(
    "records of 4 fields from a",
    Family(
        "vld4q_u8 vld4q_s8 vld4q_u16 vld4q_s16 vld4q_u32 vld4q_s32 vld4q_u64 vld4q_s64 vld4q_f32 vld4q_f64"
    ),
)
STORE_2_FIELDS = Instruction(
    "the records of 2 fields b to a",
    Family(
        "vst2q_u8 vst2q_s8 vst2q_u16 vst2q_s16 vst2q_u32 vst2q_s32 vst2q_u64 vst2q_s64 vst2q_f32 vst2q_f64"
    ),
)
STORE_3_FIELDS = Instruction(
    "the records of 3 fields b to a",
    Family(
        "vst3q_u8 vst3q_s8 vst3q_u16 vst3q_s16 vst3q_u32 vst3q_s32 vst3q_u64 vst3q_s64 vst3q_f32 vst3q_f64"
    ),
)
STORE_4_FIELDS = Instruction(
    "the records of 4 fields b to a",
    Family(
        "vst4q_u8 vst4q_s8 vst4q_u16 vst4q_s16 vst4q_u32 vst4q_s32 vst4q_u64 vst4q_s64 vst4q_f32 vst4q_f64"
    ),
)
