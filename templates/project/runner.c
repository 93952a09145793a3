/* Calls functions of shared libraries for acl-gen, with each block of memory against a guard page.
 *
 * It serves requests from standard input until that closes; generator/runtime/runner.py writes them.
 */
#define _DEFAULT_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "acl_gen.h"

enum { GUARD = 1 << 16, MAX_ARGUMENTS = 3 }; /* the guard is a multiple of every page size */

typedef struct { int64_t path, symbol, blocks, pointers, calls, arity, returns_status, threads, at_start; } header;
typedef struct { int64_t size, alignment, remainder, writable; } block;
typedef struct { int64_t block, offset; } place; /* block -1 is NULL */
typedef struct { place field, target; } pointer;
typedef struct { place arguments[MAX_ARGUMENTS]; } call;

static header request;
static block *blocks;
static char **starts;
static call *calls;
static acl_gen_status *results;
static void (*function)(void);

static void fail(const char *problem) {
  fprintf(stderr, "%s\n", problem);
  _exit(1);
}

static void *allocate(int64_t size) {
  void *memory = calloc((size_t)size + 1, 1);
  if (!memory)
    fail("out of memory");
  return memory;
}

static void *receive(void *memory, int64_t size) {
  if (fread(memory, 1, (size_t)size, stdin) != (size_t)size)
    _exit(0);
  return memory;
}

static void *receive_new(int64_t count, size_t size) {
  return receive(allocate(count * (int64_t)size), count * (int64_t)size);
}

static size_t whole_guards(int64_t size) {
  return (size_t)(size + GUARD - 1) / GUARD * GUARD;
}

static size_t room(block of) {
  return whole_guards(of.size + of.alignment);
}

static void *address(place at) {
  return at.block < 0 ? NULL : starts[at.block] + at.offset;
}

static void report(int signal, siginfo_t *info, void *context) {
  (void)context;
  for (int64_t at = 0; signal != SIGILL && starts && at < request.blocks; at++) {
    const int64_t offset = (intptr_t)((uintptr_t)info->si_addr - (uintptr_t)starts[at]);
    if (offset >= -GUARD / 2 && offset < blocks[at].size + GUARD / 2)
      dprintf(2, "fault in block %lld at %lld\n", (long long)at, (long long)offset);
  }
  _exit(128 + signal);
}

static void protect(char *memory, size_t size, int access) {
  if (mprotect(memory, size, access))
    fail("cannot set up guard pages");
}

/* One reservation serves every request, because mapping is slow under an emulator. */
static char *reserve(size_t size) {
  static char *memory;
  static size_t reserved;
  if (size > reserved) {
    if (memory)
      munmap(memory, reserved);
    memory = mmap(NULL, reserved = size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      fail("out of memory");
  }
  return memory;
}

static void *work(void *first) {
  for (int64_t at = (intptr_t)first; at < request.calls; at += request.threads) {
    const place *given = calls[at].arguments;
    void *a = address(given[0]), *b = address(given[1]), *c = address(given[2]);
    if (!request.returns_status)
      results[at].code = (acl_gen_code)((int (*)(void *, void *, void *))function)(a, b, c);
    else if (request.arity == 2)
      results[at] = ((acl_gen_status(*)(void *, void *))function)(a, b);
    else
      results[at] = ((acl_gen_status(*)(void *, void *, void *))function)(a, b, c);
  }
  return NULL;
}

static void call_all(void) {
  pthread_t *threads = allocate(request.threads * (int64_t)sizeof *threads);
  for (intptr_t at = 1; at < request.threads; at++)
    if (pthread_create(&threads[at], NULL, work, (void *)at))
      fail("cannot start a thread");
  work(NULL);
  for (intptr_t at = 1; at < request.threads; at++)
    pthread_join(threads[at], NULL);
  free(threads);
}

static void reply(void) {
  acl_gen_status status = {ACL_GEN_OK, NULL, NULL};
  for (int64_t at = 0; at < request.calls && status.code == ACL_GEN_OK; at++)
    status = results[at];
  printf("%d%c%s%c%s%c", (int)status.code, 0, status.operand ? status.operand : "", 0,
         status.reason ? status.reason : "", 0);
  for (int64_t at = 0; at < request.blocks; at++)
    if (blocks[at].writable)
      fwrite(starts[at], 1, (size_t)blocks[at].size, stdout);
  fflush(stdout);
}

static void serve(void) {
  receive(&request, sizeof request);
  char *path = receive_new(request.path, 1), *symbol = receive_new(request.symbol, 1);
  blocks = receive_new(request.blocks, sizeof *blocks);
  pointer *pointers = receive_new(request.pointers, sizeof *pointers);
  calls = receive_new(request.calls, sizeof *calls);
  results = allocate(request.calls * (int64_t)sizeof *results);
  starts = allocate(request.blocks * (int64_t)sizeof *starts);

  size_t total = GUARD;
  for (int64_t at = 0; at < request.blocks; at++)
    total += room(blocks[at]) + GUARD;
  char *const memory = reserve(total), *next = memory + GUARD;
  for (int64_t at = 0; at < request.blocks; next += room(blocks[at++]) + GUARD) {
    const block each = blocks[at];
    const int64_t latest = (int64_t)room(each) - each.size;
    starts[at] = next + (request.at_start ? each.remainder : latest - (latest - each.remainder) % each.alignment);
    protect(next, room(each), PROT_READ | PROT_WRITE);
    receive(starts[at], each.size);
  }
  for (int64_t at = 0; at < request.pointers; at++)
    *(void **)address(pointers[at].field) = address(pointers[at].target);
  next = memory + GUARD;
  for (int64_t at = 0; at < request.blocks; next += room(blocks[at++]) + GUARD)
    if (!blocks[at].writable)
      protect(next, room(blocks[at]), PROT_READ);

  void *library = dlopen(path, RTLD_NOW), *found = library ? dlsym(library, symbol) : NULL;
  if (!found)
    fail(dlerror());
  memcpy(&function, &found, sizeof found);
  call_all();
  reply();

  protect(memory, total, PROT_NONE);
  void *owned[] = {path, symbol, blocks, pointers, calls, results, starts};
  starts = NULL;
  for (size_t at = 0; at < sizeof owned / sizeof *owned; at++)
    free(owned[at]);
}

int main(void) {
  const struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  sigaction(SIGILL, &action, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  for (;;)
    serve();
}
