#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/projection.hpp"
#include "step/averager.hpp"
#include "step/constraint_flow.hpp"
#include "step/guard.hpp"
#include "step/product_exchange.hpp"

namespace talweg::detail {

/// The buffers, tables and kernels of a step, for fixed arrays and variants. A step's stages are
/// reduce, guard, prepare, solve, apply, project and publish. Building a pipeline is local. Its
/// other calls are collective, and allocate only for the first product of each kind.
///
/// A step is begin_step(), then take_evaluation() or take_answer(), then take_answer() for each
/// request that a function can answer, and last finish_step(). All but the last may throw to refuse
/// the step, before anything has changed.
class Pipeline {
 public:
  /// The entries need their state.
  explicit Pipeline(Context context);

  /// The report must live until the step is finished.
  void begin_step(const StepInputs& inputs, StepReport& report);

  /// Takes the gradients, and returns the solver's next request.
  Request take_evaluation();

  /// Takes the answer to a request, and returns the next one. `own_objective` is this rank's.
  Request take_answer(Request request, double own_objective);

  /// Makes the parameters or the direction ready for the caller to answer a request. Returns it.
  Request present(Request request);

  /// After present(): the arrays of a product, or null for any other request.
  const RequestArrays* arrays_for(Request request) const;

  /// The caller's function has failed.
  void cancel();

  void finish_step(double& period_weight);

  /// Waits for the methods' background work.
  void wait_for_background();

  /// Catches up with gradients that have kept their strides and moved to other addresses. Returns
  /// false if that needs a new pipeline, as it does with a solver or with several ranks.
  bool follow_gradients();

  void restore_best();
  Uncertainty uncertainty() { return stepper_->uncertainty(context_.problem.recipe()); }
  std::vector<double> accepted_rows() { return stepper_->accepted_rows(); }
  void foresee(const std::function<bool()>& visit) {
    stepper_->foresee(context_.problem.recipe(), visit);
  }

  GradientFlow& flow() { return flow_; }

 private:
  std::vector<Batch> make_batches() const;
  Role role_of(const Entry& entry) const;
  ProductExchange* exchange_for(Request request);
  void end_local_step(double& period_weight);

  template <class Wanted>
  void project(const Wanted& wanted);

  const Context context_;
  GradientFlow flow_;
  ConstraintFlow constraints_;
  std::optional<Guard> guard_;
  std::vector<std::unique_ptr<Updater>> updaters_;
  std::unique_ptr<Stepper> stepper_;
  std::map<Request, std::unique_ptr<ProductExchange>> exchanges_;
  Projection<float> float_bounds_;
  Projection<double> double_bounds_;
  std::optional<Publisher> publisher_;
  std::optional<Averager> averager_;
  std::vector<const void*> gradient_addresses_;  ///< as the kernels' tables have them

  // These hold for one step.
  StepInputs inputs_{};
  std::optional<StepContext> step_;
};

}  // namespace talweg::detail
