#include "engine.h"

static cl_command_queue queue;
static lm_model model;
static lm_state cache;

int engine_start(void) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status = clGetPlatformIDs(1, &platform, NULL);
  if (!status) status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  if (status) return status;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  if (!status) queue = clCreateCommandQueue(context, device, 0, &status);
  if (!status) status = lm_create(&model, context, device);
  return status ? status : lm_state_create(&cache, context, queue);
}

int engine_run(const void *const inputs[], void *const outputs[], const lm_sizes *sizes) {
  return lm_run(&model, queue, inputs, outputs, sizes, &cache);
}
