/* From C: fits y = a·exp(−b·t) + c to readings, with bounds and error bars, on one process. */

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

/* The instrument shows four decimals. */
static double reading(double t) { return round(1e4 * (2 * exp(-1.5 * t) + 0.5)) / 1e4; }

/* The Jacobian may be NULL. */
static void evaluate(const double p[3], double residuals[samples], double jacobian[samples][3]) {
  for (int i = 0; i < samples; ++i) {
    const double t = 0.1 * i;
    const double decay = exp(-p[1] * t);
    residuals[i] = p[0] * decay + p[2] - reading(t);
    if (jacobian == NULL) continue;
    jacobian[i][0] = decay;
    jacobian[i][1] = -p[0] * t * decay;
    jacobian[i][2] = 1;
  }
}

int main(int argc, char** argv) {
  if (argc > 1) {
    puts("usage: fit_curve\n\nFits a decaying exponential through Talweg's C API.");
    return strcmp(argv[1], "--help") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  double p[3] = {1, 1, 1};
  double residuals[samples];
  double jacobian[samples][3];
  const int64_t shape[2] = {samples, 3};
  talweg_optimizer* optimizer = NULL;
  check(talweg_initialize());
  check(talweg_create("method=gauss_newton log=stdout", &optimizer));
  check(talweg_add(optimizer, "p", TALWEG_FLOAT64, 1, &shape[1], p, NULL));
  check(talweg_set_scalar_bounds(optimizer, "p", 0, 10));
  check(
      talweg_set_residuals(optimizer, &(talweg_array){residuals, TALWEG_FLOAT64, 1, shape, NULL}));
  check(talweg_set_jacobian(optimizer, "p",
                            &(talweg_array){jacobian, TALWEG_FLOAT64, 2, shape, NULL}));

  int status = TALWEG_RUNNING;
  int evaluations = 0;
  for (; status == TALWEG_RUNNING; ++evaluations) {
    int wants_jacobian = 0;
    check(talweg_wants_derivatives(optimizer, &wants_jacobian));
    evaluate(p, residuals, wants_jacobian ? jacobian : NULL);
    check(talweg_step(optimizer, NULL, &status));
  }

  double errors[3];
  const char* remarks = NULL;
  check(talweg_standard_errors(optimizer, "p", errors));
  check(talweg_uncertainty_text(optimizer, &remarks));
  for (int k = 0; k < 3; ++k) printf("%c = %.6f ± %.6f\n", 'a' + k, p[k], errors[k]);
  puts(remarks);
  printf(
      "converged=%d evaluations=%d a=%.4f b=%.4f c=%.4f a_error=%.2e b_error=%.2e c_error=%.2e\n",
      status == TALWEG_CONVERGED, evaluations, p[0], p[1], p[2], errors[0], errors[1], errors[2]);
  talweg_destroy(optimizer);
  check(talweg_finalize());
  return EXIT_SUCCESS;
}
