/* Prints the seconds of one step on ten doubles through the C API, for workflows.py. */

#include <stdio.h>
#include <time.h>

#include <talweg/talweg.h>

enum { STEPS = 500000 };

int main(void) {
  double x[10] = {0};
  const double gradient[10] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  const int64_t size = 10;
  talweg_optimizer* optimizer = NULL;
  int failed = talweg_initialize() || talweg_create("method=adam", &optimizer) ||
               talweg_add(optimizer, "x", TALWEG_FLOAT64, 1, &size, x, gradient);
  struct timespec start;
  struct timespec end;
  timespec_get(&start, TIME_UTC);
  for (int step = 0; step < STEPS && !failed; ++step) failed = talweg_step(optimizer, NULL, NULL);
  timespec_get(&end, TIME_UTC);
  printf("%g\n", (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / STEPS);
  talweg_destroy(optimizer);
  return talweg_finalize() || failed;
}
