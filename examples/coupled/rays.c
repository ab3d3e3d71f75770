#include "rays.h"

#include <math.h>

enum { SAMPLES = 8 * SIDE };
static const double cell_metres = 10;

void fill_start(double speeds[CELLS]) {
  for (int cell = 0; cell < CELLS; ++cell) speeds[cell] = 3000;
}

/* The ground that the data come from has a slow lens. */
static double true_speed(int cell) {
  const int row = cell / SIDE;
  const double depth = row - 0.4 * SIDE;
  const double distance = cell % SIDE - 0.5 * SIDE;
  return 3000 - 500 * exp(-(depth * depth + distance * distance) / SIDE);
}

static int cell_on_ray(double source, double receiver, int sample) {
  const double along = (sample + 0.5) / SAMPLES;
  return (int)(source + along * (receiver - source)) * SIDE + (int)(along * SIDE);
}

double shot_misfit(int shot, const double speeds[CELLS], double gradient[CELLS]) {
  const double source = (shot + 0.5) * SIDE / SHOTS;
  double misfit = 0;
  for (int cell = 0; cell < CELLS; ++cell) gradient[cell] = 0;
  for (int depth = 0; depth < SIDE; ++depth) {
    const double receiver = depth + 0.5;
    const double metres = cell_metres * hypot(SIDE, receiver - source) / SAMPLES;
    double error = 0;
    for (int sample = 0; sample < SAMPLES; ++sample) {
      const int cell = cell_on_ray(source, receiver, sample);
      error += metres / speeds[cell] - metres / true_speed(cell);
    }
    for (int sample = 0; sample < SAMPLES; ++sample) {
      const int cell = cell_on_ray(source, receiver, sample);
      gradient[cell] -= error * metres / (speeds[cell] * speeds[cell]);
    }
    misfit += error * error / 2;
  }
  return misfit;
}
