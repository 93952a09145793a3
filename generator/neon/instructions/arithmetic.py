"""Instructions that compute in one width: lane by lane, across the lanes, and dot products."""

from .rows import Family, Instruction

ADD = Instruction(
    "a + b",
    Family(
        "vaddq_u8 vaddq_s8 vaddq_u16 vaddq_s16 vaddq_u32 vaddq_s32 vaddq_u64 vaddq_s64 vaddq_f32 vaddq_f64"
    ),
    Family("vaddq_f16", feature="fp16"),
)
SUBTRACT = Instruction(
    "a - b",
    Family(
        "vsubq_u8 vsubq_s8 vsubq_u16 vsubq_s16 vsubq_u32 vsubq_s32 vsubq_u64 vsubq_s64 vsubq_f32 vsubq_f64"
    ),
    Family("vsubq_f16", feature="fp16"),
)
MULTIPLY = Instruction(
    "a * b",
    Family("vmulq_u8 vmulq_s8 vmulq_u16 vmulq_s16 vmulq_u32 vmulq_s32 vmulq_f32 vmulq_f64"),
    Family("vmulq_f16", feature="fp16"),
)
MULTIPLY_BY_LANE = Instruction("a * b[n]", Family("vmulq_laneq_f32 vmulq_laneq_f64"))
DIVIDE = Instruction("a / b", Family("vdivq_f32 vdivq_f64"), Family("vdivq_f16", feature="fp16"))
NEGATE = Instruction("-a", Family("vnegq_f32 vnegq_f64"), Family("vnegq_f16", feature="fp16"))
ABSOLUTE = Instruction(
    "|a|",
    Family("vabsq_s8 vabsq_s16 vabsq_s32 vabsq_s64 vabsq_f32 vabsq_f64"),
    Family("vabsq_f16", feature="fp16"),
)
ABSOLUTE_DIFFERENCE = Instruction(
    "|a - b|, with no overflow before the bars",
    Family("vabdq_u8 vabdq_s8 vabdq_u16 vabdq_s16 vabdq_u32 vabdq_s32 vabdq_f32 vabdq_f64"),
)
MINIMUM = Instruction(
    "the lesser of a and b, or NaN",
    Family("vminq_u8 vminq_s8 vminq_u16 vminq_s16 vminq_u32 vminq_s32 vminq_f32 vminq_f64"),
    Family("vminq_f16", feature="fp16"),
)
MAXIMUM = Instruction(
    "the greater of a and b, or NaN",
    Family("vmaxq_u8 vmaxq_s8 vmaxq_u16 vmaxq_s16 vmaxq_u32 vmaxq_s32 vmaxq_f32 vmaxq_f64"),
    Family("vmaxq_f16", feature="fp16"),
)
SQUARE_ROOT = Instruction(
    "the square root of a", Family("vsqrtq_f32 vsqrtq_f64"), Family("vsqrtq_f16", feature="fp16")
)
RSQRT_ESTIMATE = Instruction("1 / the square root of a, to 9 bits", Family("vrsqrteq_f32"))

# Products that join a sum. The fused ones round once.
MULTIPLY_ADD = Instruction("a + b * c", Family("vmlaq_u8 vmlaq_s8 vmlaq_u16 vmlaq_s16 vmlaq_u32 vmlaq_s32"))
MULTIPLY_SUBTRACT = Instruction(
    "a - b * c", Family("vmlsq_u8 vmlsq_s8 vmlsq_u16 vmlsq_s16 vmlsq_u32 vmlsq_s32")
)
MULTIPLY_ADD_BY_LANE = Instruction(
    "a + b * c[n]", Family("vmlaq_laneq_u16 vmlaq_laneq_s16 vmlaq_laneq_u32 vmlaq_laneq_s32")
)
MULTIPLY_SUBTRACT_BY_LANE = Instruction(
    "a - b * c[n]", Family("vmlsq_laneq_u16 vmlsq_laneq_s16 vmlsq_laneq_u32 vmlsq_laneq_s32")
)
ROUNDED_ADD = Instruction("a + b * c, whose product is rounded", Family("vmlaq_f32"))
ROUNDED_ADD_BY_LANE = Instruction("a + b * c[n], whose product is rounded", Family("vmlaq_laneq_f32"))
FUSED_ADD = Instruction("a + b * c", Family("vfmaq_f32 vfmaq_f64"), Family("vfmaq_f16", feature="fp16"))
FUSED_SUBTRACT = Instruction("a - b * c", Family("vfmsq_f32 vfmsq_f64"))
FUSED_ADD_BY_LANE = Instruction(
    "a + b * c[n]", Family("vfmaq_laneq_f32 vfmaq_laneq_f64"), Family("vfmaq_laneq_f16", feature="fp16")
)
FUSED_SUBTRACT_BY_LANE = Instruction("a - b * c[n]", Family("vfmsq_laneq_f32 vfmsq_laneq_f64"))
FUSED_ADD_BY_SCALAR = Instruction("a + b * the scalar c", Family("vfmaq_n_f32 vfmaq_n_f64"))

# Products of bytes, summed in 32 bits. These names end in the type of the sums.
DOT = Instruction(
    "a + the four products of the bytes of b and c in each lane",
    Family("vdotq_u32 vdotq_s32", feature="dotprod"),
)
DOT_BY_LANE = Instruction(
    "a + the four products of the bytes of each lane of b and of c[n]",
    Family("vdotq_laneq_u32 vdotq_laneq_s32", feature="dotprod"),
)
MATRIX_MULTIPLY_ADD = Instruction(
    "the 2 x 2 matrix a + the 2 x 8 matrix b times the transpose of c",
    Family("vmmlaq_u32 vmmlaq_s32", feature="i8mm"),
)

# Products of bf16, summed in f32. They round to odd, and flush subnormals to zero.
BF16_DOT = Instruction("a + the two products of b and c in each lane", Family("vbfdotq_f32", feature="bf16"))
BF16_DOT_BY_LANE = Instruction(
    "a + the two products of each lane of b and of c[n]", Family("vbfdotq_laneq_f32", feature="bf16")
)
BF16_MATRIX = Instruction(
    "the 2 x 2 matrix a + the 2 x 4 matrix b times the transpose of c", Family("vbfmmlaq_f32", feature="bf16")
)

# Whole numbers, still as floats.
FLOOR = Instruction("a rounded down", Family("vrndmq_f32 vrndmq_f64"))
CEILING = Instruction("a rounded up", Family("vrndpq_f32 vrndpq_f64"))
TRUNCATE = Instruction("a rounded towards zero", Family("vrndq_f32 vrndq_f64"))
ROUND_TO_EVEN = Instruction("a rounded, with ties to even", Family("vrndnq_f32 vrndnq_f64"))
ROUND_AWAY = Instruction("a rounded, with ties away from zero", Family("vrndaq_f32 vrndaq_f64"))

# Fixed point. Nothing overflows on the way to the result.
SATURATING_ADD = Instruction(
    "a + b, saturated",
    Family("vqaddq_u8 vqaddq_s8 vqaddq_u16 vqaddq_s16 vqaddq_u32 vqaddq_s32 vqaddq_u64 vqaddq_s64"),
)
SATURATING_SUBTRACT = Instruction(
    "a - b, saturated",
    Family("vqsubq_u8 vqsubq_s8 vqsubq_u16 vqsubq_s16 vqsubq_u32 vqsubq_s32 vqsubq_u64 vqsubq_s64"),
)
DOUBLING_HIGH = Instruction(
    "the high half of 2 * a * b, rounded and saturated", Family("vqrdmulhq_s16 vqrdmulhq_s32")
)
HALVING_ADD = Instruction(
    "(a + b) >> 1", Family("vhaddq_u8 vhaddq_s8 vhaddq_u16 vhaddq_s16 vhaddq_u32 vhaddq_s32")
)
ROUNDING_HALVING_ADD = Instruction(
    "(a + b + 1) >> 1", Family("vrhaddq_u8 vrhaddq_s8 vrhaddq_u16 vrhaddq_s16 vrhaddq_u32 vrhaddq_s32")
)

# Bits. A rounding shift adds half of its last place first.
AND = Instruction(
    "a & b", Family("vandq_u8 vandq_s8 vandq_u16 vandq_s16 vandq_u32 vandq_s32 vandq_u64 vandq_s64")
)
OR = Instruction(
    "a | b", Family("vorrq_u8 vorrq_s8 vorrq_u16 vorrq_s16 vorrq_u32 vorrq_s32 vorrq_u64 vorrq_s64")
)
XOR = Instruction(
    "a ^ b", Family("veorq_u8 veorq_s8 veorq_u16 veorq_s16 veorq_u32 veorq_s32 veorq_u64 veorq_s64")
)
NOT = Instruction("~a", Family("vmvnq_u8 vmvnq_s8 vmvnq_u16 vmvnq_s16 vmvnq_u32 vmvnq_s32"))
LEADING_ZEROS = Instruction(
    "the count of zeros above the highest one of a",
    Family("vclzq_u8 vclzq_s8 vclzq_u16 vclzq_s16 vclzq_u32 vclzq_s32"),
)
COUNT_ONES = Instruction("the count of ones in a", Family("vcntq_u8"))
SHIFT_LEFT = Instruction(
    "a << n",
    Family("vshlq_n_u8 vshlq_n_s8 vshlq_n_u16 vshlq_n_s16 vshlq_n_u32 vshlq_n_s32 vshlq_n_u64 vshlq_n_s64"),
)
SHIFT_RIGHT = Instruction(
    "a >> n",
    Family("vshrq_n_u8 vshrq_n_s8 vshrq_n_u16 vshrq_n_s16 vshrq_n_u32 vshrq_n_s32 vshrq_n_u64 vshrq_n_s64"),
)
ROUNDING_SHIFT_RIGHT = Instruction(
    "a >> n, rounded",
    Family("vrshrq_n_u8 vrshrq_n_s8 vrshrq_n_u16 vrshrq_n_s16 vrshrq_n_u32 vrshrq_n_s32 vrshrq_n_u64"),
    Family("vrshrq_n_s64"),
)
SHIFT = Instruction(
    "a << b, or a >> -b where b is negative",
    Family("vshlq_u8 vshlq_s8 vshlq_u16 vshlq_s16 vshlq_u32 vshlq_s32 vshlq_u64 vshlq_s64"),
)
ROUNDING_SHIFT = Instruction(
    "a << b, or a >> -b rounded where b is negative",
    Family("vrshlq_u8 vrshlq_s8 vrshlq_u16 vrshlq_s16 vrshlq_u32 vrshlq_s32 vrshlq_u64 vrshlq_s64"),
)
SHIFT_RIGHT_ADD = Instruction(
    "a + (b >> n)",
    Family("vsraq_n_u8 vsraq_n_s8 vsraq_n_u16 vsraq_n_s16 vsraq_n_u32 vsraq_n_s32 vsraq_n_u64 vsraq_n_s64"),
)
ROUNDING_SHIFT_RIGHT_ADD = Instruction(
    "a + (b >> n, rounded)",
    Family("vrsraq_n_u8 vrsraq_n_s8 vrsraq_n_u16 vrsraq_n_s16 vrsraq_n_u32 vrsraq_n_s32 vrsraq_n_u64"),
    Family("vrsraq_n_s64"),
)

# A comparison gives a mask: lanes of all ones where it holds, and of zeros elsewhere.
LESS = Instruction(
    "a < b",
    Family(
        "vcltq_u8 vcltq_s8 vcltq_u16 vcltq_s16 vcltq_u32 vcltq_s32 vcltq_u64 vcltq_s64 vcltq_f32 vcltq_f64"
    ),
)
LESS_OR_EQUAL = Instruction(
    "a <= b",
    Family(
        "vcleq_u8 vcleq_s8 vcleq_u16 vcleq_s16 vcleq_u32 vcleq_s32 vcleq_u64 vcleq_s64 vcleq_f32 vcleq_f64"
    ),
)
EQUAL = Instruction(
    "a == b",
    Family(
        "vceqq_u8 vceqq_s8 vceqq_u16 vceqq_s16 vceqq_u32 vceqq_s32 vceqq_u64 vceqq_s64 vceqq_f32 vceqq_f64"
    ),
)
SELECT = Instruction(
    "b where the mask a is set, and c elsewhere",
    Family(
        "vbslq_u8 vbslq_s8 vbslq_u16 vbslq_s16 vbslq_u32 vbslq_s32 vbslq_u64 vbslq_s64 vbslq_f32 vbslq_f64"
    ),
)

# Across the lanes. Floats are added in pairs of neighbours, then in pairs of pairs.
ADD_ACROSS = Instruction(
    "the sum of the lanes of a",
    Family("vaddvq_u8 vaddvq_s8 vaddvq_u16 vaddvq_s16 vaddvq_u32 vaddvq_s32 vaddvq_u64 vaddvq_s64"),
    Family("vaddvq_f32 vaddvq_f64"),
)
ADD_ACROSS_HALF = Instruction(
    "the sum of the lanes of the half register a",
    Family("vaddv_u8 vaddv_s8 vaddv_u16 vaddv_s16 vaddv_u32 vaddv_s32"),
)
ADD_PAIRS = Instruction(
    "the sum of each two neighbours in a, then in b",
    Family("vpaddq_u8 vpaddq_s8 vpaddq_u16 vpaddq_s16 vpaddq_u32 vpaddq_s32 vpaddq_u64 vpaddq_s64"),
    Family("vpaddq_f32 vpaddq_f64"),
)
MINIMUM_ACROSS = Instruction(
    "the least of the lanes of a",
    Family("vminvq_u8 vminvq_s8 vminvq_u16 vminvq_s16 vminvq_u32 vminvq_s32 vminvq_f32 vminvq_f64"),
)
MINIMUM_ACROSS_HALF = Instruction(
    "the least of the lanes of the half register a",
    Family("vminv_u8 vminv_s8 vminv_u16 vminv_s16 vminv_u32 vminv_s32"),
)
MINIMUM_PAIRS = Instruction(
    "the least of each two neighbours in a, then in b",
    Family("vpminq_u8 vpminq_s8 vpminq_u16 vpminq_s16 vpminq_u32 vpminq_s32 vpminq_f32 vpminq_f64"),
)
MAXIMUM_ACROSS = Instruction(
    "the greatest of the lanes of a",
    Family("vmaxvq_u8 vmaxvq_s8 vmaxvq_u16 vmaxvq_s16 vmaxvq_u32 vmaxvq_s32 vmaxvq_f32 vmaxvq_f64"),
)
MAXIMUM_ACROSS_HALF = Instruction(
    "the greatest of the lanes of the half register a",
    Family("vmaxv_u8 vmaxv_s8 vmaxv_u16 vmaxv_s16 vmaxv_u32 vmaxv_s32"),
)
MAXIMUM_PAIRS = Instruction(
    "the greatest of each two neighbours in a, then in b",
    Family("vpmaxq_u8 vpmaxq_s8 vpmaxq_u16 vpmaxq_s16 vpmaxq_u32 vpmaxq_s32 vpmaxq_f32 vpmaxq_f64"),
)

# GCC writes these with C's operators, so on signed lanes they must not overflow. All others may.
UNDEFINED_ON_OVERFLOW = (ADD, SUBTRACT, MULTIPLY, MULTIPLY_ADD_BY_LANE, MULTIPLY_SUBTRACT_BY_LANE)
