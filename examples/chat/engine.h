/* The part of the program that differs between NEON and OpenCL. Each function returns 0 on success. */
#include "lm.h"

int engine_start(void);

/* Runs the model on new tokens. Its cache, which is the state, remembers the earlier ones. */
int engine_run(const void *const inputs[], void *const outputs[], const lm_sizes *sizes);
