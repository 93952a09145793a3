/* The NEON intrinsics: Arm's own on AArch64, and elsewhere SIMDe's, for tests on a development machine. */
#ifndef ACL_GEN_NEON_H
#define ACL_GEN_NEON_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#else
#include "acl_gen_simde.h"
#endif

#endif
