/* Between the benchmark's main program and the code that it measures. */
#include <stddef.h>

/* Defines the array `name`, with the bytes of NAME.bin and a zero. */
#define EMBED(name) \
  __asm__(".pushsection .data\n.balign 64\n.global " #name "\n" #name ": .incbin \"" #name ".bin\"\n.byte 0\n.popsection")

/* Once, unmeasured. Both give 0 on success. */
int bench_prepare(void);
/* Calls `next` before each section. */
int bench_run(void (*next)(void));
