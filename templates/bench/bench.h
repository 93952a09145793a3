/* Between the benchmark's main program and the code that it measures. */
#include <stddef.h>

/* Once, unmeasured. Both give 0 on success. */
int bench_prepare(void);
/* Calls `next` before each section. */
int bench_run(void (*next)(void));
