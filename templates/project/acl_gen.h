/* The types that all generated kernels share: statuses, tensors, packs and windows.
 *
 * Axes are in numpy order, outermost first, and strides count elements. Nothing here allocates or keeps
 * state, so any function may run on many threads at once.
 */
#ifndef ACL_GEN_H
#define ACL_GEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ACL_GEN_ABI_VERSION 1
#define ACL_GEN_MAX_RANK 6
#define ACL_GEN_PACK_CAPACITY 32
#define ACL_GEN_PACKED_ALIGNMENT 16

/* ---- Statuses ---- */

typedef enum {
  ACL_GEN_OK = 0,
  ACL_GEN_MISSING,          /* a slot, its data or an argument is absent */
  ACL_GEN_READ_ONLY,        /* an output is a const entry of the pack */
  ACL_GEN_BAD_TYPE,
  ACL_GEN_BAD_SHAPE,
  ACL_GEN_BAD_LAYOUT,       /* strides, padding, valid region or alignment */
  ACL_GEN_BAD_QUANTIZATION,
  ACL_GEN_BAD_ARGUMENT,     /* the call breaks one of the kernel's own rules */
  ACL_GEN_BAD_WINDOW,
  ACL_GEN_OVERLAP,
  ACL_GEN_DEVICE_ERROR
} acl_gen_code;

/* Both strings are static and never NULL. `operand` is "" where no single one is at fault. */
typedef struct {
  acl_gen_code code;
  const char *operand;
  const char *reason;
} acl_gen_status;

/* ---- Tensors ---- */

typedef enum {
  ACL_GEN_EMPTY = 0, /* an output that is not described yet: NAME_configure infers it */
  ACL_GEN_U8, ACL_GEN_S8, ACL_GEN_U16, ACL_GEN_S16, ACL_GEN_U32, ACL_GEN_S32, ACL_GEN_U64, ACL_GEN_S64,
  ACL_GEN_F16, ACL_GEN_F32, ACL_GEN_F64,
  ACL_GEN_QASYMM8, ACL_GEN_QASYMM8_SIGNED, ACL_GEN_QSYMM8, ACL_GEN_QSYMM16
} acl_gen_dtype;

typedef struct { ptrdiff_t before, after; } acl_gen_padding;
typedef struct { ptrdiff_t start, end; } acl_gen_range;

/* real = (q - zero_point) * scale. Where `scales` is not NULL, it has one for each entry of `axis`. */
typedef struct {
  float scale;
  int32_t zero_point;
  const float *scales;
  int axis;
} acl_gen_quantization;

typedef struct {
  const void *data; /* written only through a mutable entry of a pack; for OpenCL, the cl_mem */
  size_t offset;    /* bytes from `data` to the first element */
  acl_gen_dtype dtype;
  int rank;
  ptrdiff_t shape[ACL_GEN_MAX_RANK];
  ptrdiff_t strides[ACL_GEN_MAX_RANK];       /* an input's may be zero or negative */
  acl_gen_padding padding[ACL_GEN_MAX_RANK]; /* elements that the tensor owns outside its shape */
  acl_gen_range valid[ACL_GEN_MAX_RANK];     /* the elements that hold meaningful values */
  acl_gen_quantization quantization;
} acl_gen_tensor;

/* An output for NAME_configure to infer. It keeps the `data` and any quantization that you set. */
acl_gen_tensor acl_gen_empty_tensor(void);

/* A tensor in C order with no gaps. `data` may be NULL until it is run. */
acl_gen_tensor acl_gen_dense_tensor(const void *data, acl_gen_dtype dtype, int rank, const ptrdiff_t *shape);

/* A tensor with its own strides, such as a camera's frame with gaps between its rows. They count elements. */
acl_gen_tensor acl_gen_strided_tensor(const void *data, acl_gen_dtype dtype, int rank, const ptrdiff_t *shape,
                                      const ptrdiff_t *strides);

/* Lays a tensor out in C order inside `padding`, one entry for each axis. `data` is the padding's start. */
void acl_gen_set_padding(acl_gen_tensor *tensor, const acl_gen_padding *padding);

/* The bytes to allocate at `data`, padding included; 0 for a description that is not valid. */
size_t acl_gen_tensor_bytes(const acl_gen_tensor *tensor);

size_t acl_gen_element_size(acl_gen_dtype dtype);

typedef struct { acl_gen_padding axes[ACL_GEN_MAX_RANK]; } acl_gen_padding_info;

acl_gen_padding_info acl_gen_get_padding_info(const acl_gen_tensor *tensor);
bool acl_gen_has_padding_changed(const acl_gen_padding_info *snapshot, const acl_gen_tensor *tensor);

/* ---- Packs ---- */

/* Compute Library's slot ids. Input i of a kernel that takes a list is in ACL_GEN_SRC_VEC + i. */
enum {
  ACL_GEN_SRC_0 = 0, ACL_GEN_SRC_1, ACL_GEN_SRC_2, ACL_GEN_SRC_3, ACL_GEN_SRC_4, ACL_GEN_SRC_5, ACL_GEN_SRC_6,
  ACL_GEN_DST_0 = 30, ACL_GEN_DST_1, ACL_GEN_DST_2,
  ACL_GEN_INT_0 = 50, ACL_GEN_INT_1, ACL_GEN_INT_2, ACL_GEN_INT_3, ACL_GEN_INT_4,
  ACL_GEN_SRC_VEC = 256, ACL_GEN_DST_VEC = 512, ACL_GEN_INT_VEC = 1024,
  ACL_GEN_SRC = 0, ACL_GEN_BIAS = 2, ACL_GEN_DST = 30, ACL_GEN_INT = 50
};

typedef struct {
  int slot;
  bool is_mutable;
  const acl_gen_tensor *tensor;
} acl_gen_pack_entry;

/* The tensors of one call, by slot. It points to their descriptions, which must outlive it. */
typedef struct {
  int size;
  acl_gen_pack_entry entries[ACL_GEN_PACK_CAPACITY];
} acl_gen_pack;

acl_gen_pack acl_gen_empty_pack(void);

/* Adding to a slot again replaces its tensor. Both return false where the pack is full. */
bool acl_gen_add_tensor(acl_gen_pack *pack, int slot, acl_gen_tensor *tensor);
bool acl_gen_add_const_tensor(acl_gen_pack *pack, int slot, const acl_gen_tensor *tensor);
void acl_gen_remove_tensor(acl_gen_pack *pack, int slot);

/* NULL where the slot is empty, and from the first where its entry is const. */
acl_gen_tensor *acl_gen_get_tensor(const acl_gen_pack *pack, int slot);
const acl_gen_tensor *acl_gen_get_const_tensor(const acl_gen_pack *pack, int slot);

/* ---- Windows ---- */

/* A half-open range that may be cut at multiples of `step`. Its last step may be short. */
typedef struct { ptrdiff_t start, end, step; } acl_gen_dimension;

/* The part of the outputs that one call of NAME_run computes. */
typedef struct {
  int rank;
  int collapsed; /* how many more axes the last dimension counts through, in C order */
  acl_gen_dimension axes[ACL_GEN_MAX_RANK];
} acl_gen_window;

/* Part `part` of `parts` that cover the window and differ by at most a step; some may be empty. The first
 * cuts the outermost axis that has a step for each part, or else the one with most steps. */
acl_gen_window acl_gen_split_window(const acl_gen_window *window, int part, int parts);
acl_gen_window acl_gen_split_window_along(const acl_gen_window *window, int axis, int part, int parts);

/* Slice `index`, in C order, of those that keep the innermost `rank` axes and take one step of each other.
 * Returns false past the last. */
bool acl_gen_slice_window(const acl_gen_window *window, int rank, size_t index, acl_gen_window *slice);

/* Makes the axes from `first` on into one, which splits more evenly than any of them. Returns false, and
 * changes nothing, unless those after `first` are as in `full` and only the last has steps. */
bool acl_gen_collapse_window(acl_gen_window *window, const acl_gen_window *full, int first);

#ifdef __cplusplus
}
#endif

#endif
