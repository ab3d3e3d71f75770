/* The inversion of invert.sbatch in one process, for comparison. */

#include <stdio.h>
#include <stdlib.h>

#include <talweg/talweg.h>

#include "rays.h"

static void check(int code) {
  if (code == TALWEG_SUCCESS) return;
  fprintf(stderr, "%s\n", talweg_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    puts("Usage: rays_in_process OPTIONS CHECKPOINT");
    return argc == 2 && argv[1][0] == '-' ? 0 : 2;
  }
  double speeds[CELLS];
  double gradient[CELLS];
  const int64_t shape[] = {SIDE, SIDE};
  talweg_optimizer* optimizer = NULL;
  fill_start(speeds);
  check(talweg_initialize());
  check(talweg_create(argv[1], &optimizer));
  check(talweg_add(optimizer, "speed", TALWEG_FLOAT64, 2, shape, speeds, gradient));
  check(talweg_set_scalar_bounds(optimizer, "speed", 1500, 4500));
  int evaluations = 0;
  for (int status = TALWEG_RUNNING; status == TALWEG_RUNNING; ++evaluations) {
    double misfit = shot_misfit(0, speeds, gradient);
    for (int shot = 1; shot < SHOTS; ++shot) {
      double more[CELLS];
      misfit += shot_misfit(shot, speeds, more);
      for (int cell = 0; cell < CELLS; ++cell) gradient[cell] += more[cell];
    }
    check(talweg_step(optimizer, &misfit, &status));
  }
  double misfit = 0;
  check(talweg_report(optimizer, "objective", &misfit));
  check(talweg_save(optimizer, argv[2]));
  printf("evaluations=%d misfit=%g\n", evaluations, misfit);
  talweg_destroy(optimizer);
  return talweg_finalize();
}
