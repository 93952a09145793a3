/* Between the benchmark's main program and the code that it measures. */
#include <stddef.h>

/* Defines the array `name`, with the bytes of NAME.bin and a zero. */
#define EMBED(name) \
  __asm__(".pushsection .data\n.balign 64\n.global " #name "\n" #name ": .incbin \"" #name ".bin\"\n.byte 0\n.popsection")

/* Once, unmeasured, and then the run whose results are checked. Both give 0 on success. */
int bench_prepare(void);
int bench_run_checked(void);

void bench_run_whole(void);
/* `nanoseconds` has room for one more than the sections. */
void bench_time_sections(double nanoseconds[]);
/* What the code ran on. */
extern char bench_machine[];
/* In nanoseconds. */
double bench_now(void);
/* Of code for a CPU. Calls `next` before each section. */
int bench_run(void (*next)(void));
