"""Instructions whose result has another element type than their operands."""

from .rows import ByHalves, Family, Instruction

# To twice the width. These names end in the narrow type.
WIDEN = ByHalves(
    "a",
    low=Family("vmovl_u8 vmovl_s8 vmovl_u16 vmovl_s16 vmovl_u32 vmovl_s32"),
    high=Family("vmovl_high_u8 vmovl_high_s8 vmovl_high_u16 vmovl_high_s16 vmovl_high_u32 vmovl_high_s32"),
)
SHIFT_LEFT_LONG = ByHalves(
    "a << n",
    low=Family("vshll_n_u8 vshll_n_s8 vshll_n_u16 vshll_n_s16 vshll_n_u32 vshll_n_s32"),
    high=Family(
        "vshll_high_n_u8 vshll_high_n_s8 vshll_high_n_u16 vshll_high_n_s16 vshll_high_n_u32 vshll_high_n_s32"
    ),
)
ADD_LONG = ByHalves(
    "a + b",
    low=Family("vaddl_u8 vaddl_s8 vaddl_u16 vaddl_s16 vaddl_u32 vaddl_s32"),
    high=Family("vaddl_high_u8 vaddl_high_s8 vaddl_high_u16 vaddl_high_s16 vaddl_high_u32 vaddl_high_s32"),
)
SUBTRACT_LONG = ByHalves(
    "a - b",
    low=Family("vsubl_u8 vsubl_s8 vsubl_u16 vsubl_s16 vsubl_u32 vsubl_s32"),
    high=Family("vsubl_high_u8 vsubl_high_s8 vsubl_high_u16 vsubl_high_s16 vsubl_high_u32 vsubl_high_s32"),
)
ADD_WIDE = ByHalves(
    "the wide a + b",
    low=Family("vaddw_u8 vaddw_s8 vaddw_u16 vaddw_s16 vaddw_u32 vaddw_s32"),
    high=Family("vaddw_high_u8 vaddw_high_s8 vaddw_high_u16 vaddw_high_s16 vaddw_high_u32 vaddw_high_s32"),
)
SUBTRACT_WIDE = ByHalves(
    "the wide a - b",
    low=Family("vsubw_u8 vsubw_s8 vsubw_u16 vsubw_s16 vsubw_u32 vsubw_s32"),
    high=Family("vsubw_high_u8 vsubw_high_s8 vsubw_high_u16 vsubw_high_s16 vsubw_high_u32 vsubw_high_s32"),
)
MULTIPLY_LONG = ByHalves(
    "a * b",
    low=Family("vmull_u8 vmull_s8 vmull_u16 vmull_s16 vmull_u32 vmull_s32"),
    high=Family("vmull_high_u8 vmull_high_s8 vmull_high_u16 vmull_high_s16 vmull_high_u32 vmull_high_s32"),
)
MULTIPLY_LONG_BY_LANE = ByHalves(
    "a * b[n]",
    low=Family("vmull_laneq_u16 vmull_laneq_s16 vmull_laneq_u32 vmull_laneq_s32"),
    high=Family("vmull_high_laneq_u16 vmull_high_laneq_s16 vmull_high_laneq_u32 vmull_high_laneq_s32"),
)
MULTIPLY_ADD_LONG = ByHalves(
    "the wide a + b * c",
    low=Family("vmlal_u8 vmlal_s8 vmlal_u16 vmlal_s16 vmlal_u32 vmlal_s32"),
    high=Family("vmlal_high_u8 vmlal_high_s8 vmlal_high_u16 vmlal_high_s16 vmlal_high_u32 vmlal_high_s32"),
)
MULTIPLY_ADD_LONG_BY_LANE = ByHalves(
    "the wide a + b * c[n]",
    low=Family("vmlal_laneq_u16 vmlal_laneq_s16 vmlal_laneq_u32 vmlal_laneq_s32"),
    high=Family("vmlal_high_laneq_u16 vmlal_high_laneq_s16 vmlal_high_laneq_u32 vmlal_high_laneq_s32"),
)
MULTIPLY_SUBTRACT_LONG = ByHalves(
    "the wide a - b * c",
    low=Family("vmlsl_u8 vmlsl_s8 vmlsl_u16 vmlsl_s16 vmlsl_u32 vmlsl_s32"),
    high=Family("vmlsl_high_u8 vmlsl_high_s8 vmlsl_high_u16 vmlsl_high_s16 vmlsl_high_u32 vmlsl_high_s32"),
)
MULTIPLY_SUBTRACT_LONG_BY_LANE = ByHalves(
    "the wide a - b * c[n]",
    low=Family("vmlsl_laneq_u16 vmlsl_laneq_s16 vmlsl_laneq_u32 vmlsl_laneq_s32"),
    high=Family("vmlsl_high_laneq_u16 vmlsl_high_laneq_s16 vmlsl_high_laneq_u32 vmlsl_high_laneq_s32"),
)
ADD_PAIRS_LONG = Instruction(
    "the sum of each two neighbours in a",
    Family("vpaddlq_u8 vpaddlq_s8 vpaddlq_u16 vpaddlq_s16 vpaddlq_u32 vpaddlq_s32"),
)
ACCUMULATE_PAIRS_LONG = Instruction(
    "the wide a + the sum of each two neighbours in b",
    Family("vpadalq_u8 vpadalq_s8 vpadalq_u16 vpadalq_s16 vpadalq_u32 vpadalq_s32"),
)

# To half the width. These names end in the wide type. One for the high half is given the low half first.
SATURATING_NARROW = ByHalves(
    "a, saturated",
    low=Family("vqmovn_u16 vqmovn_s16 vqmovn_u32 vqmovn_s32 vqmovn_u64 vqmovn_s64"),
    high=Family(
        "vqmovn_high_u16 vqmovn_high_s16 vqmovn_high_u32 vqmovn_high_s32 vqmovn_high_u64 vqmovn_high_s64"
    ),
)
UNSIGNED_NARROW = ByHalves(
    "a, saturated to unsigned",
    low=Family("vqmovun_s16 vqmovun_s32 vqmovun_s64"),
    high=Family("vqmovun_high_s16 vqmovun_high_s32 vqmovun_high_s64"),
)
SHIFT_NARROW = ByHalves(
    "the low bits of a >> n",
    low=Family("vshrn_n_u16 vshrn_n_s16 vshrn_n_u32 vshrn_n_s32 vshrn_n_u64 vshrn_n_s64"),
    high=Family(
        "vshrn_high_n_u16 vshrn_high_n_s16 vshrn_high_n_u32 vshrn_high_n_s32 vshrn_high_n_u64 "
        "vshrn_high_n_s64"
    ),
)
ROUNDING_SHIFT_NARROW = ByHalves(
    "the low bits of a >> n, rounded",
    low=Family("vrshrn_n_u16 vrshrn_n_s16 vrshrn_n_u32 vrshrn_n_s32 vrshrn_n_u64 vrshrn_n_s64"),
    high=Family(
        "vrshrn_high_n_u16 vrshrn_high_n_s16 vrshrn_high_n_u32 vrshrn_high_n_s32 vrshrn_high_n_u64 "
        "vrshrn_high_n_s64"
    ),
)
SATURATING_SHIFT_NARROW = ByHalves(
    "a >> n, saturated",
    low=Family("vqshrn_n_u16 vqshrn_n_s16 vqshrn_n_u32 vqshrn_n_s32 vqshrn_n_u64 vqshrn_n_s64"),
    high=Family(
        "vqshrn_high_n_u16 vqshrn_high_n_s16 vqshrn_high_n_u32 vqshrn_high_n_s32 vqshrn_high_n_u64 "
        "vqshrn_high_n_s64"
    ),
)
SATURATING_ROUNDING_SHIFT_NARROW = ByHalves(
    "a >> n, rounded and saturated",
    low=Family("vqrshrn_n_u16 vqrshrn_n_s16 vqrshrn_n_u32 vqrshrn_n_s32 vqrshrn_n_u64 vqrshrn_n_s64"),
    high=Family(
        "vqrshrn_high_n_u16 vqrshrn_high_n_s16 vqrshrn_high_n_u32 vqrshrn_high_n_s32 "
        "vqrshrn_high_n_u64 vqrshrn_high_n_s64"
    ),
)
UNSIGNED_SHIFT_NARROW = ByHalves(
    "a >> n, saturated to unsigned",
    low=Family("vqshrun_n_s16 vqshrun_n_s32 vqshrun_n_s64"),
    high=Family("vqshrun_high_n_s16 vqshrun_high_n_s32 vqshrun_high_n_s64"),
)
UNSIGNED_ROUNDING_SHIFT_NARROW = ByHalves(
    "a >> n, rounded and saturated to unsigned",
    low=Family("vqrshrun_n_s16 vqrshrun_n_s32 vqrshrun_n_s64"),
    high=Family("vqrshrun_high_n_s16 vqrshrun_high_n_s32 vqrshrun_high_n_s64"),
)

# Floats. A conversion to integers saturates, and gives 0 for NaN.
WIDEN_FLOAT = ByHalves(
    "a", low=Family("vcvt_f32_f16 vcvt_f64_f32"), high=Family("vcvt_high_f32_f16 vcvt_high_f64_f32")
)
NARROW_FLOAT = ByHalves(
    "a, rounded", low=Family("vcvt_f16_f32 vcvt_f32_f64"), high=Family("vcvt_high_f16_f32 vcvt_high_f32_f64")
)
TO_FLOAT = Instruction("a, rounded", Family("vcvtq_f32_u32 vcvtq_f32_s32 vcvtq_f64_u64 vcvtq_f64_s64"))
FLOOR_TO_INTEGER = Instruction(
    "a rounded down", Family("vcvtmq_u32_f32 vcvtmq_s32_f32 vcvtmq_u64_f64 vcvtmq_s64_f64")
)
CEILING_TO_INTEGER = Instruction(
    "a rounded up", Family("vcvtpq_u32_f32 vcvtpq_s32_f32 vcvtpq_u64_f64 vcvtpq_s64_f64")
)
TRUNCATE_TO_INTEGER = Instruction(
    "a rounded towards zero", Family("vcvtq_u32_f32 vcvtq_s32_f32 vcvtq_u64_f64 vcvtq_s64_f64")
)
ROUND_TO_EVEN_INTEGER = Instruction(
    "a rounded, with ties to even", Family("vcvtnq_u32_f32 vcvtnq_s32_f32 vcvtnq_u64_f64 vcvtnq_s64_f64")
)
ROUND_AWAY_TO_INTEGER = Instruction(
    "a rounded, with ties away from zero",
    Family("vcvtaq_u32_f32 vcvtaq_s32_f32 vcvtaq_u64_f64 vcvtaq_s64_f64"),
)
AS_BF16 = Instruction("the bits of a, as bf16", Family("vreinterpretq_bf16_u16", feature="bf16"))
