/* The generated launchers as a C program uses them. It prints each check that fails. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sample_opencl.h"

static int failures;
static cl_context context;
static cl_device_id device;
static cl_command_queue queue;

#define CHECK(condition) ((condition) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #condition)))
#define SHAPE(...) (int)(sizeof((ptrdiff_t[]){__VA_ARGS__}) / sizeof(ptrdiff_t)), ((ptrdiff_t[]){__VA_ARGS__})
#define OK(call) CHECK((call).code == ACL_GEN_OK)

static cl_mem buffer_of(void *data, size_t size) {
  return clCreateBuffer(context, data ? CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE, size, data, NULL);
}

static acl_gen_tensor floats_at(cl_mem buffer, size_t first, int rank, const ptrdiff_t *shape) {
  acl_gen_tensor tensor = acl_gen_dense_tensor(buffer, ACL_GEN_F32, rank, shape);
  tensor.offset = first * sizeof(float);
  return tensor;
}

/* One buffer holds src from element 1 on, gains from 31, and dst from 37. */
static void run_with_offsets(const acl_gen_cl_kernel *kernel) {
  float memory[70], after[70];
  for (int at = 0; at < 70; at++) memory[at] = (float)at;
  cl_mem buffer = buffer_of(memory, sizeof memory);
  acl_gen_tensor src = floats_at(buffer, 1, SHAPE(2, 3, 5)), gains = floats_at(buffer, 31, SHAPE(5));
  acl_gen_tensor dst = floats_at(buffer, 37, SHAPE(2, 3, 5));
  acl_gen_pack pack = acl_gen_empty_pack();
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_0, &src);
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_1, &gains);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  const amplify_f32_opencl_params params = {.divisor = 0.5f};

  size_t size = 0;
  OK(amplify_f32_opencl_packed_size(&pack, &params, &size));
  cl_mem store = buffer_of(NULL, 16 + size);
  acl_gen_tensor packed = acl_gen_dense_tensor(store, ACL_GEN_U8, SHAPE((ptrdiff_t)size));
  packed.offset = 16;
  acl_gen_add_tensor(&pack, ACL_GEN_INT_0, &packed);
  OK(amplify_f32_opencl_pack(kernel, queue, &pack, &params));

  acl_gen_window window;
  OK(amplify_f32_opencl_configure(&pack, &params, &window));
  for (int part = 0; part < 2; part++) {
    const acl_gen_window half = acl_gen_split_window_along(&window, 2, part, 2);
    OK(amplify_f32_opencl_run(kernel, queue, &pack, &half, &params));
  }
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof after, after, 0, NULL, NULL);
  for (int at = 0; at < 30; at++) memory[37 + at] = memory[1 + at] * (memory[31 + at % 5] + 1) + 2;
  CHECK(!memcmp(memory, after, sizeof after));

  CHECK(amplify_f32_opencl_run(kernel, NULL, &pack, NULL, &params).code == ACL_GEN_MISSING);
  CHECK(amplify_f32_opencl_run(&(acl_gen_cl_kernel){0}, queue, &pack, NULL, &params).code == ACL_GEN_BAD_ARGUMENT);
  dst.offset = 41 * sizeof(float);
  CHECK(amplify_f32_opencl_run(kernel, queue, &pack, NULL, &params).code == ACL_GEN_BAD_LAYOUT);
  dst.offset = 2 * sizeof(float);
  CHECK(amplify_f32_opencl_run(kernel, queue, &pack, NULL, &params).code == ACL_GEN_OVERLAP);
  clReleaseMemObject(store);
  clReleaseMemObject(buffer);
}

int main(void) {
  cl_platform_id platform = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);

  acl_gen_cl_kernel kernel;
  CHECK(amplify_f32_opencl_create(&kernel, NULL, device, NULL, 0).code == ACL_GEN_MISSING);
  OK(amplify_f32_opencl_create(&kernel, context, device, NULL, 0));
  run_with_offsets(&kernel);

  const size_t size = acl_gen_cl_binary_size(&kernel);
  unsigned char *binary = malloc(size);
  OK(acl_gen_cl_save_binary(&kernel, binary, size));
  for (int damaged = 0; damaged < 2; damaged++) {
    binary[size / 2] ^= (unsigned char)damaged;
    acl_gen_cl_release(&kernel);
    OK(amplify_f32_opencl_create(&kernel, context, device, binary, size));
    CHECK(kernel.from_binary == !damaged);
    run_with_offsets(&kernel);
  }
  acl_gen_cl_release(&kernel);
  acl_gen_cl_release(&kernel);
  free(binary);
  return failures != 0;
}
