/* The NEON intrinsics: Arm's own on AArch64, and elsewhere SIMDe's, for tests on a development machine. */
#ifndef ACL_GEN_NEON_H
#define ACL_GEN_NEON_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC system_header /* one of these may be an argument of another */
/* With its own, GCC copies the sums from register to register inside a loop. */
#define vfmaq_laneq_f32(a, b, c, lane) __extension__({ \
    float32x4_t acl_gen_sum = (a); \
    __asm__("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(acl_gen_sum) : "w"(b), "w"(c), "i"(lane)); \
    acl_gen_sum; })
/* GCC takes two instructions for its own, wherever a lane is used twice. */
#define vfmaq_laneq_f16(a, b, c, lane) __extension__({ \
    float16x8_t acl_gen_sum = (a); \
    __asm__("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(acl_gen_sum) : "w"(b), "x"(c), "i"(lane)); \
    acl_gen_sum; })
#endif
#else
#include "acl_gen_simde.h"
#endif

#endif
