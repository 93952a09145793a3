/* denoise IN.wav OUT.wav: takes the noise out of speech with GTCRN, 16 ms at a time. */
#include <math.h>
#include <string.h>

#include "gtcrn.h"
#include "irfft.h"
#include "rfft.h"
#include "wav.h"

enum { FRAME = 512, HOP = FRAME / 2, FULL_SCALE = 32768 };

/* None of the three keeps anything in its scratch memory, so they share it. */
static unsigned char arena[GTCRN_ARENA_SIZE] __attribute__((aligned(GTCRN_ARENA_ALIGNMENT)));
_Static_assert(GTCRN_ARENA_SIZE >= RFFT_F32_WORKSPACE_SIZE && GTCRN_ARENA_SIZE >= IRFFT_F32_WORKSPACE_SIZE, "too small");
static unsigned char state[GTCRN_STATE_SIZE] __attribute__((aligned(GTCRN_ARENA_ALIGNMENT)));
static float window[FRAME], heard[FRAME], overlap[HOP];

static void start(void) {
  /* The square root of a Hann window: applied twice, its overlapping halves add up to 1. */
  for (int at = 0; at < FRAME; at++) window[at] = sinf(acosf(-1) * at / FRAME);
  gtcrn_state_reset(state);
}

/* Replaces the samples with the clean ones of the call before. */
static int clean(int16_t samples[HOP]) {
  float frame[FRAME], noisy[GTCRN_INPUT_0_ELEMENTS], enhanced[GTCRN_OUTPUT_0_ELEMENTS];
  const void *inputs[] = {noisy};
  void *outputs[] = {enhanced};
  for (int at = 0; at < HOP; at++) {
    heard[at] = heard[HOP + at];
    heard[HOP + at] = (float)samples[at] / FULL_SCALE;
  }
  for (int at = 0; at < FRAME; at++) frame[at] = heard[at] * window[at];

  rfft_f32_direct(frame, noisy, arena);
  if (gtcrn_run(inputs, outputs, arena, state) != GTCRN_OK) return 0;
  irfft_f32_direct(enhanced, frame, arena);

  for (int at = 0; at < HOP; at++) {
    const float level = (overlap[at] + frame[at] * window[at]) * FULL_SCALE;
    samples[at] = (int16_t)lrintf(fmaxf(INT16_MIN, fminf(level, INT16_MAX)));
    overlap[at] = frame[HOP + at] * window[HOP + at];
  }
  return 1;
}

static int clean_file(FILE *in, uint32_t left, FILE *out) {
  uint32_t written = 0;
  size_t waiting = 0; /* samples that went in with the last hop, and come out with the next */
  if (!wav_write_header(out, left)) return 0;
  do {
    int16_t samples[HOP] = {0};
    const size_t count = fread(samples, sizeof *samples, left < HOP ? left : HOP, in);
    if (!clean(samples) || fwrite(samples, sizeof *samples, waiting, out) != waiting) return 0;
    written += waiting;
    left -= count;
    waiting = count;
  } while (waiting);
  return wav_write_header(out, written); /* a recorder may have left the length open */
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: denoise IN.wav OUT.wav\n");
    return 2;
  }
  uint32_t samples;
  FILE *in = fopen(argv[1], "rb");
  if (in && !wav_read_header(in, &samples)) {
    fprintf(stderr, "%s must be a WAV file of one channel, with 16 bits at 16 kHz; convert it\n", argv[1]);
    return 2;
  }
  FILE *out = in ? fopen(argv[2], "wbx") : NULL; /* never over a recording */
  if (!out) {
    perror(argv[in ? 2 : 1]);
    return 2;
  }
  start();
  if (clean_file(in, samples, out) && !fclose(out)) return 0;
  perror(argv[2]);
  remove(argv[2]);
  return 1;
}
