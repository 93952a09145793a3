/* Runs a checked call over a window: merges the axes of "..." that are contiguous, and slides over the rest. */
#include "acl_gen_kernel.h"

/* Axes of "..." that every operand walks as one. `axis` is the innermost of them, or -1 for none. */
typedef struct {
  int axis;
  ptrdiff_t length;
} group;

static ptrdiff_t batch_stride(const acl_gen_call *call, int index, int axis) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  return operand->batched && axis >= 0 ? acl_gen_stride(call, index, axis - call->batch_rank - operand->rank) : 0;
}

static bool continues(const acl_gen_call *call, group inner, int axis) {
  for (int index = 0; index < call->kernel->operand_count; index++)
    if ((size_t)batch_stride(call, index, axis) != (size_t)batch_stride(call, index, inner.axis) * (size_t)inner.length)
      return false;
  return true;
}

/* Fills in the groups, innermost first, and returns their count. The kernel's loops take the first ones. */
static int merge_batch(const acl_gen_call *call, const acl_gen_range *box, group *groups) {
  const acl_gen_kernel *kernel = call->kernel;
  int count = 0, open = 0; /* groups before `open` take no more axes */
  for (; kernel->packs_each_batch && open < kernel->batch_rank; open++)
    groups[count++] = (group){-1, 1};
  for (int axis = call->batch_rank - 1; axis >= 0; axis--) {
    const ptrdiff_t length = box[axis].end - box[axis].start;
    const bool is_padded = axis == call->batch_rank - 1 && kernel->axes[kernel->batch_rank - 1].step > 1;
    if (length == 1 && !is_padded)
      continue;
    if (count > open && !kernel->packs_each_batch && continues(call, groups[count - 1], axis))
      groups[count - 1].length *= length;
    else
      groups[count++] = (group){axis, length};
    open += is_padded;
  }
  while (count < kernel->batch_rank)
    groups[count++] = (group){-1, 1};
  return count;
}

/* Whether the packed arrays differ along an axis of "...". */
static bool is_packed_along(const acl_gen_call *call, int axis) {
  if (!call->kernel->packs_each_batch || axis >= call->batch_rank)
    return false;
  for (int index = 0; index < call->kernel->operand_count; index++) {
    const acl_gen_operand *operand = &call->kernel->operands[index];
    if (operand->constant && operand->batched && acl_gen_extent(call, index, axis - call->batch_rank - operand->rank) != 1)
      return true;
  }
  return false;
}

/* SIZE_MAX where they would overflow. */
static size_t packed_bytes(const acl_gen_call *call) {
  size_t bytes = call->packed_size;
  for (int axis = 0; axis < call->batch_rank; axis++) {
    const size_t copies = is_packed_along(call, axis) ? (size_t)call->batch[axis] : 1;
    bytes = copies > 1 && bytes > SIZE_MAX / copies ? SIZE_MAX : bytes * copies;
  }
  return bytes;
}

/* Points the views at one position of "...". */
static void move_to(acl_gen_call *call, const ptrdiff_t *position) {
  for (int index = 0; index < call->kernel->operand_count; index++) {
    const acl_gen_operand *operand = &call->kernel->operands[index];
    acl_gen_view *view = &call->views[index];
    const acl_gen_tensor *tensor = view->tensor;
    const size_t size = acl_gen_element_size(operand->dtype);
    ptrdiff_t moved = 0;
    for (int axis = 0; operand->with_padding && axis < tensor->rank; axis++)
      moved -= tensor->padding[axis].before * tensor->strides[axis];
    for (int axis = 0; axis < call->batch_rank; axis++)
      if (position[axis])
        moved += position[axis] * batch_stride(call, index, axis);
    view->offset = (ptrdiff_t)(tensor->offset / size) + moved;
    view->data = (void *)((uintptr_t)tensor->data + tensor->offset + (size_t)moved * size);
  }
  size_t block = 0;
  for (int axis = 0; axis < call->batch_rank; axis++)
    if (is_packed_along(call, axis))
      block = block * (size_t)call->batch[axis] + (size_t)position[axis];
  call->packed_start = block * call->packed_size;
}

static acl_gen_status slide(acl_gen_call *call, const acl_gen_range *box, acl_gen_status (*work)(const acl_gen_call *)) {
  const acl_gen_kernel *kernel = call->kernel;
  const int kept = kernel->batch_rank;
  group groups[ACL_GEN_MAX_RANK + 2];
  const int count = merge_batch(call, box, groups);
  for (int axis = 0; axis < kernel->axis_count && kernel->axes[axis].step; axis++) {
    if (axis < kept)
      call->extents[axis] = groups[kept - 1 - axis].length;
    call->window[axis] = axis < kept ? (acl_gen_range){0, call->extents[axis]} : box[call->batch_rank + axis - kept];
  }
  for (int index = 0; index < kernel->operand_count; index++) {
    const acl_gen_operand *operand = &kernel->operands[index];
    ptrdiff_t *stride = call->views[index].strides;
    for (int at = kept - 1; operand->batched && at >= 0; at--)
      *stride++ = batch_stride(call, index, groups[at].axis);
    for (int axis = -operand->rank; axis < 0; axis++)
      *stride++ = acl_gen_stride(call, index, axis);
  }

  /* An odometer. A group's innermost axis counts past its own extent, which is right since they merged. */
  ptrdiff_t position[ACL_GEN_MAX_RANK];
  for (int axis = 0; axis < call->batch_rank; axis++)
    position[axis] = box[axis].start;
  for (;;) {
    move_to(call, position);
    ACL_GEN_TRY(work(call));
    int at = kept;
    for (; at < count; at++) {
      const int axis = groups[at].axis;
      if (++position[axis] < box[axis].start + groups[at].length)
        break;
      position[axis] = box[axis].start;
    }
    if (at == count)
      return acl_gen_ok();
  }
}

/* Computes the points [start, end) of the axes from `axis` on, counted in C order. */
static acl_gen_status run_flat(acl_gen_call *call, const acl_gen_window *full, acl_gen_range *box, int axis,
                               ptrdiff_t start, ptrdiff_t end) {
  ptrdiff_t inner = 1;
  for (int later = axis + 1; later < full->rank; later++)
    inner *= full->axes[later].end;
  while (start < end) {
    const ptrdiff_t row = start / inner, into = start % inner, rows = into ? 0 : (end - start) / inner;
    const ptrdiff_t stop = rows ? start + rows * inner : end < (row + 1) * inner ? end : (row + 1) * inner;
    box[axis] = (acl_gen_range){row, row + (rows ? rows : 1)};
    for (int later = axis + 1; later < full->rank; later++)
      box[later] = (acl_gen_range){0, full->axes[later].end};
    ACL_GEN_TRY(rows ? slide(call, box, call->kernel->compute)
                     : run_flat(call, full, box, axis + 1, into, stop - row * inner));
    start = stop;
  }
  return acl_gen_ok();
}

static acl_gen_status check_window(const acl_gen_window *window, acl_gen_window full) {
  if (full.rank == 0 && window->rank == 1)
    full = acl_gen_split_window(&full, 0, 1);
  if (window->collapsed) {
    const acl_gen_window whole = full;
    if (window->rank < 1 || !acl_gen_collapse_window(&full, &whole, window->rank - 1))
      full.rank = -2;
  }
  if (window->rank != full.rank || window->collapsed != full.collapsed)
    return acl_gen_error(ACL_GEN_BAD_WINDOW, "window", "it does not have the axes of the maximal window");
  for (int axis = 0; axis < full.rank; axis++) {
    const acl_gen_dimension part = window->axes[axis], whole = full.axes[axis];
    if (part.start < 0 || part.start > part.end || part.end > whole.end)
      return acl_gen_error(ACL_GEN_BAD_WINDOW, "window", "it must lie inside the maximal window");
    if (part.start < part.end && (part.start % whole.step || (part.end % whole.step && part.end != whole.end)))
      return acl_gen_error(ACL_GEN_BAD_WINDOW, "window", "it can be cut only at multiples of its steps");
  }
  return acl_gen_ok();
}

static acl_gen_status check_packed(const acl_gen_call *call) {
  const acl_gen_tensor *packed = call->packed;
  if (!call->packed_count)
    return acl_gen_ok();
  if (!packed || (!packed->data && packed_bytes(call)))
    return acl_gen_error(ACL_GEN_MISSING, "packed", "slot INT_0 must hold the packed data");
  if (packed->dtype != ACL_GEN_U8 || packed->rank != 1 || packed->strides[0] != 1)
    return acl_gen_error(ACL_GEN_BAD_TYPE, "packed", "it must be a dense u8 tensor with one axis");
  ACL_GEN_TRY(acl_gen_check_layout(packed, "packed"));
  if ((size_t)packed->shape[0] != packed_bytes(call))
    return acl_gen_error(ACL_GEN_BAD_SHAPE, "packed", "its size is not the one that the kernel reports for this call");
  if (packed->shape[0] &&
      ((call->kernel->on_device ? 0 : (uintptr_t)packed->data) + packed->offset) % ACL_GEN_PACKED_ALIGNMENT)
    return acl_gen_error(ACL_GEN_BAD_LAYOUT, "packed", "its data must be aligned to 16 bytes");
  return acl_gen_ok();
}

/* Without bytes to hold, slot INT_1 may be empty. */
static acl_gen_status check_workspace(acl_gen_call *call, const acl_gen_pack *pack) {
  static const acl_gen_tensor none = {.dtype = ACL_GEN_U8};
  const acl_gen_tensor *workspace = call->workspace;
  if (!call->workspace_size) {
    call->workspace = &none;
    return acl_gen_ok();
  }
  if (!workspace || !workspace->data)
    return acl_gen_error(ACL_GEN_MISSING, "workspace", "slot INT_1 must hold it");
  if (!acl_gen_get_tensor(pack, ACL_GEN_INT_1))
    return acl_gen_error(ACL_GEN_READ_ONLY, "workspace", "it is written, but is const in the pack");
  if (workspace->dtype != ACL_GEN_U8 || workspace->rank != 1 || workspace->strides[0] != 1)
    return acl_gen_error(ACL_GEN_BAD_TYPE, "workspace", "it must be a dense u8 tensor with one axis");
  ACL_GEN_TRY(acl_gen_check_layout(workspace, "workspace"));
  if ((size_t)workspace->shape[0] < call->workspace_size)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, "workspace", "it is smaller than the kernel reports for this call");
  if (((call->kernel->on_device ? 0 : (uintptr_t)workspace->data) + workspace->offset) % ACL_GEN_PACKED_ALIGNMENT)
    return acl_gen_error(ACL_GEN_BAD_LAYOUT, "workspace", "its data must be aligned to 16 bytes");
  return acl_gen_ok();
}

acl_gen_status acl_gen_workspace_size(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                      size_t *bytes) {
  acl_gen_call call;
  ACL_GEN_TRY(acl_gen_check(&call, kernel, pack, params));
  if (!bytes)
    return acl_gen_error(ACL_GEN_MISSING, "bytes", "it cannot be NULL");
  *bytes = call.workspace_size;
  return acl_gen_ok();
}

acl_gen_status acl_gen_packed_size(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                   size_t *bytes) {
  acl_gen_call call;
  ACL_GEN_TRY(acl_gen_check(&call, kernel, pack, params));
  if (!bytes)
    return acl_gen_error(ACL_GEN_MISSING, "bytes", "it cannot be NULL");
  if (packed_bytes(&call) > PTRDIFF_MAX)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, "packed", "the size in bytes overflows");
  *bytes = packed_bytes(&call);
  return acl_gen_ok();
}

acl_gen_status acl_gen_prepare(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                               void *context) {
  acl_gen_call call;
  call.context = context;
  ACL_GEN_TRY(acl_gen_check(&call, kernel, pack, params));
  ACL_GEN_TRY(check_packed(&call));
  if (!acl_gen_get_tensor(pack, ACL_GEN_INT_0))
    return acl_gen_error(ACL_GEN_READ_ONLY, "packed", "it is written, but is const in the pack");
  ACL_GEN_TRY(acl_gen_check_memory(&call, true));
  const acl_gen_window full = acl_gen_full_window(&call);
  acl_gen_range box[ACL_GEN_MAX_RANK];
  for (int axis = 0; axis < full.rank; axis++)
    box[axis] = (acl_gen_range){0, is_packed_along(&call, axis) ? full.axes[axis].end : 1};
  return packed_bytes(&call) ? slide(&call, box, kernel->pack) : acl_gen_ok();
}

acl_gen_status acl_gen_run(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const acl_gen_window *window,
                           const void *params, void *context) {
  acl_gen_call call;
  call.context = context;
  ACL_GEN_TRY(acl_gen_check(&call, kernel, pack, params));
  ACL_GEN_TRY(check_packed(&call));
  ACL_GEN_TRY(check_workspace(&call, pack));
  ACL_GEN_TRY(acl_gen_check_memory(&call, false));
  const acl_gen_window full = acl_gen_full_window(&call);
  if (window)
    ACL_GEN_TRY(check_window(window, full));
  else
    window = &full;
  acl_gen_range box[ACL_GEN_MAX_RANK];
  for (int axis = 0; axis < window->rank; axis++) {
    box[axis] = (acl_gen_range){window->axes[axis].start, window->axes[axis].end};
    if (box[axis].start == box[axis].end)
      return acl_gen_ok();
  }
  const int last = window->rank - 1;
  return window->collapsed ? run_flat(&call, &full, box, last, box[last].start, box[last].end)
                           : slide(&call, box, kernel->compute);
}
