/* The work that every interface and every peer is timed on. A process has one task at a time.
 *
 *   kind       count        size       arrays                        what is timed
 *   tensors    of matrices  their side values, slopes                a step
 *   network    of points    the width  inputs, targets               a whole training step
 *   smooth     unused       unknowns   x, gradient                   a whole run within [0, 1]
 *   curved     the same, with products of the Hessian, and a minimum that no bound holds
 *   limited    the same, with the constraint `limit` <= 0 and its limit_gradient
 *   fit        of rows      unknowns   x, residuals, jacobian        a whole run
 *   samples    the same, with arrays that stay as they are           a step
 */

#ifndef TALWEG_SURVEY_TASK_H
#define TALWEG_SURVEY_TASK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Steps are timed in rounds of this many, so that each round has its share of refreshes. */
enum { TASK_PERIOD = 10, TASK_FEATURES = 6 };

void task_open(const char* kind, int64_t count, int64_t size);

/* The first four of the arrays above hold floats, and the others doubles. */
void* task_array(const char* name);

/* Puts x back to the start. */
void task_restart(void);

/* These fill the derivatives at x, and return the values. */
double task_objective(void);
double task_limit(void);

void task_multiply(const double* direction, double* product);
void task_residuals(void);
void task_jacobian(void);

/* The median seconds of one of the `calls` calls in a round, after a round to warm up. */
double task_seconds(void (*work)(void), int calls);

#ifdef __cplusplus
}
#endif

#endif
