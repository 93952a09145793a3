/* A qemu plugin that records which blocks of instructions run between the marks of marks.h.
 *
 * Its two arguments are NAME=FILE. Both files hold 32-bit words. The first lists the blocks, numbered from 1:
 * the address (low half), the length, the instructions. The second has the number of each block that ran,
 * and 0 where a section starts. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Distributions do not package qemu-plugin.h. */
typedef void on_translation(uint64_t plugin, void *block);
typedef void on_execution(unsigned cpu, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, on_translation *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, on_execution *callback, int flags, void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
uint64_t qemu_plugin_tb_vaddr(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
size_t qemu_plugin_insn_size(const void *instruction);
void *qemu_plugin_insn_haddr(const void *instruction);

int qemu_plugin_version = PLUGIN_VERSION;

enum { SECTION = 124, PAUSE = 125 };

/* In the encoding of AArch64, or of 32-bit Arm. */
static int is_hint(uint32_t instruction, uint32_t number) {
  return instruction == (0xd503201fu | number << 5) || instruction == (0xe320f000u | number);
}

typedef struct {
  uint32_t number, address, length, instructions[];
} block;

static FILE *listing, *sequence;
static uint32_t listed;
static int recording;

static void put(FILE *file, const uint32_t *words, size_t count) {
  if (fwrite(words, sizeof *words, count, file) != count) {
    perror("cannot write the recording");
    _Exit(2);
  }
}

static void ran(unsigned cpu, void *data) {
  block *self = data;
  (void)cpu;
  if (!recording) return;
  if (!self->number) {
    self->number = ++listed;
    put(listing, &self->address, 2 + self->length);
  }
  put(sequence, &self->number, 1);
}

static void marked(unsigned cpu, void *starts_section) {
  const uint32_t boundary = 0;
  (void)cpu;
  recording = starts_section != NULL;
  if (recording) put(sequence, &boundary, 1);
  else fflush(NULL);
}

static void translated(uint64_t plugin, void *translation) {
  size_t length = qemu_plugin_tb_n_insns(translation);
  block *self = calloc(1, sizeof *self + length * sizeof(uint32_t));
  (void)plugin;
  self->address = (uint32_t)qemu_plugin_tb_vaddr(translation);
  self->length = (uint32_t)length;
  for (size_t at = 0; at < length; ++at) {
    const void *instruction = qemu_plugin_tb_get_insn(translation, at);
    /* One of Thumb has 2 or 4 bytes, though qemu may report more. */
    const size_t size = qemu_plugin_insn_size(instruction) < 4 ? 2 : 4;
    memcpy(&self->instructions[at], qemu_plugin_insn_haddr(instruction), size);
  }
  const int starts = is_hint(self->instructions[0], SECTION), pauses = is_hint(self->instructions[0], PAUSE);
  qemu_plugin_register_vcpu_tb_exec_cb(translation, starts || pauses ? marked : ran, 0, pauses ? NULL : self);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
  (void)info;
  if (argc != 2) return 1;
  listing = fopen(strchr(argv[0], '=') + 1, "wb");
  sequence = fopen(strchr(argv[1], '=') + 1, "wb");
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
  return !listing || !sequence;
}
