/* Tensors, packs and windows. */
#include "acl_gen_kernel.h"

/* ---- Tensors ---- */

size_t acl_gen_element_size(acl_gen_dtype dtype) {
  switch (dtype) {
  case ACL_GEN_U8: case ACL_GEN_S8: case ACL_GEN_QASYMM8: case ACL_GEN_QASYMM8_SIGNED: case ACL_GEN_QSYMM8:
    return 1;
  case ACL_GEN_U16: case ACL_GEN_S16: case ACL_GEN_F16: case ACL_GEN_QSYMM16:
    return 2;
  case ACL_GEN_U32: case ACL_GEN_S32: case ACL_GEN_F32:
    return 4;
  case ACL_GEN_U64: case ACL_GEN_S64: case ACL_GEN_F64:
    return 8;
  default:
    return 0;
  }
}

acl_gen_tensor acl_gen_empty_tensor(void) {
  return (acl_gen_tensor){.dtype = ACL_GEN_EMPTY};
}

/* Unsigned, so that a shape that is too large wraps; validating it then gives the reason. */
static void lay_out(acl_gen_tensor *tensor) {
  size_t stride = 1, first = 0;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    const acl_gen_padding padding = tensor->padding[axis];
    tensor->strides[axis] = (ptrdiff_t)stride;
    first += (size_t)padding.before * stride;
    stride *= (size_t)padding.before + (size_t)tensor->shape[axis] + (size_t)padding.after;
  }
  tensor->offset = first * acl_gen_element_size(tensor->dtype);
}

acl_gen_tensor acl_gen_dense_tensor(const void *data, acl_gen_dtype dtype, int rank, const ptrdiff_t *shape) {
  acl_gen_tensor tensor = {.data = data, .dtype = dtype, .rank = rank};
  if (rank <= ACL_GEN_MAX_RANK) {
    for (int axis = 0; axis < rank; axis++)
      tensor.shape[axis] = tensor.valid[axis].end = shape[axis];
    lay_out(&tensor);
  }
  return tensor;
}

acl_gen_tensor acl_gen_strided_tensor(const void *data, acl_gen_dtype dtype, int rank, const ptrdiff_t *shape,
                                      const ptrdiff_t *strides) {
  acl_gen_tensor tensor = acl_gen_dense_tensor(data, dtype, rank, shape);
  for (int axis = 0; axis < rank && rank <= ACL_GEN_MAX_RANK; axis++)
    tensor.strides[axis] = strides[axis];
  return tensor;
}

void acl_gen_set_padding(acl_gen_tensor *tensor, const acl_gen_padding *padding) {
  if (tensor->rank <= ACL_GEN_MAX_RANK) {
    for (int axis = 0; axis < tensor->rank; axis++)
      tensor->padding[axis] = padding[axis];
    lay_out(tensor);
  }
}

acl_gen_status acl_gen_check_layout(const acl_gen_tensor *tensor, const char *name) {
  if (tensor->rank < 0 || tensor->rank > ACL_GEN_MAX_RANK)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "a tensor has 0 to 6 axes");
  double count = 1, reach = 1; /* in floating point, which cannot overflow here */
  for (int axis = 0; axis < tensor->rank; axis++) {
    const acl_gen_padding padding = tensor->padding[axis];
    const acl_gen_range valid = tensor->valid[axis];
    if (tensor->shape[axis] < 0)
      return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "an extent is negative");
    if (padding.before < 0 || padding.after < 0)
      return acl_gen_error(ACL_GEN_BAD_LAYOUT, name, "the padding is negative");
    if (valid.start < 0 || valid.start > valid.end || valid.end > tensor->shape[axis])
      return acl_gen_error(ACL_GEN_BAD_LAYOUT, name, "the valid region must lie inside the shape");
    const double extent = (double)padding.before + (double)tensor->shape[axis] + (double)padding.after;
    const double stride = (double)tensor->strides[axis];
    count *= extent > 1 ? extent : 1;
    reach += (extent > 1 ? extent - 1 : 1) * (stride < 0 ? -stride : stride);
  }
  if ((count > reach ? count : reach) * (double)acl_gen_element_size(tensor->dtype) >= (double)(PTRDIFF_MAX / 2))
    return acl_gen_error(ACL_GEN_BAD_SHAPE, name, "the size in bytes overflows");
  return acl_gen_ok();
}

size_t acl_gen_tensor_bytes(const acl_gen_tensor *tensor) {
  if (acl_gen_check_layout(tensor, "").code != ACL_GEN_OK)
    return 0;
  ptrdiff_t last = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    const ptrdiff_t low = -tensor->padding[axis].before, stride = tensor->strides[axis];
    const ptrdiff_t high = tensor->shape[axis] + tensor->padding[axis].after - 1;
    if (high < low)
      return 0;
    last += (stride < 0 ? low : high) * stride;
  }
  return tensor->offset + (size_t)(last + 1) * acl_gen_element_size(tensor->dtype);
}

acl_gen_padding_info acl_gen_get_padding_info(const acl_gen_tensor *tensor) {
  acl_gen_padding_info snapshot = {{{0, 0}}};
  for (int axis = 0; tensor && axis < tensor->rank && axis < ACL_GEN_MAX_RANK; axis++)
    snapshot.axes[axis] = tensor->padding[axis];
  return snapshot;
}

bool acl_gen_has_padding_changed(const acl_gen_padding_info *snapshot, const acl_gen_tensor *tensor) {
  const acl_gen_padding_info now = acl_gen_get_padding_info(tensor);
  for (int axis = 0; axis < ACL_GEN_MAX_RANK; axis++)
    if (now.axes[axis].before != snapshot->axes[axis].before || now.axes[axis].after != snapshot->axes[axis].after)
      return true;
  return false;
}

/* ---- Packs ---- */

acl_gen_pack acl_gen_empty_pack(void) {
  return (acl_gen_pack){.size = 0};
}

static int find(const acl_gen_pack *pack, int slot) {
  for (int at = 0; pack && at < pack->size && at < ACL_GEN_PACK_CAPACITY; at++)
    if (pack->entries[at].slot == slot)
      return at;
  return -1;
}

static bool add(acl_gen_pack *pack, acl_gen_pack_entry entry) {
  int at = find(pack, entry.slot);
  if (at < 0 && pack->size >= ACL_GEN_PACK_CAPACITY)
    return false;
  pack->entries[at < 0 ? pack->size++ : at] = entry;
  return true;
}

bool acl_gen_add_tensor(acl_gen_pack *pack, int slot, acl_gen_tensor *tensor) {
  return add(pack, (acl_gen_pack_entry){slot, true, tensor});
}

bool acl_gen_add_const_tensor(acl_gen_pack *pack, int slot, const acl_gen_tensor *tensor) {
  return add(pack, (acl_gen_pack_entry){slot, false, tensor});
}

void acl_gen_remove_tensor(acl_gen_pack *pack, int slot) {
  const int at = find(pack, slot);
  if (at >= 0)
    pack->entries[at] = pack->entries[--pack->size];
}

acl_gen_tensor *acl_gen_get_tensor(const acl_gen_pack *pack, int slot) {
  const int at = find(pack, slot);
  return at >= 0 && pack->entries[at].is_mutable ? (acl_gen_tensor *)(uintptr_t)pack->entries[at].tensor : NULL;
}

const acl_gen_tensor *acl_gen_get_const_tensor(const acl_gen_pack *pack, int slot) {
  const int at = find(pack, slot);
  return at >= 0 ? pack->entries[at].tensor : NULL;
}

/* ---- Windows ---- */

static ptrdiff_t lesser(ptrdiff_t a, ptrdiff_t b) {
  return a < b ? a : b;
}

static ptrdiff_t step_count(acl_gen_dimension axis) {
  return axis.end > axis.start && axis.step > 0 ? (axis.end - axis.start - 1) / axis.step + 1 : 0;
}

acl_gen_window acl_gen_split_window_along(const acl_gen_window *window, int axis, int part, int parts) {
  acl_gen_window split = *window;
  if (split.rank == 0) /* a single point, which only the first part gets */
    split = (acl_gen_window){.rank = 1, .axes = {{0, 1, 1}}};
  if (axis < 0 || axis >= lesser(split.rank, ACL_GEN_MAX_RANK) || part < 0 || part >= parts)
    return (acl_gen_window){.rank = -1}; /* which NAME_run refuses */
  const acl_gen_dimension whole = split.axes[axis];
  const ptrdiff_t each = step_count(whole) / parts, extra = step_count(whole) % parts;
  const ptrdiff_t first = part * each + lesser(part, extra), last = first + each + (part < extra);
  split.axes[axis].start = lesser(whole.start + first * whole.step, whole.end);
  split.axes[axis].end = lesser(whole.start + last * whole.step, whole.end);
  return split;
}

acl_gen_window acl_gen_split_window(const acl_gen_window *window, int part, int parts) {
  int best = 0;
  for (int axis = 1; axis < lesser(window->rank, ACL_GEN_MAX_RANK); axis++)
    if (lesser(step_count(window->axes[axis]), parts) > step_count(window->axes[best]))
      best = axis;
  return acl_gen_split_window_along(window, best, part, parts);
}

bool acl_gen_slice_window(const acl_gen_window *window, int rank, size_t index, acl_gen_window *slice) {
  if (rank < 0 || window->rank > ACL_GEN_MAX_RANK)
    return false;
  *slice = *window;
  for (int axis = slice->rank - rank - 1; axis >= 0; axis--) {
    acl_gen_dimension *cut = &slice->axes[axis];
    const size_t steps = (size_t)step_count(*cut);
    if (steps == 0)
      return false;
    cut->start += (ptrdiff_t)(index % steps) * cut->step;
    cut->end = lesser(cut->start + cut->step, cut->end);
    index /= steps;
  }
  return index == 0;
}

bool acl_gen_collapse_window(acl_gen_window *window, const acl_gen_window *full, int first) {
  const int last = full->rank - 1;
  if (window->rank != full->rank || window->collapsed || first < 0 || first > last || last >= ACL_GEN_MAX_RANK)
    return false;
  if (first == last)
    return true;
  ptrdiff_t inner = 1;
  for (int axis = first + 1; axis <= last; axis++) {
    const acl_gen_dimension outer = full->axes[axis - 1], own = window->axes[axis];
    if (own.start != 0 || own.end != full->axes[axis].end || (outer.step > 1 && step_count(outer) > 1))
      return false;
    inner *= own.end;
  }
  const acl_gen_dimension row = full->axes[last], kept = window->axes[first];
  const ptrdiff_t step = row.step > 1 && row.end % row.step ? row.end : row.step;
  window->axes[first] = (acl_gen_dimension){kept.start * inner, kept.end * inner, step};
  window->rank = first + 1;
  window->collapsed = last - first;
  return true;
}
