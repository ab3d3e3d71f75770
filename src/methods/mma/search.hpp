#pragma once

#include "methods/mma/convexity.hpp"

namespace talweg::detail {

/// The iterations of MMA and GCMMA. Plain MMA does not ask that the objective fall, so the caller
/// may change the functions at any step.
class MmaSearch final : public ConstrainedSearch {
 public:
  MmaSearch(const Executor& executor, const std::vector<Batch>& batches,
            const BoundConstraints& constraints, ConstrainedState& search, MmaState& state);

 private:
  Ending begin(Start start) override;
  Ending judge_trial() override;
  bool is_first_trial_far_too_long();
  bool is_worth_another_trial();
  bool belies_gradient();
  Ending try_again(bool with_derivatives, Cause if_stuck);
  bool functions_have_changed() const;
  Ending accept();
  Ending begin_iteration();
  Outlook solve();
  Ending conclude(const Outlook& outlook);

  const MmaOptions& own_options() const { return options<MmaOptions>(); }
  Convexity convexity() { return {sides_, state_, own_, verdicts(), planes_.unknowns()}; }

  MmaState& own_;
  MmaApproximation approximation_;
};

}  // namespace talweg::detail
