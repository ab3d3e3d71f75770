/* From C: fits y = a·exp(−b·t) + c to samples, with bounded L-BFGS, on one process. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <talweg/talweg.h>

enum { samples = 50 };

static void check(int code) {
  if (code == TALWEG_SUCCESS) return;
  fprintf(stderr, "%s\n", talweg_last_error());
  exit(EXIT_FAILURE);
}

static double misfit(const double p[3], double gradient[3]) {
  double total = 0;
  gradient[0] = gradient[1] = gradient[2] = 0;
  for (int i = 0; i < samples; ++i) {
    const double t = 0.1 * i;
    const double decay = exp(-p[1] * t);
    const double residual = p[0] * decay + p[2] - (2 * exp(-1.5 * t) + 0.5);
    total += residual * residual / 2;
    gradient[0] += residual * decay;
    gradient[1] -= residual * p[0] * t * decay;
    gradient[2] += residual;
  }
  return total;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    puts("usage: fit_curve\n\nFits a decaying exponential through Talweg's C API.");
    return strcmp(argv[1], "--help") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  double p[3] = {1, 1, 1};
  double gradient[3];
  const int64_t shape[1] = {3};
  talweg_optimizer* optimizer = NULL;
  check(talweg_initialize());
  check(talweg_create("method=lbfgs", &optimizer));
  check(talweg_add(optimizer, "p", TALWEG_FLOAT64, 1, shape, p, gradient));
  check(talweg_set_scalar_bounds(optimizer, "p", 0, 10));

  int status = TALWEG_RUNNING;
  int evaluations = 0;
  while (status == TALWEG_RUNNING) {
    const double objective = misfit(p, gradient);
    if (++evaluations % 5 == 0) printf("evaluation %3d   objective %.3e\n", evaluations, objective);
    check(talweg_step(optimizer, &objective, &status));
  }
  printf("converged=%d evaluations=%d a=%.4f b=%.4f c=%.4f\n", status == TALWEG_CONVERGED,
         evaluations, p[0], p[1], p[2]);
  talweg_destroy(optimizer);
  check(talweg_finalize());
  return EXIT_SUCCESS;
}
