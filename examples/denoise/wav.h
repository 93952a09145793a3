/* WAV files of one channel, with 16-bit samples at 16 kHz, on a little-endian machine. */
#ifndef WAV_H
#define WAV_H

#include <stdint.h>
#include <stdio.h>

/* Leaves the file at its first sample. Returns 0 if it is of another kind. */
int wav_read_header(FILE *file, uint32_t *samples);
/* Writes at the start of the file. Returns 0 if that fails. */
int wav_write_header(FILE *file, uint32_t samples);

#endif
