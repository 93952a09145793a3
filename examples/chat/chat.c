/* chat COUNT STOP ID...: prints the COUNT likeliest ids after these, one by one, or up to the id STOP. */
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

static int64_t ids[LM_MAX_TOTAL_SEQUENCE_LENGTH], mask[LM_MAX_TOTAL_SEQUENCE_LENGTH];
static float logits[LM_OUTPUT_0_ELEMENTS];

/* Shows the model ids[seen] up to ids[count - 1], and leaves the scores of the next token in logits. */
static int read_on(size_t seen, size_t count) {
  int status = 0;
  while (seen < count && !status) {
    const size_t length = count - seen < LM_MAX_SEQUENCE_LENGTH ? count - seen : LM_MAX_SEQUENCE_LENGTH;
    const lm_sizes sizes = {.sequence_length = length, .total_sequence_length = seen + length};
    const void *inputs[] = {ids + seen, mask};
    void *outputs[] = {logits};
    status = engine_run(inputs, outputs, &sizes);
    seen += length;
  }
  return status;
}

static int64_t likeliest(void) {
  int64_t best = 0;
  for (int64_t id = 1; id < LM_OUTPUT_0_ELEMENTS; id++)
    if (logits[id] > logits[best]) best = id;
  return best;
}

int main(int argc, char **argv) {
  const long wanted = argc > 3 ? atol(argv[1]) : 0;
  if (wanted < 1 || wanted > LM_MAX_PAST_SEQUENCE_LENGTH - (argc - 3)) {
    fprintf(stderr, "usage: chat COUNT STOP ID...; the ids and COUNT are %d at most\n", LM_MAX_PAST_SEQUENCE_LENGTH);
    return 2;
  }
  size_t seen = 0, count = 0;
  for (int at = 3; at < argc; at++) ids[count++] = atol(argv[at]);
  for (size_t at = 0; at < LM_MAX_TOTAL_SEQUENCE_LENGTH; at++) mask[at] = 1;

  int status = engine_start();
  for (long made = 0; made < wanted && !status; made++) {
    if ((status = read_on(seen, count)) != 0) break;
    seen = count;
    ids[count++] = likeliest();
    if (ids[seen] == atol(argv[2])) break;
    printf("%ld\n", (long)ids[seen]);
    fflush(stdout);
  }
  if (status) fprintf(stderr, "the model failed with status %d; see lm.h\n", status);
  return status != 0;
}
