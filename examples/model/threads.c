/* Runs a model on a pool of POSIX threads, and checks that one thread gives the same bytes.
 *
 *   python make_model.py net.onnx
 *   acl-gen compile net.onnx -o net --pool
 *   cc -O2 -pthread -Inet threads.c net/net.c net/net_pool.c net/net_weights.c -o threads
 */
#include <stdio.h>
#include <string.h>

#include "net_pool.h"

#define THREADS 4

static NET_INPUT_0_TYPE image[NET_INPUT_0_ELEMENTS];
static NET_OUTPUT_0_TYPE scores[NET_OUTPUT_0_ELEMENTS], alone[NET_OUTPUT_0_ELEMENTS];
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGNMENT)));

int main(void) {
  const void *inputs[] = {image};
  void *outputs[] = {scores}, *outputs_alone[] = {alone};
  net_pool pool;

  for (size_t i = 0; i < NET_INPUT_0_ELEMENTS; i++) image[i] = (NET_INPUT_0_TYPE)(i * i % 7);
  net_pool_start(&pool, THREADS);
  const int status = net_run_parallel(inputs, outputs, arena, net_pool_parallel_for, &pool);
  net_pool_stop(&pool);

  if (status != NET_OK || net_run(inputs, outputs_alone, arena) != NET_OK) return 1;
  for (size_t i = 0; i < NET_OUTPUT_0_ELEMENTS; i++) printf("%g\n", (double)scores[i]);
  return memcmp(scores, alone, sizeof scores) != 0;
}
