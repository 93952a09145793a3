/* The host's calls of OpenCL that kernels and models share: building a program, and making and starting a kernel. */
#ifndef ACL_GEN_OPENCL_HOST_H
#define ACL_GEN_OPENCL_HOST_H

#include <stddef.h>

/* The OpenCL header comes before this one. */

static inline cl_int acl_gen_cl_build(cl_program program, cl_device_id device) {
  enum { NVIDIA_MAJOR = 0x4000, NVIDIA_MINOR = 0x4001 }; /* other drivers leave these queries unanswered */
  char options[] = "-cl-std=CL1.2 -DACL_GEN_NVIDIA_SM=0   -cl-fp32-correctly-rounded-divide-sqrt";
  char *level = options + sizeof "-cl-std=CL1.2 -DACL_GEN_NVIDIA_SM";
  cl_uint major = 0, minor = 0;
  cl_device_fp_config floats = 0;
  clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
  clGetDeviceInfo(device, NVIDIA_MAJOR, sizeof major, &major, NULL);
  clGetDeviceInfo(device, NVIDIA_MINOR, sizeof minor, &minor, NULL);
  if (!(floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
    level[3] = '\0';
  if (major >= 10)
    *level++ = (char)('0' + major / 10 % 10);
  if (major > 0) {
    level[0] = (char)('0' + major % 10);
    level[1] = (char)('0' + minor % 10);
  }
  return clBuildProgram(program, 1, &device, options, NULL, NULL);
}

/* NULL unless the driver takes the bytes, and builds them. */
static inline cl_program acl_gen_cl_load(cl_context context, cl_device_id device, const void *binary, size_t size) {
  const unsigned char *bytes = (const unsigned char *)binary;
  cl_program program = binary ? clCreateProgramWithBinary(context, 1, &device, &size, &bytes, NULL, NULL) : NULL;
  if (!program || acl_gen_cl_build(program, device) == CL_SUCCESS)
    return program;
  clReleaseProgram(program);
  return NULL;
}

/* `program` is set after a failed build too, for its log. */
static inline cl_int acl_gen_cl_compile(cl_context context, cl_device_id device, const char *const *lines, cl_uint count,
                                        cl_program *program) {
  cl_int result;
  *program = clCreateProgramWithSource(context, count, (const char **)lines, NULL, &result);
  return result == CL_SUCCESS ? acl_gen_cl_build(*program, device) : result;
}

/* One kernel of a program. Unless its items work together, any smaller group serves too. */
typedef struct {
  const char *name;
  size_t group_size;
  int needs_whole_group;
} acl_gen_cl_phase;

static inline cl_int acl_gen_cl_make(cl_program program, cl_device_id device, const acl_gen_cl_phase *phase,
                                     cl_kernel *kernel, size_t *group_size) {
  size_t limit = 0;
  cl_int result;
  *kernel = clCreateKernel(program, phase->name, &result);
  /* Some drivers report a lower limit for a kernel than the size that it was built for. */
  if (result == CL_SUCCESS && phase->needs_whole_group)
    result = clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
  else if (result == CL_SUCCESS)
    result = clGetKernelWorkGroupInfo(*kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
  if (result == CL_SUCCESS && phase->needs_whole_group && limit < phase->group_size)
    return CL_INVALID_WORK_GROUP_SIZE;
  *group_size = limit < phase->group_size ? limit : phase->group_size;
  return result;
}

/* CL_INVALID_COMMAND_QUEUE too for a queue that may reorder its commands, which `in_order` then tells apart. */
static inline cl_int acl_gen_cl_check_queue(cl_command_queue queue, int *in_order) {
  cl_command_queue_properties properties = 0;
  const cl_int result = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  *in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  return *in_order ? result : CL_INVALID_COMMAND_QUEUE;
}

/* In whole groups; the kernel ends the spare items. With no item, there is only the event. */
static inline cl_int acl_gen_cl_start(cl_command_queue queue, cl_kernel kernel, size_t items, size_t group_size,
                                      cl_event *event) {
  const size_t total = group_size ? (items + group_size - 1) / group_size * group_size : 0;
  if (!items)
    return event ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_SUCCESS;
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &total, &group_size, 0, NULL, event);
}

#endif
