/* Travel-time tomography between two boreholes, along straight rays. It knows nothing of Talweg. */
#ifndef RAYS_H
#define RAYS_H

enum { SIDE = 24, CELLS = SIDE * SIDE, SHOTS = 4 };

/* The speeds in m/s from which an inversion starts, by depth and then by distance. */
void fill_start(double speeds[CELLS]);

/* Returns half the sum of one shot's squared errors in s^2, and fills its gradient. */
double shot_misfit(int shot, const double speeds[CELLS], double gradient[CELLS]);

#endif
