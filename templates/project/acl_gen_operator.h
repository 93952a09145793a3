/* What the functions of operators share: their tensors, temporaries and launches. Not part of the API. */
#ifndef ACL_GEN_OPERATOR_H
#define ACL_GEN_OPERATOR_H

#include "acl_gen_kernel.h"

/* An operator walks its plan once to check and measure it, and to run it, once more. */
typedef enum { ACL_GEN_CHECKING, ACL_GEN_CONFIGURING, ACL_GEN_RUNNING } acl_gen_purpose;

typedef struct {
  acl_gen_purpose purpose;
  const acl_gen_pack *pack;
  size_t temporary_bytes, workspace_size; /* what a launch borrows lies after the temporaries */
  int input_count, port_count;
  acl_gen_tensor ports[ACL_GEN_PACK_CAPACITY], borrowed[2];
  const char *names[ACL_GEN_PACK_CAPACITY];
} acl_gen_operation;

static inline acl_gen_status acl_gen_take_input(acl_gen_operation *operation, int slot, const char *name,
                                                acl_gen_dtype dtype, int rank) {
  const acl_gen_tensor *tensor = operation->pack ? acl_gen_get_const_tensor(operation->pack, slot) : NULL;
  if (!tensor)
    return acl_gen_error(ACL_GEN_MISSING, name, "its slot of the pack is empty");
  if (tensor->dtype != dtype)
    return acl_gen_error(ACL_GEN_BAD_TYPE, name, "it is not of the type that the header gives");
  if (tensor->rank != rank)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "it does not have the axes that the header gives");
  ACL_GEN_TRY(acl_gen_check_layout(tensor, name));
  for (int axis = 0; axis < rank; axis++)
    if (tensor->shape[axis] < 1 || (int64_t)tensor->shape[axis] > INT32_MAX)
      return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "an operator takes extents from 1 to 2147483647");
  operation->names[operation->port_count] = name;
  operation->ports[operation->port_count++] = *tensor;
  operation->input_count++;
  return acl_gen_ok();
}

/* An empty output is taken as dense, with its own quantization or else with `inherited`. */
static inline acl_gen_status acl_gen_take_output(acl_gen_operation *operation, int slot, const char *name,
                                                 acl_gen_tensor wanted, const acl_gen_tensor *inherited) {
  const acl_gen_tensor *tensor = acl_gen_get_const_tensor(operation->pack, slot);
  if (!tensor || (tensor->dtype == ACL_GEN_EMPTY && operation->purpose == ACL_GEN_RUNNING))
    return acl_gen_error(ACL_GEN_MISSING, name, "its slot of the pack is empty, or it is not configured");
  if (!acl_gen_get_tensor(operation->pack, slot))
    return acl_gen_error(ACL_GEN_READ_ONLY, name, "it is written, but is const in the pack");
  if (tensor->dtype == ACL_GEN_EMPTY) {
    wanted.data = tensor->data;
    wanted.offset = tensor->offset;
    wanted.quantization = inherited && !(tensor->quantization.scale > 0) ? inherited->quantization : tensor->quantization;
    if (operation->purpose == ACL_GEN_CONFIGURING)
      *acl_gen_get_tensor(operation->pack, slot) = wanted;
    tensor = &wanted;
  }
  if (tensor->dtype != wanted.dtype)
    return acl_gen_error(ACL_GEN_BAD_TYPE, name, "it is not of the type that the header gives");
  bool fits = tensor->rank == wanted.rank;
  for (int axis = 0; fits && axis < wanted.rank; axis++)
    fits = tensor->shape[axis] == wanted.shape[axis];
  if (!fits)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "it does not have the shape that follows from the inputs");
  ACL_GEN_TRY(acl_gen_check_layout(tensor, name));
  operation->names[operation->port_count] = name;
  operation->ports[operation->port_count++] = *tensor;
  return acl_gen_ok();
}

static inline acl_gen_status acl_gen_require_dense(const acl_gen_operation *operation, int port) {
  const acl_gen_tensor *tensor = &operation->ports[port];
  ptrdiff_t stride = 1;
  for (int axis = tensor->rank - 1; axis >= 0; stride *= tensor->shape[axis--])
    if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride)
      return acl_gen_error(ACL_GEN_BAD_LAYOUT, operation->names[port], "this operator needs it dense");
  return acl_gen_ok();
}

/* An extent that does not fit is held to one that every check refuses. */
static inline ptrdiff_t acl_gen_narrowed(int64_t number) {
  return number > PTRDIFF_MAX / 2 || number < PTRDIFF_MIN / 2 ? PTRDIFF_MAX / 2 : (ptrdiff_t)number;
}

/* A dense tensor in the workspace, `offset` bytes into it. */
static inline acl_gen_tensor acl_gen_in_workspace(acl_gen_operation *operation, acl_gen_tensor tensor, size_t offset) {
  const acl_gen_tensor *workspace = acl_gen_get_const_tensor(operation->pack, ACL_GEN_INT_1);
  const size_t bytes = acl_gen_aligned_bytes((ptrdiff_t)acl_gen_tensor_bytes(&tensor), 1);
  const bool fits = offset <= PTRDIFF_MAX && acl_gen_check_layout(&tensor, "").code == ACL_GEN_OK;
  const size_t end = fits ? offset + bytes : SIZE_MAX;
  if (operation->purpose == ACL_GEN_RUNNING && workspace) {
    tensor.data = workspace->data;
    tensor.offset = workspace->offset + offset;
  }
  operation->workspace_size = end > operation->workspace_size ? end : operation->workspace_size;
  return tensor;
}

static inline acl_gen_tensor acl_gen_temporary(acl_gen_operation *operation, acl_gen_tensor tensor) {
  tensor = acl_gen_in_workspace(operation, tensor, operation->temporary_bytes);
  operation->temporary_bytes = operation->workspace_size;
  return tensor;
}

/* Elements of a tensor, from its `first` on. `scaled` gives the quantization, if there is one. */
static inline acl_gen_tensor acl_gen_view_of(const acl_gen_tensor *whole, ptrdiff_t first, acl_gen_tensor view,
                                             const acl_gen_tensor *scaled) {
  view.data = whole->data;
  view.offset = whole->offset + (size_t)first * acl_gen_element_size(view.dtype);
  if (scaled)
    view.quantization = scaled->quantization;
  return view;
}

/* Gives a launch room for its packed data and for its own workspace. */
static inline void acl_gen_lend(acl_gen_operation *operation, acl_gen_pack *pack, size_t packed, size_t scratch) {
  const ptrdiff_t bytes[] = {(ptrdiff_t)packed, (ptrdiff_t)scratch};
  size_t offset = operation->temporary_bytes;
  for (int at = 0; at < 2; offset += acl_gen_aligned_bytes(bytes[at++], 1)) {
    operation->borrowed[at] = acl_gen_in_workspace(operation, acl_gen_dense_tensor(NULL, ACL_GEN_U8, 1, &bytes[at]), offset);
    acl_gen_add_tensor(pack, ACL_GEN_INT_0 + at, &operation->borrowed[at]);
  }
}

/* Whether the bytes from the first to the last element of two tensors meet. */
static inline bool acl_gen_may_meet(const acl_gen_tensor *first, const acl_gen_tensor *second, bool on_device) {
  uintptr_t starts[2], ends[2];
  for (int at = 0; at < 2; at++) {
    const acl_gen_tensor *tensor = at ? second : first;
    const size_t size = acl_gen_element_size(tensor->dtype);
    starts[at] = (on_device ? 0 : (uintptr_t)tensor->data) + tensor->offset;
    ends[at] = starts[at] + size;
    for (int axis = 0; axis < tensor->rank; axis++) {
      if (!tensor->shape[axis])
        return false;
      *(tensor->strides[axis] < 0 ? &starts[at] : &ends[at]) += (size_t)((tensor->shape[axis] - 1) * tensor->strides[axis]) * size;
    }
  }
  return (!on_device || first->data == second->data) && starts[0] < ends[1] && starts[1] < ends[0];
}

/* After the walk that checks: whether the memory is there for the one that runs. */
static inline acl_gen_status acl_gen_check_operation(const acl_gen_operation *operation, const acl_gen_window *window,
                                                     bool on_device) {
  const acl_gen_tensor *workspace = operation->workspace_size ? acl_gen_get_tensor(operation->pack, ACL_GEN_INT_1) : NULL;
  if (window && (window->rank != 1 || window->axes[0].start < 0 || window->axes[0].start > window->axes[0].end || window->axes[0].end > 1))
    return acl_gen_error(ACL_GEN_BAD_WINDOW, "window", "an operator's window is one step");
  if (operation->workspace_size) {
    if (!workspace || !workspace->data)
      return acl_gen_error(ACL_GEN_MISSING, "workspace", "slot INT_1 must hold it, and not as const");
    if (workspace->dtype != ACL_GEN_U8 || workspace->rank != 1 || workspace->strides[0] != 1)
      return acl_gen_error(ACL_GEN_BAD_TYPE, "workspace", "it must be a dense u8 tensor with one axis");
    if (workspace->shape[0] < 0 || (size_t)workspace->shape[0] < operation->workspace_size)
      return acl_gen_error(ACL_GEN_BAD_SHAPE, "workspace", "it is smaller than the operator reports for this call");
    if (((on_device ? 0 : (uintptr_t)workspace->data) + workspace->offset) % ACL_GEN_PACKED_ALIGNMENT)
      return acl_gen_error(ACL_GEN_BAD_LAYOUT, "workspace", "its data must be aligned to 16 bytes");
  }
  for (int port = 0; port < operation->port_count; port++) {
    const acl_gen_tensor *tensor = &operation->ports[port];
    if (!tensor->data && acl_gen_tensor_bytes(tensor))
      return acl_gen_error(ACL_GEN_MISSING, operation->names[port], "its data is NULL");
    if (workspace && acl_gen_may_meet(tensor, workspace, on_device))
      return acl_gen_error(ACL_GEN_OVERLAP, operation->names[port], "it overlaps the workspace");
    for (int other = 0; port >= operation->input_count && other < port; other++)
      if (acl_gen_may_meet(tensor, &operation->ports[other], on_device))
        return acl_gen_error(ACL_GEN_OVERLAP, operation->names[port], "it overlaps another operand");
  }
  return acl_gen_ok();
}

#endif
