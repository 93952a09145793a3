/* The part of OpenCL 1.2 that the benchmark uses, in the place of CL/cl.h. Each function is a pointer into the
 * driver, which is found at run time. So the program builds without OpenCL's files, and starts without a driver. */
#ifndef BENCH_OPENCL_DRIVER_H
#define BENCH_OPENCL_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef uint8_t cl_uchar;
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef int64_t cl_long;
typedef uint64_t cl_ulong, cl_device_fp_config, cl_command_queue_properties;
typedef void *cl_platform_id, *cl_device_id, *cl_context, *cl_command_queue, *cl_mem, *cl_program, *cl_kernel, *cl_event;

enum {
  CL_SUCCESS = 0, CL_INVALID_VALUE = -30, CL_INVALID_COMMAND_QUEUE = -36, CL_INVALID_WORK_GROUP_SIZE = -54,
  CL_FALSE = 0, CL_TRUE = 1,
  CL_DEVICE_TYPE_CPU = 2, CL_DEVICE_TYPE_GPU = 4, CL_DEVICE_TYPE_ACCELERATOR = 8,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004, CL_DEVICE_SINGLE_FP_CONFIG = 0x101B, CL_DEVICE_NAME = 0x102B,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
  CL_QUEUE_PROPERTIES = 0x1093, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1, CL_QUEUE_PROFILING_ENABLE = 2,
  CL_MEM_READ_WRITE = 1, CL_MEM_READ_ONLY = 4, CL_MEM_COPY_HOST_PTR = 32,
  CL_MAP_READ = 1, CL_MAP_WRITE_INVALIDATE_REGION = 4,
  CL_PROGRAM_BUILD_LOG = 0x1183, CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
  CL_PROFILING_COMMAND_START = 0x1282, CL_PROFILING_COMMAND_END = 0x1283
};

#define ANSWER cl_uint, size_t, void *, size_t *
#define EVENTS cl_uint, const cl_event *, cl_event *
#define EACH_OPENCL_FUNCTION(X) \
  X(cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *) \
  X(cl_int, clGetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *) \
  X(cl_int, clGetDeviceInfo, cl_device_id, ANSWER) \
  X(cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *, void *, void *, cl_int *) \
  X(cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *) \
  X(cl_int, clGetCommandQueueInfo, cl_command_queue, ANSWER) \
  X(cl_mem, clCreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *) \
  X(cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **, const size_t *, cl_int *) \
  X(cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *, const size_t *, \
    const unsigned char **, cl_int *, cl_int *) \
  X(cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, void *, void *) \
  X(cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, ANSWER) \
  X(cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
  X(cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, ANSWER) \
  X(cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
  X(cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *, EVENTS) \
  X(cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, EVENTS) \
  X(cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, EVENTS) \
  X(cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, EVENTS) \
  X(cl_int, clEnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, EVENTS) \
  X(void *, clEnqueueMapBuffer, cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t, size_t, EVENTS, cl_int *) \
  X(cl_int, clEnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, EVENTS) \
  X(cl_int, clEnqueueMarkerWithWaitList, cl_command_queue, EVENTS) \
  X(cl_int, clGetEventProfilingInfo, cl_event, ANSWER) \
  X(cl_int, clFinish, cl_command_queue) \
  X(cl_int, clReleaseEvent, cl_event) \
  X(cl_int, clReleaseKernel, cl_kernel) \
  X(cl_int, clReleaseMemObject, cl_mem) \
  X(cl_int, clReleaseProgram, cl_program)

/* The pointers have names of their own in the program, or the driver's calls of its own functions would find them. */
#define DECLARE(result, name, ...) extern result (*name)(__VA_ARGS__) __asm__("bench_" #name);
EACH_OPENCL_FUNCTION(DECLARE)

/* Loads the driver and chooses a device. Without one it says why, and ends the program. */
cl_device_id find_device(void);

#endif
