/* Builds and enqueues generated OpenCL kernels. */
#include <string.h>

#include "acl_gen_opencl_kernel.h"

static acl_gen_status checked(cl_int result) {
  const char *reason = "the OpenCL driver reported an error";
  switch (result) {
    case CL_SUCCESS: return acl_gen_ok();
    case CL_BUILD_PROGRAM_FAILURE: reason = "the OpenCL compiler refused the kernel; see the program's build log"; break;
    case CL_INVALID_CONTEXT: reason = "the context is not valid, or is not that of the queue and all buffers"; break;
    case CL_INVALID_DEVICE: reason = "the device is not valid, or is not in the context"; break;
    case CL_INVALID_COMMAND_QUEUE: reason = "the queue is not valid"; break;
    case CL_INVALID_MEM_OBJECT: reason = "a tensor's data is not a cl_mem"; break;
    case CL_INVALID_WORK_GROUP_SIZE: reason = "the device cannot run work groups as large as the kernel needs"; break;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_OUT_OF_RESOURCES: reason = "the OpenCL driver is out of memory or other resources"; break;
  }
  return acl_gen_error(ACL_GEN_DEVICE_ERROR, "", reason);
}

/* ---- Building ---- */

/* A saved binary starts with the kernel's key, and the hash of the driver's bytes, which follow. */
typedef struct { uint64_t key, contents; } binary_header;

/* FNV-1a. The start differs for each version of the saved form. */
#define HASH_START (UINT64_C(0xcbf29ce484222325) + 1)

static uint64_t hashed(uint64_t hash, const void *data, size_t size) {
  for (size_t at = 0; at < size; at++)
    hash = (hash ^ ((const unsigned char *)data)[at]) * UINT64_C(0x100000001b3);
  return hash;
}

static uint64_t key_of(const acl_gen_cl_source *source, cl_device_id device) {
  const cl_device_info queries[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
  uint64_t key = HASH_START;
  for (size_t at = 0; at < sizeof queries / sizeof *queries; at++) {
    char answer[1024] = {0};
    clGetDeviceInfo(device, queries[at], sizeof answer, answer, NULL);
    key = hashed(key, answer, sizeof answer);
  }
  for (cl_uint line = 0; line < source->line_count; line++)
    for (const char *letter = source->lines[line]; *letter; letter++)
      key = hashed(key, letter, 1);
  return key;
}

/* NULL unless the binary is whole, has this key and loads. */
static cl_program loaded(cl_context context, cl_device_id device, uint64_t key, const void *binary, size_t size) {
  binary_header header;
  if (!binary || size <= sizeof header)
    return NULL;
  const unsigned char *bytes = (const unsigned char *)binary + sizeof header;
  size -= sizeof header;
  memcpy(&header, binary, sizeof header);
  if (header.key != key || header.contents != hashed(HASH_START, bytes, size))
    return NULL;
  return acl_gen_cl_load(context, device, bytes, size);
}

acl_gen_status acl_gen_cl_create(acl_gen_cl_kernel *kernel, const acl_gen_cl_source *source, cl_context context,
                                 cl_device_id device, const void *binary, size_t binary_size) {
  if (kernel)
    memset(kernel, 0, sizeof *kernel);
  if (!kernel || !context || !device)
    return acl_gen_error(ACL_GEN_MISSING, !kernel ? "kernel" : !context ? "context" : "device", "it cannot be NULL");
  kernel->key = key_of(source, device);
  kernel->program = loaded(context, device, kernel->key, binary, binary_size);
  kernel->from_binary = kernel->program != NULL;
  if (!kernel->from_binary)
    ACL_GEN_TRY(checked(acl_gen_cl_compile(context, device, source->lines, source->line_count, &kernel->program)));
  for (int at = 0; at < source->phase_count; at++)
    ACL_GEN_TRY(checked(acl_gen_cl_make(kernel->program, device, &source->phases[at], &kernel->phase_kernels[at],
                                        &kernel->phase_group_sizes[at])));
  kernel->kernel = kernel->phase_kernels[0];
  kernel->group_size = kernel->phase_group_sizes[0];
  kernel->source = source;
  return acl_gen_ok();
}

void acl_gen_cl_release(acl_gen_cl_kernel *kernel) {
  if (!kernel)
    return;
  for (int at = 0; at < ACL_GEN_CL_MAX_PHASES; at++)
    if (kernel->phase_kernels[at])
      clReleaseKernel(kernel->phase_kernels[at]);
  if (kernel->program)
    clReleaseProgram(kernel->program);
  memset(kernel, 0, sizeof *kernel);
}

/* A program lists a binary for each device of its context. Returns the place of the one that was built. */
enum { MAX_DEVICES = 64 };

static int built_binary(const acl_gen_cl_kernel *kernel, size_t *size) {
  size_t sizes[MAX_DEVICES] = {0};
  if (kernel && kernel->source)
    clGetProgramInfo(kernel->program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL);
  int place = 0;
  while (place < MAX_DEVICES - 1 && !sizes[place])
    place++;
  *size = sizes[place] ? sizeof(binary_header) + sizes[place] : 0;
  return place;
}

size_t acl_gen_cl_binary_size(const acl_gen_cl_kernel *kernel) {
  size_t size;
  built_binary(kernel, &size);
  return size;
}

acl_gen_status acl_gen_cl_save_binary(const acl_gen_cl_kernel *kernel, void *binary, size_t size) {
  unsigned char *targets[MAX_DEVICES] = {0};
  size_t needed;
  const int place = built_binary(kernel, &needed);
  if (!needed || !binary || size != needed)
    return acl_gen_error(ACL_GEN_BAD_ARGUMENT, "binary", "it must have the size that acl_gen_cl_binary_size gives");
  targets[place] = (unsigned char *)binary + sizeof(binary_header);
  ACL_GEN_TRY(checked(clGetProgramInfo(kernel->program, CL_PROGRAM_BINARIES, sizeof targets, targets, NULL)));
  const binary_header header = {kernel->key, hashed(HASH_START, targets[place], size - sizeof header)};
  memcpy(binary, &header, sizeof header);
  return acl_gen_ok();
}

/* ---- Running ---- */

/* Finds the bytes of its buffer that a tensor covers, padding included, and checks that they are all there. */
static acl_gen_status locate(const acl_gen_tensor *tensor, const char *name, acl_gen_range *bytes) {
  const ptrdiff_t width = (ptrdiff_t)acl_gen_element_size(tensor->dtype);
  size_t size = 0;
  *bytes = (acl_gen_range){(ptrdiff_t)tensor->offset, (ptrdiff_t)tensor->offset + width};
  for (int axis = 0; axis < tensor->rank; axis++) {
    const ptrdiff_t first = -tensor->padding[axis].before, last = tensor->shape[axis] + tensor->padding[axis].after - 1;
    const ptrdiff_t stride = tensor->strides[axis] * width;
    if (last < first) {
      bytes->end = bytes->start;
      return acl_gen_ok();
    }
    bytes->start += (stride < 0 ? last : first) * stride;
    bytes->end += (stride < 0 ? first : last) * stride;
  }
  ACL_GEN_TRY(checked(clGetMemObjectInfo((cl_mem)tensor->data, CL_MEM_SIZE, sizeof size, &size, NULL)));
  if (bytes->start < 0 || (size_t)bytes->end > size)
    return acl_gen_error(ACL_GEN_BAD_LAYOUT, name, "it does not lie inside its buffer");
  return acl_gen_ok();
}

enum { MOST_WITHOUT_LONG = 1 << 30 };
static acl_gen_status check_reach(const acl_gen_cl_source *source, const acl_gen_tensor *tensor, const char *name) {
  acl_gen_range bytes;
  ACL_GEN_TRY(locate(tensor, name, &bytes));
  if (!source->has_long && bytes.end > MOST_WITHOUT_LONG)
    return acl_gen_error(ACL_GEN_BAD_LAYOUT, name, "code for a device without long reaches only 1 GiB into a buffer");
  return acl_gen_ok();
}

static acl_gen_status check_queue(cl_command_queue queue) {
  int in_order;
  if (!queue)
    return acl_gen_error(ACL_GEN_MISSING, "queue", "it cannot be NULL");
  const cl_int result = acl_gen_cl_check_queue(queue, &in_order);
  return in_order ? checked(result) : acl_gen_error(ACL_GEN_BAD_ARGUMENT, "queue", "it must be in order");
}

acl_gen_status acl_gen_cl_enqueue(const acl_gen_call *call, const acl_gen_cl_source *source, int phase,
                                  const acl_gen_cl_argument *arguments, cl_uint count, size_t items) {
  const acl_gen_cl_target *target = call->context;
  if (!target->kernel || target->kernel->source != source)
    return acl_gen_error(ACL_GEN_BAD_ARGUMENT, "kernel", "it must come from this kernel's own create function");
  ACL_GEN_TRY(check_queue(target->queue));
  for (int index = 0; index < call->kernel->operand_count; index++)
    if (!call->kernel->operands[index].packed_only)
      ACL_GEN_TRY(check_reach(source, call->views[index].tensor, call->kernel->operands[index].name));
  if (call->packed_count)
    ACL_GEN_TRY(check_reach(source, call->packed, "packed"));
  if (call->workspace_size)
    ACL_GEN_TRY(check_reach(source, call->workspace, "workspace"));
  if (!source->has_long && items > MOST_WITHOUT_LONG)
    return acl_gen_error(ACL_GEN_BAD_SHAPE, "", "the window is too large for indices of 32 bits");
  const cl_kernel kernel = target->kernel->phase_kernels[phase];
  for (cl_uint at = 0; at < count; at++)
    ACL_GEN_TRY(checked(clSetKernelArg(kernel, at, arguments[at].size, arguments[at].value)));
  const size_t group = phase ? target->kernel->phase_group_sizes[phase] : target->kernel->group_size;
  return checked(acl_gen_cl_start(target->queue, kernel, items, group, NULL));
}

/* `origin` gets the address at which the buffer would start, were all of it mapped. */
static acl_gen_status map(cl_command_queue queue, const acl_gen_tensor *tensor, const char *name, cl_map_flags flags,
                          void **mapped, uintptr_t *origin) {
  acl_gen_range bytes;
  cl_int result = CL_SUCCESS;
  ACL_GEN_TRY(locate(tensor, name, &bytes));
  if (bytes.end > bytes.start)
    *mapped = clEnqueueMapBuffer(queue, (cl_mem)tensor->data, CL_TRUE, flags, (size_t)bytes.start,
                                 (size_t)(bytes.end - bytes.start), 0, NULL, NULL, &result);
  *origin = (uintptr_t)*mapped - (uintptr_t)bytes.start;
  return checked(result);
}

acl_gen_status acl_gen_cl_fill(const acl_gen_call *call, acl_gen_status (*fill)(const acl_gen_call *)) {
  const cl_command_queue queue = ((const acl_gen_cl_target *)call->context)->queue;
  const int count = call->kernel->operand_count;
  ACL_GEN_TRY(check_queue(queue));
  acl_gen_call on_host = *call;
  acl_gen_tensor packed = *call->packed;
  void *mapped[ACL_GEN_PACK_CAPACITY + 1] = {0};
  uintptr_t origin = 0;
  acl_gen_status status = map(queue, call->packed, "packed", CL_MAP_READ | CL_MAP_WRITE, &mapped[count], &origin);
  packed.data = (const void *)origin;
  on_host.packed = &packed;
  for (int index = 0; index < count && status.code == ACL_GEN_OK; index++) {
    const acl_gen_operand *operand = &call->kernel->operands[index];
    acl_gen_view *view = &on_host.views[index];
    if (!operand->constant)
      continue;
    status = map(queue, view->tensor, operand->name, CL_MAP_READ, &mapped[index], &origin);
    view->data = (void *)(origin + (uintptr_t)view->offset * acl_gen_element_size(operand->dtype));
  }
  if (status.code == ACL_GEN_OK)
    status = fill(&on_host);
  for (int index = 0; index <= count; index++) {
    const acl_gen_tensor *tensor = index < count ? call->views[index].tensor : call->packed;
    const cl_int result = mapped[index] ? clEnqueueUnmapMemObject(queue, (cl_mem)tensor->data, mapped[index], 0, NULL, NULL) : CL_SUCCESS;
    if (status.code == ACL_GEN_OK)
      status = checked(result);
  }
  return status;
}
