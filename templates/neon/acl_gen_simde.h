/* NEON through SIMDe, on machines that are not AArch64. Add SIMDe 0.8.2 to the include path, and link libm.
 *
 * Where SIMDe's result differs from Arm's, the intrinsic is replaced by one that works lane by lane.
 */
#ifndef ACL_GEN_SIMDE_H
#define ACL_GEN_SIMDE_H

#if defined(__GNUC__)
#pragma GCC system_header
#endif

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/simde-common.h>
#if defined(__GNUC__)
/* Arm's instructions wrap, and SIMDe writes them with signed C operators, which a sanitizer would report. */
#undef SIMDE_FUNCTION_ATTRIBUTES
#define SIMDE_FUNCTION_ATTRIBUTES \
  static inline __attribute__((always_inline, no_sanitize("shift", "signed-integer-overflow")))
#endif
#include <simde/arm/neon.h>

#include <math.h>

#define ACL_GEN_LANES(type, vector) (simde_##type##_to_private(vector).values)
#define ACL_GEN_LANEWISE(result, lane) \
  simde_##result##_private r; \
  for (size_t i = 0; i < sizeof r.values / sizeof r.values[0]; i++) { \
    lane; \
  } \
  return simde_##result##_from_private(r)
#define ACL_GEN_LANE(type, name) const __typeof__(ACL_GEN_LANES(type, name##s)[0]) name = ACL_GEN_LANES(type, name##s)[i]

#define ACL_GEN_UNARY(name, result, type, value) \
  static inline result##_t name(type##_t as) { \
    ACL_GEN_LANEWISE(result, ACL_GEN_LANE(type, a); r.values[i] = value); \
  }
#define ACL_GEN_BINARY(name, type, value) \
  static inline type##_t name(type##_t as, type##_t bs) { \
    ACL_GEN_LANEWISE(type, ACL_GEN_LANE(type, a); ACL_GEN_LANE(type, b); r.values[i] = value); \
  }
#define ACL_GEN_TERNARY(name, type, value) \
  static inline type##_t name(type##_t as, type##_t bs, type##_t cs) { \
    ACL_GEN_LANEWISE(type, ACL_GEN_LANE(type, a); ACL_GEN_LANE(type, b); ACL_GEN_LANE(type, c); r.values[i] = value); \
  }
#define ACL_GEN_ACROSS(name, combine) \
  static inline float name(float32x4_t a) { \
    const float low = combine(vgetq_lane_f32(a, 0), vgetq_lane_f32(a, 1)); \
    const float high = combine(vgetq_lane_f32(a, 2), vgetq_lane_f32(a, 3)); \
    return combine(low, high); \
  }
#define ACL_GEN_ACROSS_TWO(name, combine) \
  static inline double name(float64x2_t a) { return combine(vgetq_lane_f64(a, 0), vgetq_lane_f64(a, 1)); }
#define ACL_GEN_PAIRWISE(name, type, suffix, combine) \
  static inline type##_t name(type##_t a, type##_t b) { \
    return combine(vuzp1q_##suffix(a, b), vuzp2q_##suffix(a, b)); \
  }
#define ACL_GEN_SATURATING(name, type, low, high) \
  static inline type name(double a) { \
    return a != a ? 0 : a <= (double)low ? low : a >= (double)high ? high : (type)a; \
  }

ACL_GEN_SATURATING(acl_gen_host_s32, int32_t, INT32_MIN, INT32_MAX)
ACL_GEN_SATURATING(acl_gen_host_u32, uint32_t, 0, UINT32_MAX)
ACL_GEN_SATURATING(acl_gen_host_s64, int64_t, INT64_MIN, INT64_MAX)
ACL_GEN_SATURATING(acl_gen_host_u64, uint64_t, 0, UINT64_MAX)

#define acl_gen_host_add(a, b) ((a) + (b))
#define acl_gen_host_min(a, b) ((a) != (a) || (a) < (b) || ((a) == (b) && signbit(a)) ? (a) : (b))
#define acl_gen_host_max(a, b) ((a) != (a) || (a) > (b) || ((a) == (b) && signbit(b)) ? (a) : (b))

/* Conversions to integers saturate, and give 0 for NaN. */
#undef vcvtq_s32_f32
ACL_GEN_UNARY(vcvtq_s32_f32, int32x4, float32x4, acl_gen_host_s32(a))
#undef vcvtnq_s32_f32
ACL_GEN_UNARY(vcvtnq_s32_f32, int32x4, float32x4, acl_gen_host_s32(rint(a)))
#undef vcvtaq_s32_f32
ACL_GEN_UNARY(vcvtaq_s32_f32, int32x4, float32x4, acl_gen_host_s32(round(a)))
#undef vcvtmq_s32_f32
ACL_GEN_UNARY(vcvtmq_s32_f32, int32x4, float32x4, acl_gen_host_s32(floor(a)))
#undef vcvtpq_s32_f32
ACL_GEN_UNARY(vcvtpq_s32_f32, int32x4, float32x4, acl_gen_host_s32(ceil(a)))
#undef vcvtq_u32_f32
ACL_GEN_UNARY(vcvtq_u32_f32, uint32x4, float32x4, acl_gen_host_u32(a))
#undef vcvtnq_u32_f32
ACL_GEN_UNARY(vcvtnq_u32_f32, uint32x4, float32x4, acl_gen_host_u32(rint(a)))
#undef vcvtaq_u32_f32
ACL_GEN_UNARY(vcvtaq_u32_f32, uint32x4, float32x4, acl_gen_host_u32(round(a)))
#undef vcvtmq_u32_f32
ACL_GEN_UNARY(vcvtmq_u32_f32, uint32x4, float32x4, acl_gen_host_u32(floor(a)))
#undef vcvtpq_u32_f32
ACL_GEN_UNARY(vcvtpq_u32_f32, uint32x4, float32x4, acl_gen_host_u32(ceil(a)))
#undef vcvtq_s64_f64
ACL_GEN_UNARY(vcvtq_s64_f64, int64x2, float64x2, acl_gen_host_s64(a))
#undef vcvtnq_s64_f64
ACL_GEN_UNARY(vcvtnq_s64_f64, int64x2, float64x2, acl_gen_host_s64(rint(a)))
#undef vcvtaq_s64_f64
ACL_GEN_UNARY(vcvtaq_s64_f64, int64x2, float64x2, acl_gen_host_s64(round(a)))
#undef vcvtmq_s64_f64
ACL_GEN_UNARY(vcvtmq_s64_f64, int64x2, float64x2, acl_gen_host_s64(floor(a)))
#undef vcvtpq_s64_f64
ACL_GEN_UNARY(vcvtpq_s64_f64, int64x2, float64x2, acl_gen_host_s64(ceil(a)))
#undef vcvtq_u64_f64
ACL_GEN_UNARY(vcvtq_u64_f64, uint64x2, float64x2, acl_gen_host_u64(a))
#undef vcvtnq_u64_f64
ACL_GEN_UNARY(vcvtnq_u64_f64, uint64x2, float64x2, acl_gen_host_u64(rint(a)))
#undef vcvtaq_u64_f64
ACL_GEN_UNARY(vcvtaq_u64_f64, uint64x2, float64x2, acl_gen_host_u64(round(a)))
#undef vcvtmq_u64_f64
ACL_GEN_UNARY(vcvtmq_u64_f64, uint64x2, float64x2, acl_gen_host_u64(floor(a)))
#undef vcvtpq_u64_f64
ACL_GEN_UNARY(vcvtpq_u64_f64, uint64x2, float64x2, acl_gen_host_u64(ceil(a)))

/* A fused multiply-add rounds once. */
#undef vfmaq_f32
ACL_GEN_TERNARY(vfmaq_f32, float32x4, fmaf(b, c, a))
#undef vfmsq_f32
ACL_GEN_TERNARY(vfmsq_f32, float32x4, fmaf(-b, c, a))
#undef vfmaq_f64
ACL_GEN_TERNARY(vfmaq_f64, float64x2, fma(b, c, a))
#undef vfmsq_f64
ACL_GEN_TERNARY(vfmsq_f64, float64x2, fma(-b, c, a))

#undef vfmaq_n_f32
#define vfmaq_n_f32(a, b, c) vfmaq_f32(a, b, vdupq_n_f32(c))
#undef vfmaq_laneq_f32
#define vfmaq_laneq_f32(a, b, c, lane) vfmaq_n_f32(a, b, vgetq_lane_f32(c, lane))
#undef vfmaq_n_f64
#define vfmaq_n_f64(a, b, c) vfmaq_f64(a, b, vdupq_n_f64(c))
#undef vfmaq_laneq_f64
#define vfmaq_laneq_f64(a, b, c, lane) vfmaq_n_f64(a, b, vgetq_lane_f64(c, lane))
#undef vfmaq_lane_f32
#define vfmaq_lane_f32(a, b, c, lane) vfmaq_n_f32(a, b, vget_lane_f32(c, lane))
#undef vfmsq_n_f32
#define vfmsq_n_f32(a, b, c) vfmsq_f32(a, b, vdupq_n_f32(c))
#undef vfmsq_laneq_f32
#define vfmsq_laneq_f32(a, b, c, lane) vfmsq_n_f32(a, b, vgetq_lane_f32(c, lane))
#undef vfmsq_n_f64
#define vfmsq_n_f64(a, b, c) vfmsq_f64(a, b, vdupq_n_f64(c))
#undef vfmsq_laneq_f64
#define vfmsq_laneq_f64(a, b, c, lane) vfmsq_n_f64(a, b, vgetq_lane_f64(c, lane))
#undef vfmsq_lane_f32
#define vfmsq_lane_f32(a, b, c, lane) vfmsq_n_f32(a, b, vget_lane_f32(c, lane))

/* Minima and maxima keep NaN, and put -0 below +0. Reductions go pair by pair. */
#undef vminq_f32
ACL_GEN_BINARY(vminq_f32, float32x4, acl_gen_host_min(a, b))
#undef vmaxq_f32
ACL_GEN_BINARY(vmaxq_f32, float32x4, acl_gen_host_max(a, b))
#undef vminq_f64
ACL_GEN_BINARY(vminq_f64, float64x2, acl_gen_host_min(a, b))
#undef vmaxq_f64
ACL_GEN_BINARY(vmaxq_f64, float64x2, acl_gen_host_max(a, b))
#undef vminvq_f32
ACL_GEN_ACROSS(vminvq_f32, acl_gen_host_min)
#undef vmaxvq_f32
ACL_GEN_ACROSS(vmaxvq_f32, acl_gen_host_max)
#undef vaddvq_f32
ACL_GEN_ACROSS(vaddvq_f32, acl_gen_host_add)
#undef vminvq_f64
ACL_GEN_ACROSS_TWO(vminvq_f64, acl_gen_host_min)
#undef vmaxvq_f64
ACL_GEN_ACROSS_TWO(vmaxvq_f64, acl_gen_host_max)
#undef vaddvq_f64
ACL_GEN_ACROSS_TWO(vaddvq_f64, acl_gen_host_add)
#undef vpminq_f32
ACL_GEN_PAIRWISE(vpminq_f32, float32x4, f32, vminq_f32)
#undef vpmaxq_f32
ACL_GEN_PAIRWISE(vpmaxq_f32, float32x4, f32, vmaxq_f32)
#undef vpminq_f64
ACL_GEN_PAIRWISE(vpminq_f64, float64x2, f64, vminq_f64)
#undef vpmaxq_f64
ACL_GEN_PAIRWISE(vpmaxq_f64, float64x2, f64, vmaxq_f64)

/* Rounding keeps the sign of zero, and the absolute value drops it. */
#undef vrndnq_f32
ACL_GEN_UNARY(vrndnq_f32, float32x4, float32x4, rintf(a))
#undef vrndnq_f64
ACL_GEN_UNARY(vrndnq_f64, float64x2, float64x2, rint(a))
#undef vabsq_f16
#define vabsq_f16(a) vreinterpretq_f16_u16(vandq_u16(vreinterpretq_u16_f16(a), vdupq_n_u16(0x7fff)))

/* Minima and maxima of f16 go through f32, which holds each exactly. */
#define ACL_GEN_THROUGH_F32(name, wide) \
  static inline float16x8_t name(float16x8_t a, float16x8_t b) { \
    const float32x4_t low = wide(vcvt_f32_f16(vget_low_f16(a)), vcvt_f32_f16(vget_low_f16(b))); \
    return vcvt_high_f16_f32(vcvt_f16_f32(low), wide(vcvt_high_f32_f16(a), vcvt_high_f32_f16(b))); \
  }
#undef vminq_f16
ACL_GEN_THROUGH_F32(vminq_f16, vminq_f32)
#undef vmaxq_f16
ACL_GEN_THROUGH_F32(vmaxq_f16, vmaxq_f32)

/* The square of the lowest value saturates. */
#undef vqrdmulhq_s16
ACL_GEN_BINARY(vqrdmulhq_s16, int16x8, a == INT16_MIN && b == a ? INT16_MAX : (a * b + (1 << 14)) >> 15)

/* A rounding shift cannot overflow as it adds half of the last place. The count is the low byte of b. */
#define ACL_GEN_ROUNDING_SHIFT(name, type, counts, bits) \
  static inline type##_t name(type##_t as, counts##_t bs) { \
    ACL_GEN_LANEWISE(type, ACL_GEN_LANE(type, a); const int n = (int8_t)ACL_GEN_LANES(counts, bs)[i]; \
                     if (n >= bits || n < -bits) r.values[i] = 0; \
                     else if (n >= 0) r.values[i] = (uint64_t)a << n; \
                     else r.values[i] = (a >> (-n - 1) >> 1) + (a >> (-n - 1) & 1)); \
  }
#undef vrshlq_u32
ACL_GEN_ROUNDING_SHIFT(vrshlq_u32, uint32x4, int32x4, 32)
#undef vrshlq_s32
ACL_GEN_ROUNDING_SHIFT(vrshlq_s32, int32x4, int32x4, 32)
#undef vrshlq_u64
ACL_GEN_ROUNDING_SHIFT(vrshlq_u64, uint64x2, int64x2, 64)
#undef vrshlq_s64
ACL_GEN_ROUNDING_SHIFT(vrshlq_s64, int64x2, int64x2, 64)

/* Arm's estimate is that for the middle of the numbers that share the first 8 bits, rounded to 9 bits. */
static inline float acl_gen_host_rsqrt_estimate(float a) {
  int exponent = 0;
  double fraction = frexp(a, &exponent);
  fraction = frexp(1 / sqrt(ldexp((floor(fraction * 256) + 0.5) / 256, exponent)), &exponent);
  return a == 0 ? 1 / a : (float)ldexp(rint(fraction * 512) / 512, exponent);
}
#undef vrsqrteq_f32
ACL_GEN_UNARY(vrsqrteq_f32, float32x4, float32x4, acl_gen_host_rsqrt_estimate(a))

/* A fused multiply-add of f16 rounds once. Its exact result fits a double, or lies far from any tie. */
static inline float acl_gen_host_odd(double exact) {
  float near = (float)exact;
  uint32_t bits;
  if ((double)near == exact || exact != exact) return near;
  memcpy(&bits, &near, sizeof bits);
  bits = (bits - (fabs((double)near) > fabs(exact))) | 1;
  memcpy(&near, &bits, sizeof bits);
  return near;
}
static inline float32x4_t acl_gen_host_fma_odd(float32x4_t as, float32x4_t bs, float32x4_t cs) {
  ACL_GEN_LANEWISE(float32x4, ACL_GEN_LANE(float32x4, a); ACL_GEN_LANE(float32x4, b); ACL_GEN_LANE(float32x4, c);
                   r.values[i] = acl_gen_host_odd((double)b * c + a));
}
#undef vfmaq_f16
static inline float16x8_t vfmaq_f16(float16x8_t a, float16x8_t b, float16x8_t c) {
  const float32x4_t low = acl_gen_host_fma_odd(vcvt_f32_f16(vget_low_f16(a)), vcvt_f32_f16(vget_low_f16(b)),
                                               vcvt_f32_f16(vget_low_f16(c)));
  const float32x4_t high = acl_gen_host_fma_odd(vcvt_high_f32_f16(a), vcvt_high_f32_f16(b), vcvt_high_f32_f16(c));
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}
#undef vfmaq_laneq_f16
#define vfmaq_laneq_f16(a, b, c, lane) \
  vfmaq_f16(a, b, vreinterpretq_f16_u16(vdupq_laneq_u16(vreinterpretq_u16_f16(c), lane)))

/* Products of bf16 and their sums round to odd, and take subnormals as zero. */
static inline float acl_gen_host_flushed(double exact) {
  if (fabs(exact) >= 0x1p128) return (float)copysign(INFINITY, exact);
  return fabs(exact) < 0x1p-126 ? (float)copysign(0, exact) : acl_gen_host_odd(exact);
}
static inline float acl_gen_host_odd_sum(double a, double b) {
  const double large = fabs(a) < fabs(b) ? b : a, small = fabs(a) < fabs(b) ? a : b;
  /* A term that a double would lose still makes the sum inexact. */
  const int is_lost = small != 0 && isfinite(large) && fabs(small) < fabs(large) * 0x1p-28;
  return acl_gen_host_flushed(large + (is_lost ? copysign(large * 0x1p-28, small) : small));
}
static inline float acl_gen_host_bfdot(float sum, uint32_t a, uint32_t b) {
  const uint32_t bits[] = {a << 16, b << 16, a & 0xffff0000u, b & 0xffff0000u};
  float x[4];
  memcpy(x, bits, sizeof x);
  for (int i = 0; i < 4; i++) x[i] = acl_gen_host_flushed(x[i]);
  const float pair = acl_gen_host_odd_sum(acl_gen_host_flushed((double)x[0] * x[1]), acl_gen_host_flushed((double)x[2] * x[3]));
  return acl_gen_host_odd_sum(acl_gen_host_flushed(sum), pair);
}
#define bfloat16x8_t uint32x4_t
#undef vreinterpretq_bf16_u16
#define vreinterpretq_bf16_u16 vreinterpretq_u32_u16
#undef vbfdotq_f32
static inline float32x4_t vbfdotq_f32(float32x4_t as, uint32x4_t bs, uint32x4_t cs) {
  ACL_GEN_LANEWISE(float32x4, ACL_GEN_LANE(float32x4, a); ACL_GEN_LANE(uint32x4, b); ACL_GEN_LANE(uint32x4, c);
                   r.values[i] = acl_gen_host_bfdot(a, b, c));
}
#undef vbfdotq_laneq_f32
#define vbfdotq_laneq_f32(a, b, c, lane) vbfdotq_f32(a, b, vdupq_laneq_u32(c, lane))
#undef vbfmmlaq_f32
static inline float32x4_t vbfmmlaq_f32(float32x4_t a, uint32x4_t b, uint32x4_t c) {
  const float32x4_t first = vbfdotq_f32(a, vtrn1q_u32(b, b), vuzp1q_u32(c, c));
  return vbfdotq_f32(first, vtrn2q_u32(b, b), vuzp2q_u32(c, c));
}

/* A widening shift may be by the whole narrow width. */
#undef vshll_n_u8
#define vshll_n_u8(a, n) vshlq_n_u16(vmovl_u8(a), n)
#undef vshll_n_s8
#define vshll_n_s8(a, n) vshlq_n_s16(vmovl_s8(a), n)
#undef vshll_n_u16
#define vshll_n_u16(a, n) vshlq_n_u32(vmovl_u16(a), n)
#undef vshll_n_s16
#define vshll_n_s16(a, n) vshlq_n_s32(vmovl_s16(a), n)
#undef vshll_n_u32
#define vshll_n_u32(a, n) vshlq_n_u64(vmovl_u32(a), n)
#undef vshll_n_s32
#define vshll_n_s32(a, n) vshlq_n_s64(vmovl_s32(a), n)
#undef vshll_high_n_u8
#define vshll_high_n_u8(a, n) vshlq_n_u16(vmovl_high_u8(a), n)
#undef vshll_high_n_s8
#define vshll_high_n_s8(a, n) vshlq_n_s16(vmovl_high_s8(a), n)
#undef vshll_high_n_u16
#define vshll_high_n_u16(a, n) vshlq_n_u32(vmovl_high_u16(a), n)
#undef vshll_high_n_s16
#define vshll_high_n_s16(a, n) vshlq_n_s32(vmovl_high_s16(a), n)
#undef vshll_high_n_u32
#define vshll_high_n_u32(a, n) vshlq_n_u64(vmovl_high_u32(a), n)
#undef vshll_high_n_s32
#define vshll_high_n_s32(a, n) vshlq_n_s64(vmovl_high_s32(a), n)

#endif
