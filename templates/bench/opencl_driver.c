/* Finds an OpenCL driver and a device at run time. */
#include <CL/cl.h>
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MISSING_TOOL = 3, MOST = 16 };

#define DEFINE(result, name, ...) result (*name)(__VA_ARGS__);
EACH_OPENCL_FUNCTION(DEFINE)

/* Linux has a loader for all drivers. Android's vendors each put their own where they like. */
static const char *const usual_libraries[] = {
  "libOpenCL.so.1", "libOpenCL.so", "/vendor/lib64/libOpenCL.so", "/vendor/lib64/egl/libGLES_mali.so",
  "/vendor/lib/libOpenCL.so", "/vendor/lib/egl/libGLES_mali.so", "libmali.so", NULL,
};

static void stop(const char *cause, const char *detail) {
  fprintf(stderr, "%s%s\n", cause, detail);
  exit(MISSING_TOOL);
}

static void load_driver(void) {
  const char *const given[] = {getenv("ACL_GEN_OPENCL_LIBRARY"), NULL};
  void *library = NULL;
  for (const char *const *name = given[0] ? given : usual_libraries; *name && !library; name++)
    library = dlopen(*name, RTLD_NOW);
  if (!library) stop("no OpenCL driver was found; set ACL_GEN_OPENCL_LIBRARY to the path of its library", "");
#define LOAD(result, name, ...) \
  if (!(*(void **)&name = dlsym(library, #name))) stop("the OpenCL driver is older than 1.2: it lacks ", #name);
  EACH_OPENCL_FUNCTION(LOAD)
}

static void to_lower(char *text) {
  for (; *text; text++) *text = (char)tolower((unsigned char)*text);
}

static int is_wanted(cl_device_id device, const char *kind) {
  const char *given = getenv("ACL_GEN_OPENCL_DEVICE");
  char name[256] = "", wanted[256] = "";
  strncat(wanted, given ? given : "", sizeof wanted - 1);
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  to_lower(name);
  to_lower(wanted);
  return !strcmp(wanted, kind) || strstr(name, wanted);
}

cl_device_id find_device(void) {
  const struct { cl_ulong type; const char *word; } kinds[] = {
    {CL_DEVICE_TYPE_GPU, "gpu"}, {CL_DEVICE_TYPE_ACCELERATOR, "accelerator"}, {CL_DEVICE_TYPE_CPU, "cpu"},
  };
  cl_platform_id platforms[MOST] = {0};
  load_driver();
  clGetPlatformIDs(MOST, platforms, NULL);
  for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++)
    for (int platform = 0; platform < MOST && platforms[platform]; platform++) {
      cl_device_id devices[MOST] = {0};
      clGetDeviceIDs(platforms[platform], kinds[kind].type, MOST, devices, NULL);
      for (int at = 0; at < MOST && devices[at]; at++)
        if (is_wanted(devices[at], kinds[kind].word)) return devices[at];
    }
  stop("the OpenCL driver lists no device, or none that ACL_GEN_OPENCL_DEVICE names", "");
  return NULL;
}
