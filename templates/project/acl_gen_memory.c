/* Checks the memory behind a call: that it is there, aligned, and overlaps only where that is safe. */
#include "acl_gen_kernel.h"

/* Whether two strided tensors meet is NP-hard in general; past this much search they are taken to. */
enum { MAX_SEARCH = 100000 };

/* Adds stride * i bytes to an address, for any i from 0 to `last`. */
typedef struct { ptrdiff_t stride, last; } term;

/* The bytes that an operand covers: `width` of them at `low` plus each sum of its terms. */
typedef struct {
  const void *space;
  uintptr_t low;
  ptrdiff_t width, reach;
  int count;
  term terms[2 * ACL_GEN_MAX_RANK]; /* largest stride first */
} footprint;

static void add_term(footprint *print, term added) {
  int at = print->count++;
  for (; at > 0 && print->terms[at - 1].stride < added.stride; at--)
    print->terms[at] = print->terms[at - 1];
  print->terms[at] = added;
  print->reach += added.stride * added.last;
}

/* Returns false where the tensor has no element. */
static bool measure(const acl_gen_tensor *tensor, bool with_padding, bool on_device, footprint *print) {
  print->space = on_device ? tensor->data : NULL;
  print->low = (on_device ? 0 : (uintptr_t)tensor->data) + tensor->offset;
  print->width = (ptrdiff_t)acl_gen_element_size(tensor->dtype);
  print->reach = print->count = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    const acl_gen_padding padding = with_padding ? tensor->padding[axis] : (acl_gen_padding){0, 0};
    const ptrdiff_t last = padding.before + tensor->shape[axis] + padding.after - 1;
    const ptrdiff_t stride = tensor->strides[axis] * print->width;
    if (last < 0)
      return false;
    print->low += (uintptr_t)(((stride < 0 ? last : 0) - padding.before) * stride);
    if (last > 0)
      add_term(print, (term){stride < 0 ? -stride : stride, last});
  }
  return true;
}

static bool measure_operand(const acl_gen_call *call, int index, footprint *print) {
  const acl_gen_kernel *kernel = call->kernel;
  return measure(call->views[index].tensor, kernel->operands[index].with_padding, kernel->on_device, print);
}

static ptrdiff_t common_divisor(ptrdiff_t a, ptrdiff_t b) {
  while (b) {
    const ptrdiff_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* Whether some sum of the terms, which is at most `reach`, lies in [low, high]. */
static bool can_sum(const term *terms, int count, ptrdiff_t reach, ptrdiff_t low, ptrdiff_t high, int *budget) {
  if (high < 0 || low > reach)
    return false;
  if (low <= 0 || high >= reach)
    return true;
  ptrdiff_t unit = 0;
  for (int at = 0; at < count; at++)
    unit = common_divisor(terms[at].stride, unit);
  if (high / unit * unit < low)
    return false;
  term first = *terms;
  for (terms++, count--; count && terms->stride == first.stride; terms++, count--)
    first.last += terms->last;
  const ptrdiff_t rest = reach - first.stride * first.last;
  ptrdiff_t steps = low > rest ? (low - rest - 1) / first.stride + 1 : 0;
  for (; steps <= first.last && steps * first.stride <= high; steps++)
    if (--*budget < 0 || can_sum(terms, count, rest, low - steps * first.stride, high - steps * first.stride, budget))
      return true;
  return false;
}

static bool meet(const footprint *a, const footprint *b) {
  const uintptr_t a_high = a->low + (uintptr_t)a->reach, b_high = b->low + (uintptr_t)b->reach;
  if (a->space != b->space || a_high + (uintptr_t)a->width <= b->low || b_high + (uintptr_t)b->width <= a->low)
    return false;
  /* Walk up from the start of one and down from the end of the other, to close the gap between them. */
  footprint both = *a;
  for (int at = 0; at < b->count; at++)
    add_term(&both, b->terms[at]);
  const ptrdiff_t gap = (ptrdiff_t)(b_high - a->low);
  int budget = MAX_SEARCH;
  return can_sum(both.terms, both.count, both.reach, gap - a->width + 1, gap + b->width - 1, &budget);
}

static bool has_distinct_elements(const footprint *print) {
  ptrdiff_t covered = print->width;
  for (int at = print->count - 1; at >= 0; at--) {
    if (print->terms[at].stride < covered)
      return false;
    covered += print->terms[at].stride * print->terms[at].last;
  }
  return true;
}

static bool walk_alike(const acl_gen_call *call, int a, int b) {
  for (int axis = -ACL_GEN_MAX_RANK; axis < 0; axis++) {
    const ptrdiff_t extent = acl_gen_extent(call, a, axis);
    if (extent != acl_gen_extent(call, b, axis))
      return false;
    if (extent > 1 && acl_gen_stride(call, a, axis) != acl_gen_stride(call, b, axis))
      return false;
  }
  return true;
}

static acl_gen_status check_target(const acl_gen_call *call, int index, const footprint *target) {
  const acl_gen_operand *operand = &call->kernel->operands[index];
  if (!has_distinct_elements(target))
    return acl_gen_error(ACL_GEN_OVERLAP, operand->name, "its elements overlap one another");
  for (int other = 0; other < call->kernel->operand_count; other++) {
    footprint print;
    if (other == index || !call->views[other].tensor->data || !measure_operand(call, other, &print) || !meet(target, &print))
      continue;
    if (!(operand->may_overwrite >> other & 1))
      return acl_gen_error(ACL_GEN_OVERLAP, operand->name, "it overlaps an operand that it cannot be written over");
    if (target->low != print.low || !walk_alike(call, index, other))
      return acl_gen_error(ACL_GEN_OVERLAP, operand->name, "it overlaps an input in part; in place, they must be the same elements");
  }
  return acl_gen_ok();
}

acl_gen_status acl_gen_check_memory(const acl_gen_call *call, bool packing) {
  const acl_gen_kernel *kernel = call->kernel;
  for (int index = 0; index < kernel->operand_count && !packing; index++)
    if (call->views[index].tensor->dtype == ACL_GEN_EMPTY)
      return acl_gen_error(ACL_GEN_MISSING, kernel->operands[index].name, "it is empty; configure it first");
  footprint packed, workspace, print;
  const bool has_packed = call->packed_size && measure(call->packed, false, kernel->on_device, &packed);
  const bool has_workspace = !packing && call->workspace_size && measure(call->workspace, false, kernel->on_device, &workspace);
  if (has_packed && has_workspace && meet(&packed, &workspace))
    return acl_gen_error(ACL_GEN_OVERLAP, "workspace", "it overlaps the packed data");
  for (int index = 0; index < kernel->operand_count; index++) {
    const acl_gen_operand *operand = &kernel->operands[index];
    if ((packing ? !operand->constant : operand->packed_only) || !measure_operand(call, index, &print))
      continue;
    if (!call->views[index].tensor->data)
      return acl_gen_error(ACL_GEN_MISSING, operand->name, "its data is NULL");
    if (print.low & (uintptr_t)(print.width - 1))
      return acl_gen_error(ACL_GEN_BAD_LAYOUT, operand->name, "its data is not aligned to its type");
    if (operand->role != ACL_GEN_INPUT)
      ACL_GEN_TRY(check_target(call, index, &print));
    if (has_packed && (packing || operand->role != ACL_GEN_INPUT) && meet(&packed, &print))
      return acl_gen_error(ACL_GEN_OVERLAP, operand->name, "it overlaps the packed data");
    if (has_workspace && meet(&workspace, &print))
      return acl_gen_error(ACL_GEN_OVERLAP, operand->name, "it overlaps the workspace");
  }
  return acl_gen_ok();
}
