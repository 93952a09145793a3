/* For gpu_models.py: times a model called net with and without its transfers, then each of its kernels, in ms. */
#include <time.h>

#include "net.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec * 1e-6;
}

static double duration(cl_event event) {
  cl_ulong start = 0, end = 0;
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  clReleaseEvent(event);
  return (end - start) * 1e-6;
}

cl_int time_runs(cl_context context, cl_device_id device, const void **inputs, void **outputs, double *latencies,
                 double *kernels, int runs) {
  /* Profiling slows launches down, so the latency has a queue without it. */
  cl_command_queue plain = clCreateCommandQueue(context, device, 0, NULL);
  cl_command_queue profiled = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  net_model model;
  cl_int status = net_create(&model, context, device);
  for (int run = 0; run < runs && status == CL_SUCCESS; run++) {
    const double start = now();
    status = net_run(&model, plain, inputs, outputs);
    const double middle = now();
    if (status == CL_SUCCESS) status = net_enqueue(&model, plain, NULL);
    clFinish(plain);
    *latencies++ = middle - start;
    *latencies++ = now() - middle;
  }
  for (int run = 0; run < runs && status == CL_SUCCESS; run++) {
    cl_event events[NET_LAUNCH_COUNT];
    status = net_enqueue(&model, profiled, events);
    clFinish(profiled);
    for (int at = 0; at < NET_LAUNCH_COUNT && status == CL_SUCCESS; at++)
      *kernels++ = duration(events[at]);
  }
  net_release(&model);
  clReleaseCommandQueue(plain);
  clReleaseCommandQueue(profiled);
  return status;
}
