/* What all generated OpenCL launchers share.
 *
 * A tensor's `data` is a cl_mem, and its `offset` counts bytes into that. NAME_run only enqueues, on a queue that
 * must be in order. One acl_gen_cl_kernel serves one thread at a time.
 */
#ifndef ACL_GEN_OPENCL_H
#define ACL_GEN_OPENCL_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

#include "acl_gen.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ACL_GEN_CL_MAX_PHASES 16

/* A built kernel, which NAME_create fills in. */
typedef struct {
  cl_program program; /* kept after a failed build too, for clGetProgramBuildInfo */
  cl_kernel kernel;
  bool from_binary;   /* the binary that was given served, so nothing was compiled */
  size_t group_size;
  uint64_t key;       /* of the source, the device and its driver */
  const void *source;
  /* Some kernels take several launches. `kernel` and `group_size` are those of the first. */
  cl_kernel phase_kernels[ACL_GEN_CL_MAX_PHASES];
  size_t phase_group_sizes[ACL_GEN_CL_MAX_PHASES];
} acl_gen_cl_kernel;

/* Safe after a failed NAME_create, and twice. */
void acl_gen_cl_release(acl_gen_cl_kernel *kernel);

/* To skip the compiler next time, store these bytes and give them to NAME_create. It compiles anyway where they
 * are damaged, or for other code, another device or another driver. The size is 0 if there is no binary. */
size_t acl_gen_cl_binary_size(const acl_gen_cl_kernel *kernel);
acl_gen_status acl_gen_cl_save_binary(const acl_gen_cl_kernel *kernel, void *binary, size_t size);

#ifdef __cplusplus
}
#endif

#endif
