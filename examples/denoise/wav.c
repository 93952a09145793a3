#include "wav.h"

#include <string.h>

enum { PCM = 1, EXTENSIBLE = 0xFFFE, RATE = 16000, SAMPLE_BYTES = 2 };

typedef struct {
  char name[4];
  uint32_t bytes;
} chunk;

typedef struct {
  uint16_t encoding, channels;
  uint32_t rate, bytes_per_second;
  uint16_t frame_bytes, bits;
} format;

static const format ours = {PCM, 1, RATE, RATE * SAMPLE_BYTES, SAMPLE_BYTES, 8 * SAMPLE_BYTES};

int wav_read_header(FILE *file, uint32_t *samples) {
  chunk next;
  format found = {0};
  char kind[4];
  if (!fread(&next, sizeof next, 1, file) || !fread(kind, sizeof kind, 1, file)) return 0;
  if (memcmp(next.name, "RIFF", 4) || memcmp(kind, "WAVE", 4)) return 0;
  while (fread(&next, sizeof next, 1, file)) {
    if (!memcmp(next.name, "data", 4)) {
      *samples = next.bytes / SAMPLE_BYTES;
      if (found.encoding == EXTENSIBLE) found.encoding = PCM;
      return !memcmp(&found, &ours, sizeof ours);
    }
    const long end = ftell(file) + next.bytes + next.bytes % 2;
    if (!memcmp(next.name, "fmt ", 4) && !fread(&found, sizeof found, 1, file)) return 0;
    if (fseek(file, end, SEEK_SET)) return 0;
  }
  return 0;
}

int wav_write_header(FILE *file, uint32_t samples) {
  struct {
    chunk riff;
    char kind[4];
    chunk format_chunk;
    format format;
    chunk data;
  } header = {{"RIFF", 0}, "WAVE", {"fmt ", sizeof ours}, ours, {"data", samples * SAMPLE_BYTES}};
  header.riff.bytes = sizeof header - sizeof header.riff + header.data.bytes;
  return !fseek(file, 0, SEEK_SET) && fwrite(&header, sizeof header, 1, file);
}
