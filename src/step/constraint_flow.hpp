#pragma once

#include <list>

#include "comm/reducer.hpp"
#include "step/context.hpp"

namespace talweg::detail {

/// Reduces the constraints' values as the objective is reduced, and their gradients as its gradient
/// is. All gradients of one type travel together, so more constraints need no more messages.
class ConstraintFlow {
 public:
  /// Building is local.
  ConstraintFlow(const Context& context, const OptimizerOptions& options);

  /// For each constraint, where `reduce_gradients` leaves its gradient by a region of an entry. A
  /// linear constraint has its coefficients there, and an empty Tensor stands for zeros.
  std::vector<Tensor> gradients(std::size_t entry, const Region& region) const;

  /// Sets each BoundConstraint::value. Refuses the step if a value or a gradient is missing, unless
  /// the objective says that the evaluation has failed. Collective.
  void reduce_values(const StepInputs& inputs, double objective);

  /// Collective.
  void reduce_gradients(const StepInputs& inputs);

 private:
  /// The gradients of one type that are summed over one communicator, end to end.
  struct Sum {
    bool is_replicated = false;
    Copier pack;
    std::optional<Reducer> reducer;
  };

  void plan_sum(bool replicated, ScalarType type, const OptimizerOptions& options);

  const Context& context_;
  bool takes_mean_;
  std::vector<std::vector<Tensor>> gradients_;  ///< by entry, and then by constraint
  std::list<Sum> sums_;
  std::vector<double> has_array_, totals_;
  std::vector<CopyCheck::Number> numbers_;
  CopyCheck copy_check_;
};

}  // namespace talweg::detail
