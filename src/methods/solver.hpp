#pragma once

// The seam for methods that keep state across parameters. docs/architecture.md explains how to add
// one.

#include <map>
#include <optional>

#include <talweg/curvature.hpp>
#include <talweg/least_squares.hpp>

#include "algebra/state_record.hpp"
#include "methods/recipe.hpp"
#include "solvers/rows/bound_rows.hpp"

namespace talweg::detail {

/// The arrays of a product, by the parameters' names.
using RequestArrays = std::map<std::string, ProductArrays>;

inline bool is_product(Request request) {
  return request == Request::product || request == Request::preconditioner;
}

/// A solver's kernels and scratch memory. It is built anew whenever the caller's arrays change, so
/// it keeps nothing that must outlast a step. Its calls are collective, and allocate nothing.
///
/// A stepper asks, and never calls the caller. The optimizer answers its requests through the
/// caller's functions, or else ends the step and leaves the request to the caller.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// Takes the gradients and the objective. Returns the next request, which is for another
  /// evaluation, or for none, once this step's work is done.
  virtual Request take_evaluation(const StepContext& context) = 0;

  /// Takes the answer to any other request. Only Request::objective has an `objective`.
  virtual Request take_answer(const StepContext& /*context*/, double /*objective*/) {
    return Request::evaluation;
  }

  /// The caller's function has failed, so the request will not be answered.
  virtual void cancel() {}

  /// Ends a step that has been neither refused nor skipped. Returns whether the optimizer's other
  /// methods may update their parameters too.
  virtual bool finish(const StepContext&) { return true; }

  /// Optimizer::restore_best.
  virtual void restore_best() {}

  /// Optimizer::uncertainty, for a method that takes rows and ends. It may allocate.
  virtual Uncertainty uncertainty(const Recipe&) { return {}; }

  /// For such a method: this rank's rows of [J r] at the accepted point, after their weights and
  /// the loss. It is empty if they have not been kept.
  virtual std::vector<double> accepted_rows() { return {}; }

  /// For a solver that takes differences. It puts into the parameters, one after the other, the
  /// points that it expects to ask for after the present one, and calls `visit()` at each until
  /// that returns false. The parameters end as they began. It may allocate.
  virtual void foresee(const Recipe&, const std::function<bool()>& /*visit*/) {}

  /// For a solver without Solver::request_vectors: the arrays of its products. Each rank's product
  /// then comes back as it is, and the solver reduces what it needs.
  virtual const RequestArrays* own_request_arrays() const { return nullptr; }
};

/// The calls of a solver that has Capabilities::layers. None is collective.
class Layers {
 public:
  /// A layer's weight or bias.
  struct Member {
    std::string name;
    Tensor values;
    ParameterStep* step;
    const Recipe* recipe;  ///< the one that it will have in the layer
    bool is_replicated;
  };

  /// `members` holds the weight, and then the bias if there is one.
  virtual void add_layer(const Executor& executor, const Recipe& recipe, const std::string& name,
                         const std::vector<Member>& members, const Options& options) = 0;
  virtual bool has_layer(const std::string& name) const = 0;
  virtual bool wants_statistics(const Recipe& recipe) const = 0;
  virtual void record(const Executor& executor, const Recipe& recipe, const std::string& name,
                      const Tensor& inputs, const Tensor& cotangents, Pass pass) = 0;

  /// The statistics of some examples, summed already: the lower triangles of Σ x·xᵀ with a 1 for
  /// the bias, and then of Σ dy·dyᵀ. The bias's own entry is the number of examples, and is not
  /// read.
  struct Sums {
    const void* factors;
    std::int64_t examples, locations_of_each;
    int term;  ///< a layer's last term takes all later ones too
  };

  /// Like `record`, for a layer with a bias. Returns the size of its factors in bytes.
  virtual std::int64_t record_sums(const Executor& executor, const Recipe& recipe,
                                   const std::string& name, const Sums& sums) = 0;

 protected:
  ~Layers() = default;
};

/// What a method keeps for a whole optimizer, beside the state arrays that its Variant names. A
/// `recipe` is the optimizer's own. No call is collective.
class Solver {
 public:
  /// The numbers of two state arrays: the direction of a product, and the place for its result.
  struct RequestVectors {
    std::int64_t direction, result;
  };

  virtual ~Solver() = default;

  bool has_logarithms = false;  ///< whether some of its stepper's unknowns are

  /// Comes once, before any other call. The list lives as long as the solver, and may change.
  virtual void use_constraints(const BoundConstraints&) {}

  /// Gives the state its size. It comes before each new stepper and each load.
  virtual void allocate(const Executor&, const Comm&, const Recipe&) {}

  /// Lists the state for checkpoints.
  virtual std::vector<StateRecord> state() = 0;

  /// `batches` hold the parameters whose Variant has no updater of its own.
  virtual std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                                const std::vector<Batch>& batches) = 0;

  /// Goes back to before the first step.
  virtual void restart(const Executor& executor) = 0;

  /// Whether it has taken a step since it was made or restarted.
  virtual bool has_begun() const = 0;

  /// What the next step must bring.
  virtual Request request() const { return Request::evaluation; }

  /// Whether the next evaluation must bring derivatives.
  virtual bool wants_derivatives(const Recipe&) const { return true; }

  /// Whether it finds the gradients that the caller has bound no arrays for. It follows allocate().
  virtual bool takes_differences() const { return false; }

  /// The option `batch` if it takes differences, of gradients or of a Jacobian, and otherwise 0.
  virtual std::int64_t batch(const Recipe&) const { return 0; }

  /// Whether the next evaluation is for such a difference.
  virtual bool is_differencing() const { return false; }

  /// Optimizer::add_rows, for a method that takes rows and ends.
  virtual void add_rows(const Executor&, const Comm&, const Recipe&, const BoundRows&) {}

  /// If it returns vectors, the optimizer shows them to the caller, and reduces a product over the
  /// ranks as it does a gradient.
  virtual std::optional<RequestVectors> request_vectors(Request) const { return std::nullopt; }

  /// While the parameters hold a trial point, the name of the state array that holds the best point
  /// so far. The solver can then back off from a failed evaluation. Otherwise it is empty.
  virtual std::string_view best_point_array() const { return {}; }

  /// The caller has loaded other values into the parameters.
  virtual void forget_point() {}

  /// Drops what the caller has passed for one step only. It follows every step and every load.
  virtual void forget_step_inputs() {}

  /// Throws if options that have been set since the last step do not suit the solver.
  virtual void check(const Recipe&) const {}

  /// Returns lines of "subject<tab>fact" that must be the same on every rank.
  virtual std::string describe() const { return {}; }

  /// These two count the memory that it has beside the parameters' state arrays.
  virtual std::int64_t state_bytes() const { return 0; }
  virtual MemoryEstimate estimate_memory(const Executor&, const Comm&, const Recipe&,
                                         RowCounts) const {
    return {};
  }

  /// How many arrays its stepper has for each parameter, each as large as a state array.
  virtual std::int64_t scratch_arrays() const { return 0; }

  /// Null unless the method has Capabilities::layers.
  virtual Layers* layers() { return nullptr; }
};

}  // namespace talweg::detail
