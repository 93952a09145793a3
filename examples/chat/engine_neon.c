#include "engine.h"

static unsigned char arena[LM_ARENA_SIZE] __attribute__((aligned(LM_ARENA_ALIGNMENT)));
static unsigned char cache[LM_STATE_SIZE] __attribute__((aligned(LM_ARENA_ALIGNMENT)));

int engine_start(void) {
  lm_state_reset(cache);
  return 0;
}

int engine_run(const void *const inputs[], void *const outputs[], const lm_sizes *sizes) {
  return lm_run(inputs, outputs, arena, sizes, cache);
}
