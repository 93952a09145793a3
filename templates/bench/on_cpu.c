/* Runs and times the sections of `bench_run` on one thread. */
#include "bench.h"
#include "marks.h"

char bench_machine[] = "one thread";

int bench_run_checked(void) {
  const int status = bench_run(mark_section);
  mark_pause();
  return status;
}

static void nothing(void) {}

void bench_run_whole(void) { bench_run(nothing); }

static double *stamps;
static size_t stamped;

static void stamp(void) { stamps[stamped++] = bench_now(); }

void bench_time_sections(double nanoseconds[]) {
  stamps = nanoseconds;
  stamped = 0;
  bench_run(stamp);
  stamp();
  for (size_t at = 0; at + 1 < stamped; ++at) nanoseconds[at] = stamps[at + 1] - stamps[at];
}
