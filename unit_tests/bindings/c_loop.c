/* Compiled as C, to show that the header is. */
#include <stddef.h>

#include <talweg/talweg.h>

/* Minimizes |x - (1, 2, 3)|^2 with x <= 2.5. */
int minimize_in_c(double x[3]) {
  const int64_t shape[1] = {3};
  const double upper[3] = {2.5, 2.5, 2.5};
  double gradient[3];
  talweg_optimizer* optimizer = NULL;
  int error = talweg_initialize();
  if (!error) error = talweg_create("method=sgd lr=0.25", &optimizer);
  if (!error) error = talweg_add(optimizer, "x", TALWEG_FLOAT64, 1, shape, x, gradient);
  if (!error) error = talweg_set_bounds(optimizer, "x", NULL, upper);
  for (int step = 0; step < 100 && !error; ++step) {
    for (int i = 0; i < 3; ++i) gradient[i] = 2 * (x[i] - (i + 1));
    error = talweg_step(optimizer, NULL, NULL);
  }
  talweg_destroy(optimizer);
  return error ? error : talweg_finalize();
}
