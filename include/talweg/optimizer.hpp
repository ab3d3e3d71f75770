#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <talweg/communicator.hpp>
#include <talweg/constraints.hpp>
#include <talweg/curvature.hpp>
#include <talweg/distribution.hpp>
#include <talweg/error.hpp>
#include <talweg/kokkos.hpp>
#include <talweg/least_squares.hpp>
#include <talweg/options.hpp>
#include <talweg/report.hpp>
#include <talweg/taylor.hpp>

namespace talweg {

class Network;
class Optimizer;

namespace detail {
class Engine;
Engine& engine_of(Optimizer& optimizer);
}  // namespace detail

/// An open HDF5 group or file of the caller's: its `hid_t`.
struct Hdf5Group {
  std::int64_t id;  ///< Talweg does not close it
};

/// A handle on one named parameter, valid while its optimizer lives. No call is collective, but
/// options and bounds must be the same on every rank by the next one that is.
class Parameter {
 public:
  /// Overrides the optimizer's options here. Naming a `method` starts from that method's defaults.
  Parameter options(const Options& options);

  /// Overrides one option.
  template <class Value>
  Parameter set(std::string_view key, const Value& value) {
    return options(Options().set(key, value));
  }

  /// Projects onto [lower, upper] after each update. Either may be infinite.
  template <class Lower, class Upper,
            class = std::enable_if_t<std::is_arithmetic_v<Lower> && std::is_arithmetic_v<Upper>>>
  Parameter bounds(Lower lower, Upper upper) {
    return interval(static_cast<double>(lower), static_cast<double>(upper));
  }

  /// Bounds for each entry, shaped and typed like this rank's array, and copied. `{}` is unbounded.
  Parameter bounds(const Tensor& lower, const Tensor& upper);

  /// For a solver: the positive diagonal of the inner product, such as a lumped mass matrix, shaped
  /// and typed like this rank's array, and copied. The gradient stays the plain derivative. `{}`
  /// removes them.
  Parameter weights(const Tensor& weights);

  /// For a solver: the parameter's typical size, in its own unit. It is the option `scale`.
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Parameter scale(Number size) {
    return set("scale", static_cast<double>(size));
  }

  /// A typical size for each entry, shaped and typed like this rank's array, and copied. It takes
  /// the place of the option. `{}` removes them.
  Parameter scale(const Tensor& scales);

  /// For a solver: works on the logarithm of each entry whose flag is not 0. The flags are shaped
  /// and typed like this rank's array, and copied. They take the place of the option `transform`,
  /// and `{}` removes them.
  Parameter logarithms(const Tensor& flags);

  /// For `gauss_newton`: adds the row (x − mean)/deviation for each entry. For a logarithmic entry
  /// that is log(x/mean)/deviation, so the mean is always in the parameter's own unit.
  template <class Mean, class Deviation,
            class = std::enable_if_t<std::is_arithmetic_v<Mean> && std::is_arithmetic_v<Deviation>>>
  Parameter prior(Mean mean, Deviation deviation) {
    return uniform_prior(static_cast<double>(mean), static_cast<double>(deviation));
  }

  /// A prior for each entry, shaped and typed like the parameter, and copied. An infinite deviation
  /// leaves its entry without one, and `{}` removes them all.
  Parameter prior(const Tensor& mean, const Tensor& deviation);

  /// For `gauss_newton` and `sr`: binds the array where steps find the derivatives of this rank's
  /// residuals by this parameter. Its shape is theirs, followed by the parameter's.
  Parameter jacobian(const Tensor& jacobian);

  /// Points the parameter at other arrays of the same shape and type. It keeps its state.
  Parameter rebind(const Tensor& values, const Tensor& gradient = {});

  /// Says whether this rank has a gradient, from now on. Absent on some ranks, it counts as zero
  /// there; absent on all, the parameter, its state and its counter are left alone.
  Parameter gradient_present(bool present);

  /// Lets `step` overwrite the gradient, which saves a copy of it in a reduction over ranks.
  Parameter donate_gradient(bool donate = true);

  /// Says that this step's gradient is complete, so that its reduction may start while others are
  /// still being computed. It must then stay unchanged until `step`, unless this is called again.
  Parameter gradient_ready();

  /// The parameter's name.
  const std::string& name() const { return name_; }

  /// The array that the parameter is bound to.
  Tensor values() const;

  /// The state arrays that have this parameter's shape, by their names, for reading. There are none
  /// before its first update or with `shard_state`, and a matrix method keeps its state by block.
  std::map<std::string, Tensor> state() const;

  /// How many updates this parameter has had.
  std::int64_t step_count() const;

  /// The value of a numeric option, as resolved for this parameter.
  double get(std::string_view key) const;

 private:
  friend class Optimizer;
  Parameter(detail::Engine& engine, std::string name) : engine_(&engine), name_(std::move(name)) {}

  Parameter interval(double lower, double upper);
  Parameter uniform_prior(double mean, double deviation);

  detail::Engine* engine_;
  std::string name_;
};

/// Updates named arrays in place from their gradients.
///
/// Construction, `step`, `save` and `load` are collective, and throw the same Error on every
/// rank. On more than one rank, an error in any other call is held and thrown by the next
/// collective. A call that fails changes nothing. The exception to both is an Error with the code
/// `communication`, after which the program must call MPI_Abort. Destroy the optimizer before
/// Kokkos::finalize.
class Optimizer {
 public:
  /// On one process. It needs no MPI_Init.
  Optimizer(const Execution& execution, const Options& options);

  /// On the ranks of `communicator`, which is duplicated.
  Optimizer(const Execution& execution, const Communicator& communicator, const Options& options);

  /// For shots × domain. `communicator` has all the ranks, and `ensemble` those among them that own
  /// the same part of the domain as this one. Gradients of parameters that are not replicated are
  /// reduced across the ensemble.
  Optimizer(const Execution& execution, const Communicator& communicator,
            const Communicator& ensemble, const Options& options);

  /// An optimizer can be moved, but not copied. The moved-from object can only be destroyed or
  /// assigned to.
  Optimizer(Optimizer&&) noexcept;

  /// Destroys this optimizer, and takes the other one over.
  Optimizer& operator=(Optimizer&&) noexcept;

  /// Destruction does not wait for other ranks.
  ~Optimizer();

  /// Registers a float or double array, and the array where each step finds its gradient. Every
  /// rank adds every parameter, in any order. Replicas must start with equal values.
  Parameter add(const std::string& name, const Tensor& values, const Tensor& gradient = {},
                const Distribution& distribution = {});

  /// Adds a network's weights as the parameters "name.0.weight", "name.0.bias" and so on, or
  /// without the prefix if `name` is empty. From now on, the network's training calls serve this
  /// optimizer, and checkpoints hold its standardization. `layer_options` are for K-FAC's layers.
  void add_network(const std::string& name, const Network& network,
                   const Options& layer_options = {});

  /// The parameter added under `name`.
  Parameter parameter(const std::string& name);

  /// Short for `parameter(name).rebind(values, gradient)`.
  Parameter rebind(const std::string& name, const Tensor& values, const Tensor& gradient = {});

  /// For `mma` and `sqp`: adds the constraint lower ≤ c(x) ≤ upper, before the first step. Either
  /// limit may be infinite, and equal limits make an equality. Every rank adds every constraint.
  Constraint add_constraint(const std::string& name, double lower, double upper);

  /// The constraint added under `name`.
  Constraint constraint(const std::string& name);

  /// For `method=kfac`: makes a layer of a weight, (out, in, …), and maybe a bias, before the first
  /// step. docs/options.md lists a layer's options.
  Layer add_layer(const std::string& name, const std::string& weight, const std::string& bias = "",
                  const Options& options = {});

  /// The layer added under `name`.
  Layer layer(const std::string& name);

  /// Whether the next step needs Layer::record to have been called for every layer.
  bool wants_statistics() const;

  /// Gives Newton's method, or K-FAC's adaptive rules, a function that multiplies by the curvature.
  /// `step` calls it on every rank alike. If it throws, `step` throws on every rank.
  void curvature_product(CurvatureProduct function);

  /// Gives K-FAC a function for the loss at trial points, which `step` calls in the same way.
  void loss_function(LossFunction function);

  /// For a solver: a function that multiplies by a fixed, symmetric and positive definite guess at
  /// the inverse Hessian, in place of the weights. Steps call it on every rank alike.
  void preconditioner(CurvatureProduct function);

  /// For `gauss_newton` and `sr`: binds the array where steps find this rank's residuals, of shape
  /// (rows), or (rows, 2) for real and imaginary parts. Binding again may change their number.
  void residuals(const Tensor& residuals);

  /// Binds an array with a weight w ≥ 0 for each row, which multiplies its square. `{}` removes it.
  void row_weights(const Tensor& weights);

  /// Whether the next step reads derivatives. Filling them unasked does no harm.
  bool wants_derivatives() const;

  /// For `gauss_newton`: adds the rows that are now bound to this evaluation, so that their arrays
  /// can take the next chunk. The next step then uses only the rows that were added. It is not
  /// collective.
  void add_rows();

  /// For `gauss_newton`: standard errors and covariances at the last accepted point. Collective.
  Uncertainty uncertainty();

  /// Checks the Jacobian that the arrays now hold against differences. `fill_residuals` is called
  /// at nearby points within the bounds, and last at the parameters' own values. Collective.
  JacobianReport check_jacobian(const std::function<void()>& fill_residuals,
                                const Options& options = {});

  /// What the next step must bring. It is a product only if a solver has no function for that.
  /// After a `load`, it says how the saved run goes on.
  Request request() const;

  /// While a product is asked for: each parameter's direction, and the array to fill. Then call
  /// `step()` without an objective. The arrays are valid until that step. At any other time it
  /// throws at once.
  const std::map<std::string, ProductArrays>& request_arrays() const;

  /// For a solver that takes differences: the numbers of up to `batch` points that can be evaluated
  /// side by side, with the most urgent first. The next `step()` then takes the answers that have
  /// come, and a point without one stays open. The list is empty while the solver needs a gradient
  /// or a product of yours. Collective.
  std::vector<std::int64_t> points();

  /// Puts one of those points into this rank's parameters, until the next collective call.
  void show_point(std::int64_t number);

  /// For `gauss_newton`: answers a point with the residuals and weights that are now bound, and
  /// copies them. If several ranks answer one point, their rows are joined in the ranks' order.
  void answer(std::int64_t number);

  /// Answers a point with its whole objective, and with the constraints' values as they have been
  /// given since the last answer. NaN says that the simulation has failed.
  void answer(std::int64_t number, double objective);

  /// For a solver: puts the last accepted point into the parameters, in place of a trial point. The
  /// next step starts from there. Collective.
  void restore_best();

  /// Forgets all state, and goes on from the parameters' values: after the objective has changed,
  /// or with other options, as in `restart("method=lbfgs")`. Naming a method starts from its
  /// defaults, and drops the parameters' own options and the layers. The step count and bounds
  /// stay. Naming a method or an option of the schedule starts the schedule anew.
  void restart(const Options& options = {});

  /// Checks the gradients that the arrays now hold against `objective`, which it calls at nearby
  /// points within the bounds. If there are constraints, `objective` also gives their values, and
  /// their gradients are checked too. The parameters end as they began. Collective.
  TaylorReport taylor_test(const LossFunction& objective, const Options& options = {});

  /// Changes options, for every parameter that does not override them.
  void options(const Options& options);

  /// Changes one option, as in `set("lr", 1e-4)`.
  template <class Value>
  void set(std::string_view key, const Value& value) {
    options(Options().set(key, value));
  }

  /// This rank's weight in the mean of the gradients, from now on: usually its number of samples.
  /// It starts as 1. A rank of weight 0 adds nothing to a reduction, and is not read for one.
  void sample_weight(double weight);

  /// Takes one step. Work may still be queued on the execution-space instance when this returns.
  StepReport step();

  /// Takes one step, and reduces this rank's `objective` into the report.
  StepReport step(double objective);

  /// Writes parameters, state and options to one HDF5 file, which appears whole or not at all. It
  /// refuses to replace an HDF5 file that holds datasets and is no checkpoint.
  void save(const std::string& path);

  /// How the last checkpoint was written, whether by `save` or by a Checkpoints.
  const SaveReport& last_save() const;

  /// Restores what `save` wrote. Changeable options that the caller gave beat the stored ones,
  /// unless the run that saved began with the same values.
  void load(const std::string& path);

  /// Saves into an empty group of your own file, without the atomic replacement. A file that is
  /// open through MPI-IO must be so on the optimizer's ranks, and each passes the group. Otherwise
  /// only rank 0's counts.
  void save(Hdf5Group group);

  /// Restores what was saved into such a group.
  void load(Hdf5Group group);

  /// A warm start: restores only the values of the parameters named, or of all. The file may be of
  /// another method, and have other parameters too. State, options and counters stay. Of a solver
  /// in mid line search, it takes the last accepted point. It may also be a plain HDF5 file, with a
  /// dataset under each parameter's name. Collective.
  void load_parameters(const std::string& path, const std::vector<std::string>& names = {});

  /// Makes `save` store an array of yours, such as a field or a data cursor, and `load` restore it.
  /// It is of any type and layout, and is spread over the ranks as a parameter can be. `save`
  /// refuses one that is replicated and differs between ranks. It lies where the parameters do, or
  /// if it is replicated and row-major, on the host. Adding a name again replaces its array.
  void add_extra(const std::string& name, const Tensor& array,
                 const Distribution& distribution = {});

#ifdef TALWEG_ENABLE_MPI
  /// Hints for MPI-IO in later saves, such as a striping. They are copied.
  void io_hints(MPI_Info info) { io_hints_from_fortran(MPI_Info_c2f(info)); }
#endif

  /// Sets the hints for MPI-IO from a Fortran handle.
  void io_hints_from_fortran(int info);

  /// Where the run stands, also after a `load`: the step, the iterations, the objective at the
  /// accepted point, the ending and the request. The report's other fields are unknown.
  StepReport standing() const;

  /// Steps completed, counting those before a `load`.
  std::int64_t step_count() const;

  /// The value of a numeric option; a flag gives 0 or 1.
  double get(std::string_view key) const;

  /// Every option with its resolved value, as text that the constructor accepts.
  std::string resolved_options() const;

  /// The parameters' names.
  std::vector<std::string> names() const;

  /// The bytes of method state on this rank. The first collective after `add` allocates them.
  std::int64_t state_bytes() const;

  /// What the next step will need on this rank, without allocating it. Collective. It throws what
  /// that step would of a block that is too large.
  MemoryEstimate estimate_memory();

 private:
  friend detail::Engine& detail::engine_of(Optimizer&);
  std::unique_ptr<detail::Engine> engine_;
  std::shared_ptr<Optimizer*> address_;  ///< lets a network follow a move, and notice the end
};

}  // namespace talweg
