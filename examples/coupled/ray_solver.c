/* A solver that is a program of its own. It reads speeds from a raw binary file, and writes one
 * shot's misfit and gradient. invert.sbatch drives it with the talweg command. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rays.h"

static void check(int succeeded, const char* path) {
  if (succeeded) return;
  fprintf(stderr, "ray_solver: cannot read or write %s\n", path);
  exit(1);
}

static void write_array(const char* path, const double values[CELLS]) {
  FILE* file = fopen(path, "wb");
  check(file && fwrite(values, sizeof *values, CELLS, file) == CELLS && fclose(file) == 0, path);
}

int main(int argc, char** argv) {
  double speeds[CELLS];
  double gradient[CELLS];
  if (argc == 3 && strcmp(argv[1], "start") == 0) {
    fill_start(speeds);
    write_array(argv[2], speeds);
    printf("side=%d shots=%d\n", SIDE, SHOTS);
    return 0;
  }
  const int shot = argc == 5 && strlen(argv[1]) == 1 ? argv[1][0] - '0' : -1;
  if (shot < 0 || shot >= SHOTS) {
    printf(
        "Usage: ray_solver start SPEEDS\n       ray_solver SHOT SPEEDS GRADIENT MISFIT\n"
        "SHOT is 0 to %d, and the others are files.\n",
        SHOTS - 1);
    return argc == 2 && strcmp(argv[1], "--help") == 0 ? 0 : 2;
  }
  FILE* file = fopen(argv[2], "rb");
  check(file && fread(speeds, sizeof *speeds, CELLS, file) == CELLS && fclose(file) == 0, argv[2]);
  const double misfit = shot_misfit(shot, speeds, gradient);
  write_array(argv[3], gradient);
  file = fopen(argv[4], "w");
  check(file && fprintf(file, "%.17g\n", misfit) > 0 && fclose(file) == 0, argv[4]);
  printf("shot=%d misfit=%g\n", shot, misfit);
  return 0;
}
