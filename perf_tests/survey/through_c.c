/* Prints the seconds of a task of task.h through the C API: OPTIONS KIND COUNT SIZE */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <talweg/talweg.h>

#include "task.h"

static const char *options, *kind;
static int64_t count, size;
static talweg_optimizer* opt;
static talweg_network* net;

static int is(const char* name) { return strcmp(kind, name) == 0; }

static void check(int error) {
  if (error == 0) return;
  fprintf(stderr, "%s\n", talweg_last_error());
  abort();
}

static void add_rows(void) {
  const int64_t shape[] = {count, size};
  const talweg_array residuals = {task_array("residuals"), TALWEG_FLOAT64, 1, shape, NULL};
  const talweg_array jacobian = {task_array("jacobian"), TALWEG_FLOAT64, 2, shape, NULL};
  check(talweg_add(opt, "x", TALWEG_FLOAT64, 1, &size, task_array("x"), NULL));
  check(talweg_set_residuals(opt, &residuals) || talweg_set_jacobian(opt, "x", &jacobian));
}

static void fit(void) {
  task_restart();
  check(talweg_create(options, &opt));
  add_rows();
  for (int status = TALWEG_RUNNING, wants = 0; status == TALWEG_RUNNING;) {
    task_residuals();
    check(talweg_wants_derivatives(opt, &wants));
    if (wants) task_jacobian();
    check(talweg_step(opt, NULL, &status));
  }
  talweg_destroy(opt);
}

static int multiply(void* context, const talweg_product* product) {
  (void)context;
  const void* direction = NULL;
  void* result = NULL;
  check(talweg_product_arrays(product, "x", &direction, &result));
  task_multiply(direction, result);
  return 0;
}

static void minimize(void) {
  task_restart();
  check(talweg_create(options, &opt));
  check(talweg_add(opt, "x", TALWEG_FLOAT64, 1, &size, task_array("x"), task_array("gradient")));
  check(talweg_set_scalar_bounds(opt, "x", 0, 1));
  if (is("curved")) check(talweg_set_curvature_product(opt, multiply, NULL));
  if (is("limited")) {
    check(talweg_add_constraint(opt, "limit", -INFINITY, 0));
    check(talweg_set_constraint_gradient(opt, "limit", "x", task_array("limit_gradient")));
  }
  for (int status = TALWEG_RUNNING; status == TALWEG_RUNNING;) {
    const double objective = task_objective();
    if (is("limited")) check(talweg_set_constraint_value(opt, "limit", task_limit()));
    check(talweg_step(opt, &objective, &status));
  }
  talweg_destroy(opt);
}

/* A program that logs reads the report after each step. */
static void step(void) {
  double lr = 0;
  check(talweg_step(opt, NULL, NULL) || talweg_report(opt, "lr", &lr));
}

static void train(void) {
  const int64_t shape[] = {count, TASK_FEATURES};
  const talweg_array inputs = {task_array("inputs"), TALWEG_FLOAT32, 2, shape, NULL};
  const talweg_array targets = {task_array("targets"), TALWEG_FLOAT32, 1, shape, NULL};
  double loss = 0;
  check(talweg_backpropagate(net, &inputs, &targets, 0, 0, &loss) || talweg_step(opt, &loss, NULL));
}

static double time_steps(void) {
  const int64_t widths[] = {TASK_FEATURES, size, size, 1};
  check(talweg_create(options, &opt));
  if (is("network"))
    check(talweg_network_create(4, widths, "", &net) || talweg_add_network(opt, "net", net, NULL));
  if (is("samples")) add_rows();
  for (int64_t k = 0; k < count && is("tensors"); ++k) {
    const char name[] = {(char)('a' + k), '\0'};
    check(talweg_add(opt, name, TALWEG_FLOAT32, 2, &widths[1],
                     (float*)task_array("values") + k * size * size,
                     (float*)task_array("slopes") + k * size * size));
  }
  const double seconds = task_seconds(is("network") ? train : step, TASK_PERIOD);
  talweg_network_destroy(net);
  talweg_destroy(opt);
  return seconds;
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  options = argv[1];
  kind = argv[2];
  count = strtoll(argv[3], NULL, 10);
  size = strtoll(argv[4], NULL, 10);
  check(talweg_initialize());
  task_open(kind, count, size);
  const int takes_steps = is("tensors") || is("network") || is("samples");
  printf("%g\n", takes_steps ? time_steps() : task_seconds(is("fit") ? fit : minimize, 1));
  return talweg_finalize();
}
