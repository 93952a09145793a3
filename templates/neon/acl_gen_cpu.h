/* For a library that has code for several CPUs: the features of the one that it runs on.
 *
 * Linux, Android and macOS are asked. Elsewhere, or with -DACL_GEN_CALLER_GIVES_FEATURES, you define
 * acl_gen_cpu_features. It must give the same answer each time, with only the features that all cores have.
 */
#ifndef ACL_GEN_CPU_H
#define ACL_GEN_CPU_H

enum { ACL_GEN_HAS_FP16 = 1, ACL_GEN_HAS_DOTPROD = 2, ACL_GEN_HAS_I8MM = 4 };

#if defined(ACL_GEN_CALLER_GIVES_FEATURES) || (defined(__aarch64__) && !defined(__linux__) && !defined(__APPLE__))
#ifdef __cplusplus
extern "C"
#endif
unsigned acl_gen_cpu_features(void);

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static inline unsigned acl_gen_cpu_features(void) {
  enum { FP16_BIT = 10, DOTPROD_BIT = 20, I8MM_BIT = 13 }; /* of <asm/hwcap.h>, whose older versions lack them */
  const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  return (first >> FP16_BIT & 1 ? ACL_GEN_HAS_FP16 : 0) | (first >> DOTPROD_BIT & 1 ? ACL_GEN_HAS_DOTPROD : 0) |
         (second >> I8MM_BIT & 1 ? ACL_GEN_HAS_I8MM : 0);
}

#elif defined(__aarch64__)
#include <sys/types.h>

#include <sys/sysctl.h>

static inline unsigned acl_gen_if_present(const char *key, unsigned feature) {
  int is_present = 0;
  size_t size = sizeof is_present;
  return sysctlbyname(key, &is_present, &size, NULL, 0) == 0 && is_present ? feature : 0;
}

static inline unsigned acl_gen_cpu_features(void) {
  return acl_gen_if_present("hw.optional.arm.FEAT_FP16", ACL_GEN_HAS_FP16) |
         acl_gen_if_present("hw.optional.arm.FEAT_DotProd", ACL_GEN_HAS_DOTPROD) |
         acl_gen_if_present("hw.optional.arm.FEAT_I8MM", ACL_GEN_HAS_I8MM);
}

#else
/* A development machine, which runs NEON code through SIMDe. */
static inline unsigned acl_gen_cpu_features(void) { return 0; }
#endif

static inline int acl_gen_has(unsigned features, unsigned wanted) { return (features & wanted) == wanted; }

#endif
