"""Instructions that move lanes and compute nothing."""

from .rows import Family, Instruction

# Between scalars and lanes.
REPEAT = Instruction(
    "the scalar a in every lane",
    Family("vdupq_n_u8 vdupq_n_s8 vdupq_n_u16 vdupq_n_s16 vdupq_n_u32 vdupq_n_s32 vdupq_n_u64 vdupq_n_s64"),
    Family("vdupq_n_f32 vdupq_n_f64"),
)
REPEAT_IN_HALF = Instruction(
    "the scalar a in every lane of a half register",
    Family("vdup_n_u8 vdup_n_s8 vdup_n_u16 vdup_n_s16 vdup_n_u32 vdup_n_s32 vdup_n_u64 vdup_n_s64"),
    Family("vdup_n_f32 vdup_n_f64"),
)
REPEAT_LANE = Instruction(
    "a[n] in every lane",
    Family("vdupq_laneq_u8 vdupq_laneq_u16 vdupq_laneq_u32 vdupq_laneq_u64"),
    Family("vdupq_laneq_s8 vdupq_laneq_s16 vdupq_laneq_s32 vdupq_laneq_s64"),
    Family("vdupq_laneq_f32 vdupq_laneq_f64"),
)
REPEAT_LANE_IN_HALF = Instruction("a[n] in every lane of a half register", Family("vdup_laneq_u16"))
GET_LANE = Instruction(
    "a[n], as a scalar",
    Family("vgetq_lane_u8 vgetq_lane_u16 vgetq_lane_u32 vgetq_lane_u64"),
    Family("vgetq_lane_s8 vgetq_lane_s16 vgetq_lane_s32 vgetq_lane_s64"),
    Family("vgetq_lane_f32 vgetq_lane_f64"),
)
SET_LANE = Instruction(
    "b, with the scalar a in lane n",
    Family("vsetq_lane_u8 vsetq_lane_u16 vsetq_lane_u32 vsetq_lane_u64"),
    Family("vsetq_lane_s8 vsetq_lane_s16 vsetq_lane_s32 vsetq_lane_s64"),
    Family("vsetq_lane_f32 vsetq_lane_f64"),
)

# Between registers and half registers.
LOW_HALF = Instruction(
    "the low half of a",
    Family("vget_low_u8 vget_low_s8 vget_low_u16 vget_low_s16 vget_low_u32 vget_low_s32 vget_low_u64"),
    Family("vget_low_s64 vget_low_f16 vget_low_f32 vget_low_f64"),
)
HIGH_HALF = Instruction("the high half of a", Family("vget_high_u8 vget_high_s8"))
COMBINE = Instruction(
    "the half a, then the half b",
    Family("vcombine_u8 vcombine_u16 vcombine_u32 vcombine_u64"),
    Family("vcombine_s8 vcombine_s16 vcombine_s32 vcombine_s64"),
    Family("vcombine_f32 vcombine_f64"),
)
CREATE_HALF = Instruction("the 64 bits a, as a half register", Family("vcreate_u64"))

# The lanes of two registers in a fixed order.
EXTRACT = Instruction(
    "the lanes of a from n on, then those of b",
    Family(
        "vextq_u8 vextq_s8 vextq_u16 vextq_s16 vextq_u32 vextq_s32 vextq_u64 vextq_s64 vextq_f32 vextq_f64"
    ),
)
ZIP_LOW = Instruction(
    "the low halves of a and b, interleaved",
    Family("vzip1q_u8 vzip1q_s8 vzip1q_u16 vzip1q_s16 vzip1q_u32 vzip1q_s32 vzip1q_u64 vzip1q_s64"),
    Family("vzip1q_f32 vzip1q_f64"),
)
ZIP_HIGH = Instruction(
    "the high halves of a and b, interleaved",
    Family("vzip2q_u8 vzip2q_s8 vzip2q_u16 vzip2q_s16 vzip2q_u32 vzip2q_s32 vzip2q_u64 vzip2q_s64"),
    Family("vzip2q_f32 vzip2q_f64"),
)
UNZIP_EVEN = Instruction(
    "the even lanes of a, then those of b",
    Family("vuzp1q_u8 vuzp1q_s8 vuzp1q_u16 vuzp1q_s16 vuzp1q_u32 vuzp1q_s32 vuzp1q_u64 vuzp1q_s64"),
    Family("vuzp1q_f32 vuzp1q_f64"),
)
UNZIP_ODD = Instruction(
    "the odd lanes of a, then those of b",
    Family("vuzp2q_u8 vuzp2q_s8 vuzp2q_u16 vuzp2q_s16 vuzp2q_u32 vuzp2q_s32 vuzp2q_u64 vuzp2q_s64"),
    Family("vuzp2q_f32 vuzp2q_f64"),
)
TRANSPOSE_EVEN = Instruction(
    "the even lanes of a and b, interleaved",
    Family("vtrn1q_u8 vtrn1q_s8 vtrn1q_u16 vtrn1q_s16 vtrn1q_u32 vtrn1q_s32 vtrn1q_u64 vtrn1q_s64"),
    Family("vtrn1q_f32 vtrn1q_f64"),
)
TRANSPOSE_ODD = Instruction(
    "the odd lanes of a and b, interleaved",
    Family("vtrn2q_u8 vtrn2q_s8 vtrn2q_u16 vtrn2q_s16 vtrn2q_u32 vtrn2q_s32 vtrn2q_u64 vtrn2q_s64"),
    Family("vtrn2q_f32 vtrn2q_f64"),
)

# Bytes in any order, from a table of one to four registers.
LOOK_UP_1 = Instruction("a[b], or 0 where b is 16 or more", Family("vqtbl1q_u8"))
LOOK_UP_2 = Instruction("a[b], or 0 where b is 32 or more", Family("vqtbl2q_u8"))
LOOK_UP_3 = Instruction("a[b], or 0 where b is 48 or more", Family("vqtbl3q_u8"))
LOOK_UP_4 = Instruction("a[b], or 0 where b is 64 or more", Family("vqtbl4q_u8"))
LOOK_UP_OR_KEEP_1 = Instruction("b[c], or a where c is 16 or more", Family("vqtbx1q_u8"))
LOOK_UP_OR_KEEP_2 = Instruction("b[c], or a where c is 32 or more", Family("vqtbx2q_u8"))
LOOK_UP_OR_KEEP_3 = Instruction("b[c], or a where c is 48 or more", Family("vqtbx3q_u8"))
LOOK_UP_OR_KEEP_4 = Instruction("b[c], or a where c is 64 or more", Family("vqtbx4q_u8"))

# The same bits as another type. These cost no instruction.
REINTERPRET = Instruction(
    "the bits of a",
    Family("vreinterpretq_u8_s8 vreinterpretq_u8_u16 vreinterpretq_u8_s16 vreinterpretq_u8_u32"),
    Family("vreinterpretq_u8_s32 vreinterpretq_u8_u64 vreinterpretq_u8_s64 vreinterpretq_u8_f16"),
    Family("vreinterpretq_u8_f32 vreinterpretq_u8_f64"),
    Family("vreinterpretq_s8_u8 vreinterpretq_s8_u16 vreinterpretq_s8_s16 vreinterpretq_s8_u32"),
    Family("vreinterpretq_s8_s32 vreinterpretq_s8_u64 vreinterpretq_s8_s64 vreinterpretq_s8_f16"),
    Family("vreinterpretq_s8_f32 vreinterpretq_s8_f64"),
    Family("vreinterpretq_u16_u8 vreinterpretq_u16_s8 vreinterpretq_u16_s16 vreinterpretq_u16_u32"),
    Family("vreinterpretq_u16_s32 vreinterpretq_u16_u64 vreinterpretq_u16_s64 vreinterpretq_u16_f16"),
    Family("vreinterpretq_u16_f32 vreinterpretq_u16_f64"),
    Family("vreinterpretq_s16_u8 vreinterpretq_s16_s8 vreinterpretq_s16_u16 vreinterpretq_s16_u32"),
    Family("vreinterpretq_s16_s32 vreinterpretq_s16_u64 vreinterpretq_s16_s64 vreinterpretq_s16_f16"),
    Family("vreinterpretq_s16_f32 vreinterpretq_s16_f64"),
    Family("vreinterpretq_u32_u8 vreinterpretq_u32_s8 vreinterpretq_u32_u16 vreinterpretq_u32_s16"),
    Family("vreinterpretq_u32_s32 vreinterpretq_u32_u64 vreinterpretq_u32_s64 vreinterpretq_u32_f16"),
    Family("vreinterpretq_u32_f32 vreinterpretq_u32_f64"),
    Family("vreinterpretq_s32_u8 vreinterpretq_s32_s8 vreinterpretq_s32_u16 vreinterpretq_s32_s16"),
    Family("vreinterpretq_s32_u32 vreinterpretq_s32_u64 vreinterpretq_s32_s64 vreinterpretq_s32_f16"),
    Family("vreinterpretq_s32_f32 vreinterpretq_s32_f64"),
    Family("vreinterpretq_u64_u8 vreinterpretq_u64_s8 vreinterpretq_u64_u16 vreinterpretq_u64_s16"),
    Family("vreinterpretq_u64_u32 vreinterpretq_u64_s32 vreinterpretq_u64_s64 vreinterpretq_u64_f16"),
    Family("vreinterpretq_u64_f32 vreinterpretq_u64_f64"),
    Family("vreinterpretq_s64_u8 vreinterpretq_s64_s8 vreinterpretq_s64_u16 vreinterpretq_s64_s16"),
    Family("vreinterpretq_s64_u32 vreinterpretq_s64_s32 vreinterpretq_s64_u64 vreinterpretq_s64_f16"),
    Family("vreinterpretq_s64_f32 vreinterpretq_s64_f64"),
    Family("vreinterpretq_f16_u8 vreinterpretq_f16_s8 vreinterpretq_f16_u16 vreinterpretq_f16_s16"),
    Family("vreinterpretq_f16_u32 vreinterpretq_f16_s32 vreinterpretq_f16_u64 vreinterpretq_f16_s64"),
    Family("vreinterpretq_f16_f32 vreinterpretq_f16_f64"),
    Family("vreinterpretq_f32_u8 vreinterpretq_f32_s8 vreinterpretq_f32_u16 vreinterpretq_f32_s16"),
    Family("vreinterpretq_f32_u32 vreinterpretq_f32_s32 vreinterpretq_f32_u64 vreinterpretq_f32_s64"),
    Family("vreinterpretq_f32_f16 vreinterpretq_f32_f64"),
    Family("vreinterpretq_f64_u8 vreinterpretq_f64_s8 vreinterpretq_f64_u16 vreinterpretq_f64_s16"),
    Family("vreinterpretq_f64_u32 vreinterpretq_f64_s32 vreinterpretq_f64_u64 vreinterpretq_f64_s64"),
    Family("vreinterpretq_f64_f16 vreinterpretq_f64_f32"),
)
REINTERPRET_HALF = Instruction(
    "the bits of the half register a",
    Family("vreinterpret_u64_u8 vreinterpret_u64_s8 vreinterpret_u64_u16 vreinterpret_u64_s16"),
    Family("vreinterpret_u64_u32 vreinterpret_u64_s32 vreinterpret_u64_s64 vreinterpret_u64_f32"),
    Family("vreinterpret_u64_f64 vreinterpret_u8_u16 vreinterpret_s8_u16"),
)
