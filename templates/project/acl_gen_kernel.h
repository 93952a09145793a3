/* How generated code describes a kernel to the shared checks and loops. Not part of the API. */
#ifndef ACL_GEN_KERNEL_H
#define ACL_GEN_KERNEL_H

#include "acl_gen.h"

#define ACL_GEN_MAX_AXES 64
#define ACL_GEN_MAX_PACKED 32
#define ACL_GEN_MAX_SCRATCH 16

#define ACL_GEN_TRY(expression)                      \
  do {                                             \
    const acl_gen_status status_ = (expression); \
    if (status_.code != ACL_GEN_OK)              \
      return status_;                          \
  } while (0)

static inline acl_gen_status acl_gen_ok(void) {
  return (acl_gen_status){ACL_GEN_OK, "", "ok"};
}

static inline acl_gen_status acl_gen_error(acl_gen_code code, const char *operand, const char *reason) {
  return (acl_gen_status){code, operand, reason};
}

static inline acl_gen_status acl_gen_refuse(const char *reason) {
  return acl_gen_error(ACL_GEN_BAD_ARGUMENT, "", reason);
}

/* Whether sums and differences of an integer parameter, or of an array of them, stay far from overflow. */
static inline bool acl_gen_is_moderate(const void *parameter, size_t size) {
  const ptrdiff_t *numbers = parameter, limit = (ptrdiff_t)1 << (sizeof *numbers > 4 ? 48 : 30);
  for (size_t at = 0; at < size / sizeof *numbers; at++)
    if (numbers[at] <= -limit || numbers[at] >= limit)
      return false;
  return true;
}

static inline double acl_gen_magnitude(ptrdiff_t number) {
  return number < 0 ? -(double)number : (double)number;
}

/* ---- Kernels ---- */

typedef enum {
  ACL_GEN_SHARED,  /* one extent for all the operands that have the axis */
  ACL_GEN_FIXED,   /* a constant of the code */
  ACL_GEN_DERIVED  /* set by the kernel's rules */
} acl_gen_extent_kind;

typedef struct {
  acl_gen_extent_kind kind;
  bool broadcasts; /* an input may have extent 1, or lack the axis */
  ptrdiff_t extent;
  ptrdiff_t step;  /* 0 where it is not an axis of the window */
  bool whole;      /* the window cannot be cut along it */
  bool optional;   /* some output lacks it, so its window is never empty */
} acl_gen_axis;

typedef enum { ACL_GEN_INPUT, ACL_GEN_INOUT, ACL_GEN_OUTPUT } acl_gen_role;

typedef struct {
  const char *name;
  int slot;
  acl_gen_dtype dtype;
  acl_gen_role role;
  int rank;                             /* how many axes it names */
  unsigned char axes[ACL_GEN_MAX_RANK]; /* their places in the kernel's list */
  bool batched;                         /* any further axes may come first: the "..." of its declaration */
  bool constant;                        /* packing reads its data */
  bool packed_only;                     /* and running does not */
  bool with_padding;                    /* its axes span its padding too */
  bool one_scale;
  int scales_axis;                      /* from the end, where it may have several scales; else 0 */
  int padded_to;                        /* whole steps run into the last axis's padding */
  uint32_t may_overwrite;               /* bit i: it may be the very same memory as operand i */
} acl_gen_operand;

typedef struct acl_gen_call acl_gen_call;

typedef struct {
  int operand_count, axis_count;
  const acl_gen_operand *operands; /* inputs before outputs */
  const acl_gen_axis *axes;        /* those that stand for "...", then the window's, then the others */
  int batch_rank;                  /* how many stand for "..." */
  bool takes_params;
  const void *default_params;
  bool on_device;                  /* `data` is a handle, not an address */
  bool packs_each_batch;           /* the packed arrays differ along "..." */
  acl_gen_status (*rules)(acl_gen_call *call);         /* the kernel's own checks, extents and packed sizes */
  acl_gen_status (*pack)(const acl_gen_call *call);    /* fills the packed arrays */
  acl_gen_status (*compute)(const acl_gen_call *call); /* one slice of the window */
} acl_gen_kernel;

/* ---- Calls ---- */

/* An operand as the kernel's loops see it: at the current slice, with stride 0 where it broadcasts. */
typedef struct {
  const acl_gen_tensor *tensor;
  void *data;       /* the first element, on the host */
  ptrdiff_t offset; /* the same, in elements from the tensor's `data` */
  ptrdiff_t strides[ACL_GEN_MAX_RANK + 1];
  float scale;
  int32_t zero_point;
  const float *scales;
  ptrdiff_t scales_stride;
} acl_gen_view;

struct acl_gen_call {
  const acl_gen_kernel *kernel;
  const void *params;
  void *context; /* the caller's, for `pack` and `compute` */
  int batch_rank;
  ptrdiff_t batch[ACL_GEN_MAX_RANK];          /* the tensors' own "..." */
  ptrdiff_t extents[ACL_GEN_MAX_AXES];        /* by the kernel's axes */
  acl_gen_range window[ACL_GEN_MAX_RANK + 1]; /* likewise */
  acl_gen_view views[ACL_GEN_PACK_CAPACITY];
  const acl_gen_tensor *packed;
  int packed_count;
  size_t packed_size, packed_start, packed_offsets[ACL_GEN_MAX_PACKED]; /* in bytes */
  const acl_gen_tensor *workspace;
  int scratch_count;
  size_t workspace_size, scratch_offsets[ACL_GEN_MAX_SCRATCH]; /* likewise */
};

static inline size_t acl_gen_aligned_bytes(ptrdiff_t count, size_t element_size) {
  const size_t spare = ACL_GEN_PACKED_ALIGNMENT - 1;
  return ((size_t)(count > 0 ? count : 0) * element_size + spare) & ~spare;
}

/* Makes room for the next packed array. */
static inline void acl_gen_reserve(acl_gen_call *call, ptrdiff_t count, size_t element_size) {
  call->packed_offsets[call->packed_count++] = call->packed_size;
  call->packed_size += acl_gen_aligned_bytes(count, element_size);
}

/* Makes room in the workspace for the next array that one phase passes to another. */
static inline void acl_gen_reserve_scratch(acl_gen_call *call, ptrdiff_t count, size_t element_size) {
  call->scratch_offsets[call->scratch_count++] = call->workspace_size;
  call->workspace_size += acl_gen_aligned_bytes(count, element_size);
}

/* Where such an array starts, in bytes from the `data` of slot INT_1. */
static inline size_t acl_gen_scratch_offset(const acl_gen_call *call, int array) {
  return call->workspace->offset + call->scratch_offsets[array];
}

static inline void *acl_gen_scratch(const acl_gen_call *call, int array) {
  return (void *)((uintptr_t)call->workspace->data + acl_gen_scratch_offset(call, array));
}

/* Where a packed array starts, in bytes from the `data` of slot INT_0. */
static inline size_t acl_gen_packed_offset(const acl_gen_call *call, int array) {
  return call->packed->offset + call->packed_start + call->packed_offsets[array];
}

static inline void *acl_gen_packed(const acl_gen_call *call, int array) {
  return (void *)((uintptr_t)call->packed->data + acl_gen_packed_offset(call, array));
}

/* `axis` counts from the end: -1 is the last. */
acl_gen_range acl_gen_valid(const acl_gen_call *call, int operand, int axis);
ptrdiff_t acl_gen_extent(const acl_gen_call *call, int operand, int axis);
ptrdiff_t acl_gen_stride(const acl_gen_call *call, int operand, int axis);

acl_gen_status acl_gen_check_layout(const acl_gen_tensor *tensor, const char *name);
acl_gen_status acl_gen_check(acl_gen_call *call, const acl_gen_kernel *kernel, const acl_gen_pack *pack,
                             const void *params);
acl_gen_status acl_gen_check_memory(const acl_gen_call *call, bool packing);
acl_gen_window acl_gen_full_window(const acl_gen_call *call);

/* What each kernel's public functions call. */
acl_gen_status acl_gen_validate(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params);
acl_gen_status acl_gen_configure(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                 acl_gen_window *window);
acl_gen_status acl_gen_packed_size(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                   size_t *bytes);
acl_gen_status acl_gen_workspace_size(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                      size_t *bytes);
acl_gen_status acl_gen_prepare(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                               void *context);
acl_gen_status acl_gen_run(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const acl_gen_window *window,
                           const void *params, void *context);

#endif
