/* The intrinsics of every CPU, in a file that is compiled for the plainest. */
#ifndef ACL_GEN_FLEET_H
#define ACL_GEN_FLEET_H

/* Before version 16, Clang declares only those that these macros name. */
#if defined(__aarch64__) && defined(__clang__) && __clang_major__ < 16
#undef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
#undef __ARM_FEATURE_DOTPROD
#undef __ARM_FEATURE_MATMUL_INT8
#define __ARM_FEATURE_FP16_VECTOR_ARITHMETIC 1
#define __ARM_FEATURE_DOTPROD 1
#define __ARM_FEATURE_MATMUL_INT8 1
#endif

#include "acl_gen_cpu.h"
#include "acl_gen_neon.h"

#endif
