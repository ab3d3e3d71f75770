/** @file
 * Talweg's C API. The C++ headers and docs/ say more about each call.
 *
 * A function returns 0, or an error code with its text in talweg_last_error(). It waits for its
 * kernels before it returns. Arrays are in host memory unless the options say memory=device.
 *
 * Creation, step, save and load are collective. On more than one rank, any other call returns 0
 * and holds its error for the next collective, where every rank gets it. Only
 * TALWEG_COMMUNICATION may reach one rank alone, so call MPI_Abort after it. */
#ifndef TALWEG_H
#define TALWEG_H

/* NOLINTBEGIN(modernize-deprecated-headers, modernize-use-using) */
#include <stdint.h>

#include <talweg/config.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Updates named arrays in place, as talweg::Optimizer. */
typedef struct talweg_optimizer talweg_optimizer;

/** A fully connected network, as talweg::Network. */
typedef struct talweg_network talweg_network;

/** A folder of checkpoints, as talweg::Checkpoints. */
typedef struct talweg_checkpoints talweg_checkpoints;

/** The arrays of one call of a curvature product or a preconditioner. */
typedef struct talweg_product talweg_product;

/** Brings arrays from every rank to every rank, as talweg::Gatherer. */
typedef struct talweg_gatherer talweg_gatherer;

/** Puts an evaluation loop's rows back in order, as talweg::Accumulator. */
typedef struct talweg_accumulator talweg_accumulator;

/** The named results of a gather, which own their memory. */
typedef struct talweg_gathered talweg_gathered;

/** Element types. Parameters are of the first two. */
enum { TALWEG_FLOAT32 = 1, TALWEG_FLOAT64 = 2, TALWEG_INT32 = 3, TALWEG_INT64 = 4 };

/** A step's status. TALWEG_STOPPED is without converging. */
enum { TALWEG_RUNNING = 0, TALWEG_CONVERGED = 1, TALWEG_STOPPED = 2 };

/** What the next step must bring, as talweg::Request. */
enum {
  TALWEG_REQUEST_NONE = 0,
  TALWEG_REQUEST_EVALUATION = 1,
  TALWEG_REQUEST_OBJECTIVE = 2,
  TALWEG_REQUEST_PRODUCT = 3,
  TALWEG_REQUEST_PRECONDITIONER = 4,
  TALWEG_REQUEST_RESIDUALS = 5,
  TALWEG_REQUEST_VALUES = 6,
  TALWEG_REQUEST_DIFFERENCES = 7
};

/** Why a solver has ended, as talweg::Ending. */
enum {
  TALWEG_ENDING_NONE = 0,
  TALWEG_ENDING_GRADIENT_TOLERANCE = 1,
  TALWEG_ENDING_OBJECTIVE_TOLERANCE = 2,
  TALWEG_ENDING_MAX_EVALUATIONS = 3,
  TALWEG_ENDING_NO_PROGRESS = 4,
  TALWEG_ENDING_FAILED_START = 5,
  TALWEG_ENDING_STEP_TOLERANCE = 6,
  TALWEG_ENDING_ROUNDING = 7,
  TALWEG_ENDING_GRADIENT_SHARE = 8,
  TALWEG_ENDING_OBJECTIVE_SHARE = 9,
  TALWEG_ENDING_UNBOUNDED = 10,
  TALWEG_ENDING_OBJECTIVE_CHANGED = 11,
  TALWEG_ENDING_INFEASIBLE = 12,
  TALWEG_ENDING_OPTIMALITY_TOLERANCE = 13,
  TALWEG_ENDING_TARGET_MISFIT = 14
};

/** The likely cause of TALWEG_ENDING_NO_PROGRESS, as talweg::Cause. */
enum {
  TALWEG_CAUSE_NONE = 0,
  TALWEG_CAUSE_WRONG_GRADIENT = 1,
  TALWEG_CAUSE_FAILED_EVALUATIONS = 2,
  TALWEG_CAUSE_ROUGH_OBJECTIVE = 3,
  TALWEG_CAUSE_ROUNDING = 4,
  TALWEG_CAUSE_TOLERANCE_TOO_SMALL = 5,
  TALWEG_CAUSE_NO_EFFECT = 6
};

/** What a Taylor test has shown, as talweg::TaylorVerdict. */
enum { TALWEG_TAYLOR_FAILED = 0, TALWEG_TAYLOR_PASSED = 1, TALWEG_TAYLOR_INCONCLUSIVE = 2 };

/** Why a run should end now, as talweg::StopReason. */
enum { TALWEG_STOP_NONE = 0, TALWEG_STOP_SIGNAL = 1, TALWEG_STOP_DEADLINE = 2 };

/** Error codes, as talweg::ErrorCode. The list only grows. */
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
  TALWEG_INTERNAL = 11,
  TALWEG_FACTORIZATION_FAILED = 12
};

/** For a gatherer or an accumulator, in place of a communicator: this process alone, without MPI.
 */
enum { TALWEG_NO_COMM = INT32_MIN };

/** An array of any layout. Strides count elements; NULL means dense and row-major. */
typedef struct talweg_array {
  void* data;             /**< the element whose indices are all 0 */
  int dtype;              /**< one of the element types */
  int ndim;               /**< the number of axes */
  const int64_t* shape;   /**< an extent for each */
  const int64_t* strides; /**< a stride for each, or NULL */
} talweg_array;

/** The kinds of part, as in talweg::Distribution. */
enum { TALWEG_REPLICATED = 0, TALWEG_BOX = 1, TALWEG_INDEXED = 2, TALWEG_OWNED = 3 };

/** Which part of a global array this rank passes. Only the fields of its kind are read, and a NULL
 * talweg_part* means replicated. */
typedef struct talweg_part {
  int kind;                    /**< one of the kinds above */
  int owner;                   /**< owned: the rank that passes the whole array */
  const int64_t* global_shape; /**< box */
  const int64_t* offset;       /**< box: of this rank's first element */
  const int64_t* ids;          /**< indexed: one for each row, in host memory; copied */
} talweg_part;

/** How samples were dealt to ranks, as talweg::SampleOrder. */
enum {
  TALWEG_ORDER_BLOCKED = 0,
  TALWEG_ORDER_ROUND_ROBIN = 1,
  TALWEG_ORDER_BATCHED = 2,
  TALWEG_ORDER_INDEXED = 3
};
/* NOLINTEND(modernize-deprecated-headers, modernize-use-using) */

/** Starts Kokkos, unless the caller has. A GPU that this thread has chosen with cudaSetDevice or
 * hipSetDevice stays in use. Otherwise Kokkos chooses one, as it also does after hipSetDevice(0).
 */
int talweg_initialize(void);

/** Ends Kokkos only if talweg_initialize started it. Handles can then only be destroyed. */
int talweg_finalize(void);

/** The cudaStream_t, the hipStream_t, or the address of the in-order sycl::queue, for the device
 * work of handles created, and of calls without a handle made, from now on. A stream must outlive
 * Kokkos. NULL is Kokkos's default instance. */
int talweg_set_stream(void* stream);

/** The text of this thread's last error, valid until its next. */
const char* talweg_last_error(void);

/** The version of the library that is running, as "major.minor.patch". */
const char* talweg_version(void);

/** What the library was built with, as key=value words. */
const char* talweg_build_options(void);

/** An optimizer on one process. It needs no MPI_Init. */
int talweg_create(const char* options, talweg_optimizer** out);

/** An optimizer on the ranks of a communicator, passed as MPI_Comm_c2f(comm). */
int talweg_create_mpi(const char* options, int fortran_comm, talweg_optimizer** out);

/** For shots x domain: all the ranks, and those among them that own the same part as this one. */
int talweg_create_ensemble(const char* options, int fortran_comm, int fortran_ensemble,
                           talweg_optimizer** out);

/** Destroys an optimizer. It takes NULL too, as the other destroy functions do. */
void talweg_destroy(talweg_optimizer* optimizer);

/** Registers dense, row-major arrays, which must outlive the optimizer or be rebound. A NULL
 * gradient is absent. */
int talweg_add(talweg_optimizer* optimizer, const char* name, int dtype, int ndim,
               const int64_t* shape, void* values, const void* gradient);

/** Registers arrays of any layout and distribution. */
int talweg_add_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                     const talweg_array* gradient, const talweg_part* part);

/** Points a parameter at other dense, row-major arrays. It keeps its state. */
int talweg_rebind(talweg_optimizer* optimizer, const char* name, void* values,
                  const void* gradient);

/** Points a parameter at other arrays of any layout. */
int talweg_rebind_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                        const talweg_array* gradient);

/** Sets a bound for each entry. The arrays are dense, row-major, shaped and typed like the
 * parameter, and copied. NULL means unbounded. */
int talweg_set_bounds(talweg_optimizer* optimizer, const char* name, const void* lower,
                      const void* upper);

/** Sets the bounds from arrays of any layout. */
int talweg_set_bounds_array(talweg_optimizer* optimizer, const char* name,
                            const talweg_array* lower, const talweg_array* upper);

/** One interval for every entry. Either end may be infinite. */
int talweg_set_scalar_bounds(talweg_optimizer* optimizer, const char* name, double lower,
                             double upper);

/** Changes the options of a parameter, or of the optimizer if name is NULL. */
int talweg_set_options(talweg_optimizer* optimizer, const char* name, const char* options);

/** Changes one numeric option of a parameter, or of the optimizer if name is NULL. */
int talweg_set(talweg_optimizer* optimizer, const char* name, const char* key, double value);

/** Reads one numeric option of a parameter, or of the optimizer if name is NULL. */
int talweg_get(talweg_optimizer* optimizer, const char* name, const char* key, double* value);

/** Says whether this rank has a gradient for the parameter, from now on. */
int talweg_set_gradient_present(talweg_optimizer* optimizer, const char* name, int present);

/** Says that this step's gradient is complete, so that its reduction may start. */
int talweg_gradient_ready(talweg_optimizer* optimizer, const char* name);

/** Lets steps overwrite the parameter's gradient, which saves a copy of it. */
int talweg_donate_gradient(talweg_optimizer* optimizer, const char* name, int donate);

/** This rank's weight in the mean of the gradients, from now on. */
int talweg_set_sample_weight(talweg_optimizer* optimizer, double weight);

/** Takes one step. Either pointer may be NULL. */
int talweg_step(talweg_optimizer* optimizer, const double* objective, int* status);

/** A field of the last step's report, named as in talweg/report.hpp: "step", "objective" and so on.
 * An unknown field is an error at once. */
int talweg_report(talweg_optimizer* optimizer, const char* field, double* value);

/** Why the last step ended the run: one of TALWEG_ENDING_*. */
int talweg_ending(talweg_optimizer* optimizer, int* ending);

/** The likely cause of TALWEG_ENDING_NO_PROGRESS: one of TALWEG_CAUSE_*. */
int talweg_cause(talweg_optimizer* optimizer, int* cause);

/** The updates that a parameter has had, or the optimizer's steps if name is NULL. */
int talweg_step_count(talweg_optimizer* optimizer, const char* name, int64_t* count);

/** The bytes that the next step will need on this rank, without allocating them. Collective. Either
 * pointer may be NULL. */
int talweg_estimate_memory(talweg_optimizer* optimizer, int64_t* state_bytes,
                           int64_t* scratch_bytes);

/** The bytes of method state on this rank. */
int talweg_state_bytes(talweg_optimizer* optimizer, int64_t* bytes);

/** Describes the array that a parameter is bound to, until this thread's next such call. */
int talweg_parameter_array(talweg_optimizer* optimizer, const char* name, talweg_array* values);

/* The next nine functions return a text that is valid until this thread next calls any of them. */

/** The name of the parameter with that index, or NULL past the last one. */
int talweg_parameter_name(talweg_optimizer* optimizer, int index, const char** name);

/** The name of the method with that index, or NULL past the last one. */
int talweg_method_name(int index, const char** name);

/** The name of a state array that talweg_update needs with these options, or NULL past the last
 * one. */
int talweg_state_name(const char* options, int index, const char** name);

/** Every option with its value, as text that talweg_create accepts. */
int talweg_resolved_options(talweg_optimizer* optimizer, const char** text);

/** Every option with its default, range and meaning, as Markdown. */
int talweg_option_reference(const char** text);

/** The last Taylor test's table and verdict. */
int talweg_taylor_text(talweg_optimizer* optimizer, const char** text);

/** The last Jacobian check's verdict, with the columns that have not passed. */
int talweg_jacobian_text(talweg_optimizer* optimizer, const char** text);

/** Says which entries of a fit the data do not determine, and which bounds hold. Collective. */
int talweg_uncertainty_text(talweg_optimizer* optimizer, const char** text);

/** The last step's status and ending in words, with the likely cause. */
int talweg_report_text(talweg_optimizer* optimizer, const char** text);

/** The name of one of TALWEG_ENDING_*. */
const char* talweg_ending_name(int ending);

/** The name of one of TALWEG_CAUSE_*. */
const char* talweg_cause_name(int cause);

/** Writes parameters, state and options to one HDF5 file, which appears whole or not at all. */
int talweg_save(talweg_optimizer* optimizer, const char* path);

/** How the last checkpoint was written, as talweg::SaveReport. The text is valid until the next
 * save. Either pointer may be NULL. */
int talweg_last_save(talweg_optimizer* optimizer, int* writers, const char** fallback);

/** Restores what talweg_save wrote. If it fails, nothing has changed. */
int talweg_load(talweg_optimizer* optimizer, const char* path);

/** Saves into an empty group, given by its hid_t, of your own open HDF5 file. */
int talweg_save_group(talweg_optimizer* optimizer, int64_t group);

/** Restores what talweg_save_group wrote. */
int talweg_load_group(talweg_optimizer* optimizer, int64_t group);

/** Restores only the values of count named parameters, or of all if count is 0. Collective. */
int talweg_load_parameters(talweg_optimizer* optimizer, const char* path, int count,
                           const char* const* names);

/** An array on the host, which saves store and loads restore. It must stay alive, and be the same
 * on every rank. */
int talweg_add_extra(talweg_optimizer* optimizer, const char* name, const talweg_array* array);

/** This rank's part of such an array, which lies where the parameters do. */
int talweg_add_extra_part(talweg_optimizer* optimizer, const char* name, const talweg_array* array,
                          const talweg_part* part);

/** Hints for MPI-IO in later saves, passed as MPI_Info_c2f(info), and copied. */
int talweg_set_io_hints(talweg_optimizer* optimizer, int fortran_info);

/** A folder of recent checkpoints. Resume, update and save are collective, and their results may be
 * NULL. */
int talweg_checkpoints_create(const char* folder, const char* options, talweg_checkpoints** out);

/** Loads the newest sound checkpoint. resumed is 0 only if there is none at all. */
int talweg_checkpoints_resume(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer,
                              int* resumed);

/** Call it after each step. It saves if that is due; stop is one of TALWEG_STOP_*. */
int talweg_checkpoints_update(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer,
                              int* saved, int* stop);

/** Saves now. */
int talweg_checkpoints_save(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer);

/** Puts the earlier signal handlers back. It does not save. */
void talweg_checkpoints_destroy(talweg_checkpoints* checkpoints);

/** The file that the last resume loaded, or NULL. */
const char* talweg_checkpoints_resumed_path(const talweg_checkpoints* checkpoints);

/** The file that the last talweg_checkpoints_save wrote, or NULL. */
const char* talweg_checkpoints_saved_path(const talweg_checkpoints* checkpoints);

/** Which damaged checkpoint the last resume passed over and why, for index 0, 1, ...; then NULL. */
const char* talweg_checkpoints_passed_over(const talweg_checkpoints* checkpoints, int index);

/** For method=kfac: makes a layer of two parameters. The bias and the options may be NULL. */
int talweg_add_layer(talweg_optimizer* optimizer, const char* name, const char* weight,
                     const char* bias, const char* options);

/** Whether the next step needs every layer's statistics. */
int talweg_wants_statistics(talweg_optimizer* optimizer, int* wants);

/** Adds examples to a layer's statistics. pass and term are usually 0; see talweg::Pass. */
int talweg_record(talweg_optimizer* optimizer, const char* layer, const talweg_array* inputs,
                  const talweg_array* cotangents, int pass, int term);

/** For method=kfac: a function that steps call for this rank's loss at a trial point. It returns 0,
 * or else refuses the step. NULL removes it. */
int talweg_set_loss_function(talweg_optimizer* optimizer,
                             int (*function)(void* context, double* loss), void* context);

/** For method=newton or kfac: a function that steps call to multiply a direction by this rank's
 * part of the curvature. It returns 0, or else makes the step fail. NULL removes it. */
int talweg_set_curvature_product(talweg_optimizer* optimizer,
                                 int (*function)(void* context, const talweg_product* product),
                                 void* context);

/** What the next step must bring: one of TALWEG_REQUEST_*. */
int talweg_request(talweg_optimizer* optimizer, int* request);

/** While a product is asked for: its arrays, valid until the next step. Fill them through the two
 * calls below, and then call talweg_step with a NULL objective. */
int talweg_request_arrays(talweg_optimizer* optimizer, const talweg_product** product);

/** Within a product: a parameter's direction, and where the result goes; see talweg::ProductArrays.
 */
int talweg_product_arrays(const talweg_product* product, const char* name, const void** direction,
                          void** result);

/** Describes a parameter's direction and result, with their shapes and strides. Either pointer may
 * be NULL. */
int talweg_describe_product(const talweg_product* product, const char* name,
                            talweg_array* direction, talweg_array* result);

/** For method=lbfgs or newton: the positive diagonal of the inner product, such as a lumped mass
 * matrix. It is dense, row-major and copied; NULL removes it. */
int talweg_set_weights(talweg_optimizer* optimizer, const char* name, const void* weights);

/** Sets the weights from an array of any layout. */
int talweg_set_weights_array(talweg_optimizer* optimizer, const char* name,
                             const talweg_array* weights);

/** For a solver: a typical size for each entry, in place of the option scale. It is
 * dense, row-major and copied; NULL removes it. */
int talweg_set_scale(talweg_optimizer* optimizer, const char* name, const void* scales);

/** Sets the scales from an array of any layout. */
int talweg_set_scale_array(talweg_optimizer* optimizer, const char* name,
                           const talweg_array* scales);

/** For a solver: works on the logarithm of each entry whose flag is not 0, in place of the option
 * transform. The flags have the parameter's type, and are dense, row-major and copied; NULL removes
 * them. */
int talweg_set_logarithms(talweg_optimizer* optimizer, const char* name, const void* flags);

/** Sets those flags from an array of any layout. */
int talweg_set_logarithms_array(talweg_optimizer* optimizer, const char* name,
                                const talweg_array* flags);

/** For gauss_newton: a prior for each entry, as talweg::Parameter::prior. Both arrays are dense,
 * row-major and copied; two NULLs remove it. */
int talweg_set_prior(talweg_optimizer* optimizer, const char* name, const void* mean,
                     const void* deviation);

/** Sets a prior from arrays of any layout. */
int talweg_set_prior_arrays(talweg_optimizer* optimizer, const char* name, const talweg_array* mean,
                            const talweg_array* deviation);

/** The numbers of the points that can be evaluated side by side, as talweg::Optimizer::points. They
 * are valid until this thread's next such call. Collective. */
int talweg_points(talweg_optimizer* optimizer, int* count, const int64_t** numbers);

/** Puts one of those points into this rank's parameters, until the next collective call. */
int talweg_show_point(talweg_optimizer* optimizer, int64_t number);

/** Answers a point with its whole objective, or with NULL for the residuals that are now bound.
 * talweg_step then takes the answers, with a NULL objective. */
int talweg_answer(talweg_optimizer* optimizer, int64_t number, const double* objective);

/** For method=lbfgs or newton: a product with a fixed guess at the inverse Hessian, in place of the
 * weights.
 */
int talweg_set_preconditioner(talweg_optimizer* optimizer,
                              int (*function)(void* context, const talweg_product* product),
                              void* context);

/** For a solver: puts the last accepted point into the parameters. Collective. */
int talweg_restore_best(talweg_optimizer* optimizer);

/** Forgets all state, and goes on with these options, which may name another method or be NULL. */
int talweg_restart(talweg_optimizer* optimizer, const char* options);

/** Checks the gradients against an objective, as Optimizer::taylor_test. The results may be NULL.
 * passed is 0 both if the test has failed and if it is inconclusive. */
int talweg_taylor_test(talweg_optimizer* optimizer,
                       int (*function)(void* context, double* objective), void* context,
                       const char* options, int* passed, double* order);

/** The last test's numbers, as in talweg::TaylorReport, valid until the next. Any may be NULL. */
int talweg_taylor_report(talweg_optimizer* optimizer, int* count, const double** steps,
                         const double** remainders, double* predicted_slope,
                         double* measured_slope);

/** The last test's verdict, one of TALWEG_TAYLOR_*; the gradient's slope over the objective's; and
 * the likely error in the objective's. Any may be NULL. */
int talweg_taylor_verdict(talweg_optimizer* optimizer, int* verdict, double* slope_ratio,
                          double* slope_uncertainty);

/** For method=mma and method=sqp: adds the constraint lower <= c(x) <= upper, before the first
 * step. Either limit may be infinite, and equal limits make an equality. */
int talweg_add_constraint(talweg_optimizer* optimizer, const char* constraint, double lower,
                          double upper);

/** Changes a constraint's limits. The run carries on. */
int talweg_set_constraint_bounds(talweg_optimizer* optimizer, const char* constraint, double lower,
                                 double upper);

/** Binds the array where steps find a constraint's derivatives by a parameter. It is dense and
 * row-major, with the parameter's shape and type. NULL stands for zeros. */
int talweg_set_constraint_gradient(talweg_optimizer* optimizer, const char* constraint,
                                   const char* name, const void* gradient);

/** The same, for an array with any strides. */
int talweg_set_constraint_gradient_array(talweg_optimizer* optimizer, const char* constraint,
                                         const char* name, const talweg_array* gradient);

/** Gives this rank's value of a constraint, before each step. It is reduced as the objective is. */
int talweg_set_constraint_value(talweg_optimizer* optimizer, const char* constraint, double value);

/** Makes a constraint linear, with these coefficients for a parameter's entries. They are copied,
 * and the constraint then takes neither gradients nor values. */
int talweg_set_constraint_coefficients(talweg_optimizer* optimizer, const char* constraint,
                                       const char* name, const void* coefficients);

/** The same, for an array with any strides. */
int talweg_set_constraint_coefficients_array(talweg_optimizer* optimizer, const char* constraint,
                                             const char* name, const talweg_array* coefficients);

/** What the last step has reported of a constraint. Any of the three places may be NULL. */
int talweg_constraint_report(talweg_optimizer* optimizer, const char* constraint, double* value,
                             double* multiplier, double* violation);

/** Whether that violation is within the tolerance. */
int talweg_constraint_is_met(talweg_optimizer* optimizer, const char* constraint, int* is_met);

/** For method=gauss_newton or sr: binds the array where steps find this rank's residuals, of shape
 * (rows), or (rows, 2) for real and imaginary parts. Binding again may change their number. */
int talweg_set_residuals(talweg_optimizer* optimizer, const talweg_array* residuals);

/** Binds their derivatives by a parameter. The shape is theirs, followed by the parameter's. */
int talweg_set_jacobian(talweg_optimizer* optimizer, const char* name,
                        const talweg_array* jacobian);

/** Binds a weight for each row, which multiplies its square. NULL removes them. */
int talweg_set_row_weights(talweg_optimizer* optimizer, const talweg_array* weights);

/** Whether the next step reads derivatives. Filling them unasked does no harm. */
int talweg_wants_derivatives(talweg_optimizer* optimizer, int* wants);

/** For method=gauss_newton: adds the rows that are now bound to this evaluation, as one chunk. The
 * next step then uses only the rows that were added. */
int talweg_add_rows(talweg_optimizer* optimizer);

/** For method=gauss_newton: a parameter's standard errors, row-major and on the host. One is 0 if a
 * bound holds the entry, and infinite if the data do not determine it. Collective. */
int talweg_standard_errors(talweg_optimizer* optimizer, const char* name, double* errors);

/** The same, into doubles on the host that have the parameter's shape, in any layout. */
int talweg_standard_errors_array(talweg_optimizer* optimizer, const char* name,
                                 const talweg_array* errors);

/** The covariance of all count entries, with the parameters in the order of talweg_parameter_name,
 * into count * count doubles on the host; and the variance of the residuals. Either pointer may be
 * NULL. Collective. */
int talweg_covariance(talweg_optimizer* optimizer, int64_t count, double* covariance,
                      double* variance);

/** Checks the Jacobian against differences, as Optimizer::check_jacobian. The function fills the
 * residuals, and returns 0. verdict is one of TALWEG_TAYLOR_*, and may be NULL. Collective. */
int talweg_check_jacobian(talweg_optimizer* optimizer, int (*function)(void* context),
                          void* context, const char* options, int* verdict);

/** As talweg::fill_cotangents. The seed, the targets and passes may be NULL. */
int talweg_fill_cotangents(const char* options, const talweg_array* cotangents,
                           const talweg_array* predictions, const int64_t seed[2],
                           int64_t first_example, const talweg_array* targets, int* passes);

/** The functional form of the method that options names: one update, with the caller's state.
 * The state arrays are named as in docs/methods.md, and start as zeros. The step count
 * starts as 0, and the scalar, which nadam keeps, as 1. */
int talweg_update(const char* options, const talweg_array* values, const talweg_array* gradient,
                  int state_count, const char* const* state_names, const talweg_array* state,
                  int64_t* step, double* scalar);

/** Updates count parameters, in one launch per type. state has state_count arrays for the
 * first parameter, then for the second, and so on. A gradient whose data is NULL is absent. */
int talweg_update_many(const char* options, int count, const talweg_array* values,
                       const talweg_array* gradients, int state_count,
                       const char* const* state_names, const talweg_array* state, int64_t* steps,
                       double* scalars);

/** Fills a dense, row-major array as the options say: distribution=, seed0=, seed1= and those in
 * docs/random.md. */
int talweg_fill_random(const char* options, int dtype, int ndim, const int64_t* shape,
                       void* values);

/** Fills a part of a global array, in any layout. */
int talweg_fill_random_part(const char* options, const talweg_array* values,
                            const talweg_part* part);

/** Draws integer classes, (rows) or (rows, draws), from real logits, (rows, classes). The options
 * give seed0 and seed1, and the part describes the classes. */
int talweg_draw_categorical(const char* options, const talweg_array* classes,
                            const talweg_array* logits, const talweg_part* part);

/** Copies between arrays of one shape and type, in any layouts. The only option is memory. */
int talweg_copy(const char* options, const talweg_array* to, const talweg_array* from);

/** An unrelated seed for each name. */
int talweg_derive_seed(const int64_t seed[2], const char* name, int64_t derived[2]);

/** Gathers on a communicator, of arrays on the host or on the device. Its calls are collective. */
int talweg_gatherer_create(int fortran_comm, int on_device, talweg_gatherer** out);

/** Destroys a gatherer. Its results stay valid. */
void talweg_gatherer_destroy(talweg_gatherer* gatherer);

/** Joins each of count named arrays along axis 0, in rank order. One array needs no names. pad is a
 * fill value for the other axes, and total the rows to keep; either may be NULL. */
int talweg_concatenate(talweg_gatherer* gatherer, int count, const char* const* names,
                       const talweg_array* arrays, const double* pad, const int64_t* total,
                       talweg_gathered** out);

/** The weighted mean over ranks of each element, into dense, row-major doubles. */
int talweg_mean(talweg_gatherer* gatherer, const talweg_array* values, double weight,
                double* means);

/** Collects an evaluation loop's rows, dealt in one of TALWEG_ORDER_*. Collective. */
int talweg_accumulator_create(int fortran_comm, int on_device, int order, const double* pad,
                              const int64_t* total, talweg_accumulator** out);

/** Keeps a copy of one step's arrays. It is not collective. indices is on the host, and NULL unless
 * the order is indexed. */
int talweg_accumulator_add(talweg_accumulator* accumulator, int count, const char* const* names,
                           const talweg_array* arrays, const talweg_array* indices);

/** Gathers every rank's rows in the data set's order, and empties the accumulator. Collective. */
int talweg_accumulator_finish(talweg_accumulator* accumulator, talweg_gathered** out);

/** Drops the rows that have not been gathered. */
void talweg_accumulator_destroy(talweg_accumulator* accumulator);

/** Describes one dense, row-major result, which lives as long as gathered does. */
int talweg_gathered_array(talweg_gathered* gathered, const char* name, talweg_array* array);

/** Frees the results. */
void talweg_gathered_destroy(talweg_gathered* gathered);

/** A network whose count widths are those of the inputs, the hidden layers and the outputs. */
int talweg_network_create(int count, const int64_t* widths, const char* options,
                          talweg_network** out);

/** Destroys a network. An optimizer that has its weights keeps them. */
void talweg_network_destroy(talweg_network* network);

/** Makes the network's weights parameters of the optimizer. layer_options may be NULL. */
int talweg_add_network(talweg_optimizer* optimizer, const char* name, talweg_network* network,
                       const char* layer_options);

/** Measures the units of inputs, (points, features), and of targets, unless the network has been
 * standardized or trained. targets and is_done may be NULL. Collective. */
int talweg_standardize(talweg_network* network, const talweg_array* inputs,
                       const talweg_array* targets, int* is_done);

/** Fills outputs, (points, outputs). */
int talweg_predict(talweg_network* network, const talweg_array* inputs,
                   const talweg_array* outputs);

/** Fills results, (points, terms, outputs), with the terms that wanted lists, as in "value d0". */
int talweg_differentiate(talweg_network* network, const talweg_array* inputs, const char* wanted,
                         const talweg_array* results);

/** The mean loss of these points. It changes nothing. */
int talweg_network_loss(talweg_network* network, const talweg_array* inputs,
                        const talweg_array* targets, double* loss);

/** Gives the optimizer all that its next step wants, and sets the loss to pass to that step. term
 * and all_points are 0 unless the loss has several terms, as in talweg::LossTerm. */
int talweg_backpropagate(talweg_network* network, const talweg_array* inputs,
                         const talweg_array* targets, int term, int64_t all_points, double* loss);

/** The same with targets, (points, terms, outputs), for the terms that wanted lists. */
int talweg_backpropagate_terms(talweg_network* network, const talweg_array* inputs,
                               const char* wanted, const talweg_array* targets, int term,
                               int64_t all_points, double* loss);

/** The same for residuals of your own, (points, residuals), with their derivatives by the terms
 * that wanted lists, (points, residuals, terms, outputs). */
int talweg_backpropagate_residuals(talweg_network* network, const talweg_array* inputs,
                                   const char* wanted, const talweg_array* residuals,
                                   const talweg_array* slopes, int term, int64_t all_points,
                                   double* loss);

/** Fills the gradients of an objective of your own, or adds to them. cotangents are its derivatives
 * by the terms that wanted lists, or by the outputs if that is NULL. input_cotangents may be NULL.
 */
int talweg_backward(talweg_network* network, const talweg_array* inputs, const char* wanted,
                    const talweg_array* cotangents, const talweg_array* input_cotangents, int add);

/** Describes an array that the optimizer updates, such as "0.weight", and its gradient. Either
 * place may be NULL. The arrays live as long as the network. */
int talweg_network_array(talweg_network* network, const char* name, talweg_array* weights,
                         talweg_array* gradient);

/** Copies one of the arrays that a plain nn.Sequential needs into values, which is on the host. */
int talweg_export_weights(talweg_network* network, const char* name, const talweg_array* values);

/** Takes all count arrays of such a Sequential, which are on the host. */
int talweg_import_weights(talweg_network* network, int count, const char* const* names,
                          const talweg_array* arrays);

#ifdef __cplusplus
}
#endif

#endif
