/* Encodes sentences of several lengths with one library, and counts the layers that it runs for each. */
#include <stdio.h>
#include <string.h>

#include "encoder.h"

static unsigned char arena[ENCODER_ARENA_SIZE] __attribute__((aligned(ENCODER_ARENA_ALIGNMENT)));

/* An application would read its clock here, and keep a total for each of ENCODER_LAYER_NAMES. */
static void count_layer(void *context, size_t layer) {
  (void)layer;
  ++*(size_t *)context;
}

static void encode(const char *sentence) {
  ENCODER_INPUT_0_TYPE tokens[ENCODER_MAX_LENGTH];
  ENCODER_OUTPUT_0_TYPE embedding[ENCODER_OUTPUT_0_ELEMENTS];
  const encoder_sizes sizes = {.length = strlen(sentence)};
  for (size_t at = 0; at < sizes.length && at < ENCODER_MAX_LENGTH; at++) tokens[at] = (unsigned char)sentence[at];

  const void *inputs[] = {tokens};
  void *outputs[] = {embedding};
  size_t layers = 0;
  const encoder_options options = {.after_layer = count_layer, .hook_context = &layers};
  const int status = encoder_run_with(inputs, outputs, arena, &sizes, &options);
  if (status == ENCODER_OK)
    printf("\"%s\": %.6f %.6f, in %zu layers\n", sentence, (double)embedding[0], (double)embedding[1], layers);
  else
    printf("%zu tokens: status %d\n", sizes.length, status);
}

int main(void) {
  encode("Hi");
  encode("One library, any length");
  encode("But this sentence has more tokens than the range allows");
  return 0;
}
