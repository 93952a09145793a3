/* Checks the descriptions in a pack against a kernel, and infers its outputs. No data is read. */
#include "acl_gen_kernel.h"

#include <float.h>

enum { UNKNOWN = -1 };

static bool is_empty(const acl_gen_tensor *tensor) {
  return tensor->dtype == ACL_GEN_EMPTY;
}

static bool is_quantized(acl_gen_dtype dtype) {
  return dtype >= ACL_GEN_QASYMM8;
}

ptrdiff_t acl_gen_extent(const acl_gen_call *call, int operand, int axis) {
  const acl_gen_tensor *tensor = call->views[operand].tensor;
  const int at = tensor->rank + axis;
  if (at < 0)
    return 1;
  const bool spans = call->kernel->operands[operand].with_padding;
  return tensor->shape[at] + (spans ? tensor->padding[at].before + tensor->padding[at].after : 0);
}

acl_gen_range acl_gen_valid(const acl_gen_call *call, int operand, int axis) {
  const acl_gen_tensor *tensor = call->views[operand].tensor;
  const int at = tensor->rank + axis;
  if (at < 0 || is_empty(tensor))
    return (acl_gen_range){0, !is_empty(tensor)};
  const ptrdiff_t before = call->kernel->operands[operand].with_padding ? tensor->padding[at].before : 0;
  return (acl_gen_range){before + tensor->valid[at].start, before + tensor->valid[at].end};
}

static int full_rank(const acl_gen_call *call, const acl_gen_operand *operand) {
  return operand->rank + (operand->batched ? call->batch_rank : 0);
}

/* What an operand's axis measures once it is broadcast. */
static ptrdiff_t full_extent(const acl_gen_call *call, const acl_gen_operand *operand, int axis) {
  const int named = operand->rank + axis;
  return named >= 0 ? call->extents[operand->axes[named]] : call->batch[call->batch_rank + named];
}

ptrdiff_t acl_gen_stride(const acl_gen_call *call, int operand, int axis) {
  const acl_gen_tensor *tensor = call->views[operand].tensor;
  if (tensor->rank + axis < 0)
    return 0;
  const bool is_whole = acl_gen_extent(call, operand, axis) == full_extent(call, &call->kernel->operands[operand], axis);
  return is_whole ? tensor->strides[tensor->rank + axis] : 0;
}

static acl_gen_status find_tensor(acl_gen_call *call, int index, const acl_gen_pack *pack) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const acl_gen_tensor *tensor = call->views[index].tensor = acl_gen_get_const_tensor(pack, operand->slot);
  if (!tensor)
    return acl_gen_error(ACL_GEN_MISSING, operand->name, "the pack has no tensor in its slot");
  if (operand->role != ACL_GEN_INPUT && !acl_gen_get_tensor(pack, operand->slot))
    return acl_gen_error(ACL_GEN_READ_ONLY, operand->name, "it is written, but is const in the pack");
  if (operand->role == ACL_GEN_OUTPUT && is_empty(tensor))
    return acl_gen_ok();
  if (tensor->dtype != operand->dtype)
    return acl_gen_error(ACL_GEN_BAD_TYPE, operand->name, "its type is not the one that the kernel declares");
  ACL_GEN_TRY(acl_gen_check_layout(tensor, operand->name));
  if (tensor->rank > operand->rank && !operand->batched)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, operand->name, "it has more axes than the kernel declares");
  if (tensor->rank - operand->rank > call->batch_rank)
    call->batch_rank = tensor->rank - operand->rank;
  return acl_gen_ok();
}

/* An output only gives the extents that no input has; check_output compares the rest. */
static acl_gen_status learn_extents(acl_gen_call *call, int index) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const int rank = call->views[index].tensor->rank;
  for (int axis = rank > operand->rank ? -rank : -operand->rank; axis < 0; axis++) {
    const int named = operand->rank + axis;
    const acl_gen_axis *declared = &call->kernel->axes[named >= 0 ? operand->axes[named] : 0];
    ptrdiff_t *known = named >= 0 ? &call->extents[operand->axes[named]] : &call->batch[call->batch_rank + named];
    const ptrdiff_t extent = acl_gen_extent(call, index, axis);
    if (rank + axis < 0 && !declared->broadcasts)
      return acl_gen_error(ACL_GEN_BAD_SHAPE, operand->name, "it has fewer axes than the kernel declares");
    const bool stretches = *known == 1 && declared->broadcasts && declared->kind == ACL_GEN_SHARED;
    if (*known == UNKNOWN || (stretches && operand->role != ACL_GEN_OUTPUT))
      *known = extent;
    if (operand->role == ACL_GEN_OUTPUT || extent == *known || (extent == 1 && declared->broadcasts))
      continue;
    return acl_gen_error(ACL_GEN_BAD_SHAPE, operand->name,
                         declared->kind == ACL_GEN_FIXED ? "an extent is not the one that the kernel fixes"
                         : declared->broadcasts          ? "its shape does not broadcast with the other operands"
                                                         : "an extent differs from another operand's");
  }
  return acl_gen_ok();
}

/* An empty output has the quantization that was set on it, or else that of the first quantized operand. */
static const acl_gen_quantization *quantization_of(const acl_gen_call *call, int index) {
  const acl_gen_tensor *own = call->views[index].tensor;
  if (is_empty(own) && own->quantization.scale == 0 && !own->quantization.scales)
    for (int other = 0; other < call->kernel->operand_count; other++)
      if (is_quantized(call->views[other].tensor->dtype))
        return &call->views[other].tensor->quantization;
  return &own->quantization;
}

static acl_gen_status learn_quantization(acl_gen_call *call, int index) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const acl_gen_quantization *given = quantization_of(call, index);
  acl_gen_view *view = &call->views[index];
  const int rank = view->tensor->rank, axis = given->axis < 0 ? given->axis : given->axis - rank;
  ptrdiff_t count = 1;
  if (given->scales && !is_empty(view->tensor)) {
    if (axis < -rank || axis >= 0)
      return acl_gen_error(ACL_GEN_BAD_QUANTIZATION, operand->name, "it does not have the axis of its scales");
    count = view->tensor->shape[rank + axis];
  }
  if (operand->one_scale && (count != 1 || (given->scales && is_empty(view->tensor))))
    return acl_gen_error(ACL_GEN_BAD_QUANTIZATION, operand->name, "it must have one scale");
  if (count > 1 && operand->scales_axis && axis != operand->scales_axis)
    return acl_gen_error(ACL_GEN_BAD_QUANTIZATION, operand->name, "its scales run along the wrong axis");
  view->scales = given->scales ? given->scales : &given->scale;
  view->scales_stride = count > 1;
  view->scale = count ? view->scales[0] : 1;
  view->zero_point = given->zero_point;
  for (ptrdiff_t at = 0; at < count; at++)
    if (!(view->scales[at] > 0 && view->scales[at] <= FLT_MAX))
      return acl_gen_error(ACL_GEN_BAD_QUANTIZATION, operand->name, "a scale must be positive and finite");
  const int32_t low = operand->dtype == ACL_GEN_QASYMM8_SIGNED ? INT8_MIN : 0;
  const int32_t high = operand->dtype == ACL_GEN_QASYMM8_SIGNED ? INT8_MAX : operand->dtype == ACL_GEN_QASYMM8 ? UINT8_MAX : 0;
  if (given->zero_point < low || given->zero_point > high)
    return acl_gen_error(ACL_GEN_BAD_QUANTIZATION, operand->name, "its zero point does not fit its type");
  return acl_gen_ok();
}

static ptrdiff_t padding_needed(const acl_gen_operand *operand, ptrdiff_t extent) {
  return operand->padded_to ? (operand->padded_to - extent % operand->padded_to) % operand->padded_to : 0;
}

static acl_gen_tensor inferred(const acl_gen_call *call, int index) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const acl_gen_tensor *given = call->views[index].tensor;
  const int rank = full_rank(call, operand);
  ptrdiff_t shape[ACL_GEN_MAX_RANK] = {0};
  acl_gen_padding padding[ACL_GEN_MAX_RANK] = {{0, 0}};
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = full_extent(call, operand, axis - rank);
    padding[axis].after = axis == rank - 1 ? padding_needed(operand, shape[axis]) : 0;
  }
  acl_gen_tensor tensor = acl_gen_dense_tensor(given->data, operand->dtype, rank, shape);
  acl_gen_set_padding(&tensor, padding);
  tensor.offset = given->offset;
  if (is_quantized(operand->dtype))
    tensor.quantization = *quantization_of(call, index);
  return tensor;
}

static acl_gen_status check_output(const acl_gen_call *call, int index) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const acl_gen_tensor *tensor = call->views[index].tensor;
  const int rank = full_rank(call, operand);
  if (rank > ACL_GEN_MAX_RANK)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, operand->name, "it would have more than 6 axes");
  if (is_empty(tensor)) {
    const acl_gen_tensor made = inferred(call, index);
    return acl_gen_check_layout(&made, operand->name);
  }
  for (int axis = -rank; axis < 0; axis++)
    if (tensor->rank != rank || acl_gen_extent(call, index, axis) != full_extent(call, operand, axis))
      return acl_gen_error(ACL_GEN_BAD_SHAPE, operand->name, "its shape is not the one that the inputs give");
  return acl_gen_ok();
}

static acl_gen_status check_padding(const acl_gen_call *call, int index) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  const acl_gen_tensor *tensor = call->views[index].tensor;
  if (is_empty(tensor) || !acl_gen_tensor_bytes(tensor) || (tensor->rank == 0 && operand->role == ACL_GEN_INPUT))
    return acl_gen_ok();
  const ptrdiff_t extent = acl_gen_extent(call, index, -1);
  const ptrdiff_t spare = tensor->rank && !operand->with_padding ? tensor->padding[tensor->rank - 1].after : 0;
  if (spare < padding_needed(operand, extent) && (tensor->rank == 0 || extent == full_extent(call, operand, -1)))
    return acl_gen_error(ACL_GEN_BAD_LAYOUT, operand->name, "its last axis must be padded to whole steps");
  return acl_gen_ok();
}

static acl_gen_status learn_shapes(acl_gen_call *call) {
  const acl_gen_kernel *kernel = call->kernel;
  for (int axis = 0; axis < ACL_GEN_MAX_RANK; axis++)
    call->batch[axis] = UNKNOWN;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    call->extents[axis] = kernel->axes[axis].kind == ACL_GEN_FIXED ? kernel->axes[axis].extent : UNKNOWN;
  for (int index = 0; index < kernel->operand_count; index++)
    if (!is_empty(call->views[index].tensor))
      ACL_GEN_TRY(learn_extents(call, index));

  /* The kernel's rules see all of "..." as one axis. */
  size_t points = 1;
  for (int axis = 0; axis < call->batch_rank; axis++) {
    if (axis && call->batch[axis] > 1 && points > (size_t)(PTRDIFF_MAX / call->batch[axis]))
      return acl_gen_error(ACL_GEN_BAD_SHAPE, "", "the size in bytes overflows");
    points *= (size_t)call->batch[axis];
  }
  for (int axis = 0; axis < kernel->batch_rank; axis++)
    call->extents[axis] = axis ? 1 : kernel->packs_each_batch ? points != 0 : (ptrdiff_t)points;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    if (call->extents[axis] == UNKNOWN && kernel->axes[axis].kind == ACL_GEN_SHARED)
      return acl_gen_error(ACL_GEN_BAD_SHAPE, "", "no input gives the output's shape, so describe the output");
  return acl_gen_ok();
}

acl_gen_status acl_gen_check(acl_gen_call *call, const acl_gen_kernel *kernel, const acl_gen_pack *pack,
                             const void *params) {
  call->kernel = kernel;
  call->params = params ? params : kernel->default_params;
  call->batch_rank = call->packed_count = call->scratch_count = 0;
  call->packed_size = call->packed_start = call->workspace_size = 0;
  call->workspace = acl_gen_get_const_tensor(pack, ACL_GEN_INT_1);
  call->packed = acl_gen_get_const_tensor(pack, ACL_GEN_INT_0);
  if (kernel->takes_params && !call->params)
    return acl_gen_error(ACL_GEN_MISSING, "params", "some parameter has no default, so this cannot be NULL");
  for (int index = 0; index < kernel->operand_count; index++)
    ACL_GEN_TRY(find_tensor(call, index, pack));
  ACL_GEN_TRY(learn_shapes(call));
  for (int index = 0; index < kernel->operand_count; index++)
    if (is_quantized(kernel->operands[index].dtype))
      ACL_GEN_TRY(learn_quantization(call, index));
  if (kernel->rules)
    ACL_GEN_TRY(kernel->rules(call));
  for (int index = 0; index < kernel->operand_count; index++) {
    if (kernel->operands[index].role != ACL_GEN_INPUT)
      ACL_GEN_TRY(check_output(call, index));
    if (kernel->operands[index].padded_to)
      ACL_GEN_TRY(check_padding(call, index));
  }
  return acl_gen_ok();
}

static acl_gen_dimension dimension_of(const acl_gen_axis *axis, ptrdiff_t extent, ptrdiff_t step) {
  const ptrdiff_t at_least_one = extent > 1 ? extent : 1;
  return (acl_gen_dimension){0, axis->optional ? at_least_one : extent, axis->whole ? at_least_one : step};
}

acl_gen_window acl_gen_full_window(const acl_gen_call *call) {
  const acl_gen_kernel *kernel = call->kernel;
  acl_gen_window window = {.rank = 0};
  for (int axis = 0; axis < call->batch_rank; axis++) {
    const acl_gen_axis *last = &kernel->axes[kernel->batch_rank ? kernel->batch_rank - 1 : 0];
    window.axes[window.rank++] = dimension_of(last, call->batch[axis], axis == call->batch_rank - 1 ? last->step : 1);
  }
  for (int axis = kernel->batch_rank; axis < kernel->axis_count && kernel->axes[axis].step; axis++)
    window.axes[window.rank++] = dimension_of(&kernel->axes[axis], call->extents[axis], kernel->axes[axis].step);
  return window;
}

acl_gen_status acl_gen_validate(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params) {
  acl_gen_call call;
  return acl_gen_check(&call, kernel, pack, params);
}

acl_gen_status acl_gen_configure(const acl_gen_kernel *kernel, const acl_gen_pack *pack, const void *params,
                                 acl_gen_window *window) {
  acl_gen_call call;
  ACL_GEN_TRY(acl_gen_check(&call, kernel, pack, params));
  for (int index = 0; index < kernel->operand_count; index++)
    if (is_empty(call.views[index].tensor))
      *acl_gen_get_tensor(pack, kernel->operands[index].slot) = inferred(&call, index);
  if (window)
    *window = acl_gen_full_window(&call);
  return acl_gen_ok();
}
