/* How a generated launcher describes its kernel to the shared code. Not part of the API. */
#ifndef ACL_GEN_OPENCL_KERNEL_H
#define ACL_GEN_OPENCL_KERNEL_H

#include "acl_gen_kernel.h"
#include "acl_gen_opencl.h"
#include "acl_gen_opencl_host.h"

typedef struct {
  const char *const *lines;
  cl_uint line_count;
  const acl_gen_cl_phase *phases;
  int phase_count;
  int has_long; /* else its offsets and indices have 32 bits */
} acl_gen_cl_source;

/* What call->context points to. */
typedef struct {
  const acl_gen_cl_kernel *kernel;
  cl_command_queue queue;
} acl_gen_cl_target;

typedef struct {
  size_t size;
  const void *value;
} acl_gen_cl_argument;

acl_gen_status acl_gen_cl_create(acl_gen_cl_kernel *kernel, const acl_gen_cl_source *source, cl_context context,
                                 cl_device_id device, const void *binary, size_t binary_size);
acl_gen_status acl_gen_cl_enqueue(const acl_gen_call *call, const acl_gen_cl_source *source, int phase,
                                  const acl_gen_cl_argument *arguments, cl_uint count, size_t items);

/* Runs `fill` on the host, with the constant operands and the packed data mapped there. */
acl_gen_status acl_gen_cl_fill(const acl_gen_call *call, acl_gen_status (*fill)(const acl_gen_call *));

#endif
