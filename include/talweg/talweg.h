/* Talweg's C API. The C++ headers and docs/ say more about each call.
 *
 * A function returns 0, or an error code with its text in talweg_last_error(). It waits for its
 * kernels before it returns. Arrays are in host memory unless the options say memory=device.
 *
 * Creation, step, save and load are collective. On more than one rank, any other call returns 0
 * and holds its error for the next collective, where every rank gets it. */
#ifndef TALWEG_H
#define TALWEG_H

/* NOLINTBEGIN(modernize-deprecated-headers, modernize-use-using) */
#include <stdint.h>

#include <talweg/config.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct talweg_optimizer talweg_optimizer;

/* Element types. Parameters are of the first two. */
enum { TALWEG_FLOAT32 = 1, TALWEG_FLOAT64 = 2, TALWEG_INT32 = 3, TALWEG_INT64 = 4 };

/* A step's status. TALWEG_STOPPED is without converging. */
enum { TALWEG_RUNNING = 0, TALWEG_CONVERGED = 1, TALWEG_STOPPED = 2 };

/* Error codes, as talweg::ErrorCode. The list only grows. */
enum {
  TALWEG_SUCCESS = 0,
  TALWEG_INVALID_ARGUMENT = 1,
  TALWEG_INVALID_OPTION = 2,
  TALWEG_NONFINITE_GRADIENT = 3,
  TALWEG_RANKS_DISAGREE = 4,
  TALWEG_IO = 5,
  TALWEG_CHECKPOINT_MISMATCH = 6,
  TALWEG_CHECKPOINT_DAMAGED = 7,
  TALWEG_OUT_OF_MEMORY = 8,
  TALWEG_UNAVAILABLE = 9,
  TALWEG_COMMUNICATION = 10,
  TALWEG_INTERNAL = 11
};

/* An array of any layout. Strides count elements; NULL means dense and row-major. */
typedef struct talweg_array {
  void* data;
  int dtype;
  int ndim;
  const int64_t* shape;
  const int64_t* strides;
} talweg_array;
/* NOLINTEND(modernize-deprecated-headers, modernize-use-using) */

/* Starts Kokkos, unless the caller has. */
int talweg_initialize(void);

/* Ends Kokkos only if talweg_initialize started it. Optimizers can then only be destroyed. */
int talweg_finalize(void);

/* The text of this thread's last error, valid until its next. */
const char* talweg_last_error(void);

/* An optimizer on one process. It needs no MPI_Init. */
int talweg_create(const char* options, talweg_optimizer** out);

/* An optimizer on the ranks of a communicator, passed as MPI_Comm_c2f(comm). */
int talweg_create_mpi(const char* options, int fortran_comm, talweg_optimizer** out);

/* Takes NULL too. */
void talweg_destroy(talweg_optimizer* optimizer);

/* Registers dense, row-major arrays, which must outlive the optimizer or be rebound. A NULL
 * gradient is absent. */
int talweg_add(talweg_optimizer* optimizer, const char* name, int dtype, int ndim,
               const int64_t* shape, void* values, const void* gradient);

/* The same for arrays of any layout. */
int talweg_add_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                     const talweg_array* gradient);

/* Points a parameter at other dense, row-major arrays. It keeps its state. */
int talweg_rebind(talweg_optimizer* optimizer, const char* name, void* values,
                  const void* gradient);

/* The same for arrays of any layout. */
int talweg_rebind_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                        const talweg_array* gradient);

/* Dense, row-major, shaped and typed like the parameter, and copied. NULL means unbounded. */
int talweg_set_bounds(talweg_optimizer* optimizer, const char* name, const void* lower,
                      const void* upper);

/* One interval for every entry. Either end may be infinite. */
int talweg_set_scalar_bounds(talweg_optimizer* optimizer, const char* name, double lower,
                             double upper);

/* Changes the options of a parameter, or of the optimizer if name is NULL. */
int talweg_set_options(talweg_optimizer* optimizer, const char* name, const char* options);

/* Changes one numeric option, likewise. */
int talweg_set(talweg_optimizer* optimizer, const char* name, const char* key, double value);

/* Reads one numeric option, likewise. */
int talweg_get(talweg_optimizer* optimizer, const char* name, const char* key, double* value);

/* Says whether this rank has a gradient for the parameter, from now on. */
int talweg_set_gradient_present(talweg_optimizer* optimizer, const char* name, int present);

/* Lets steps overwrite the parameter's gradient, which saves a copy of it. */
int talweg_donate_gradient(talweg_optimizer* optimizer, const char* name, int donate);

/* This rank's weight in the mean of the gradients, from now on. */
int talweg_set_sample_weight(talweg_optimizer* optimizer, double weight);

/* Takes one step. Either pointer may be NULL. */
int talweg_step(talweg_optimizer* optimizer, const double* objective, int* status);

/* A field of the last step's report: "status", "step", "skipped", "objective", "gradient_norm",
 * "clip_factor", "lr", "updated" or "absent". An unknown field is an error at once. */
int talweg_report(talweg_optimizer* optimizer, const char* field, double* value);

/* The updates that a parameter has had, or the optimizer's steps if name is NULL. */
int talweg_step_count(talweg_optimizer* optimizer, const char* name, int64_t* count);

/* Parameters, state and options, in one HDF5 file. */
int talweg_save(talweg_optimizer* optimizer, const char* path);
int talweg_load(talweg_optimizer* optimizer, const char* path);

/* The functional form of the method that options names: one update, with the caller's state.
 * The state arrays are named as in docs/methods.md, and start as zeros. The step count
 * starts as 0, and the scalar, which nadam keeps, as 1. */
int talweg_update(const char* options, const talweg_array* values, const talweg_array* gradient,
                  int state_count, const char* const* state_names, const talweg_array* state,
                  int64_t* step, double* scalar);

#ifdef __cplusplus
}
#endif

#endif
