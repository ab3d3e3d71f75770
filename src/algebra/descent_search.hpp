#pragma once

#include <optional>

#include <talweg/curvature.hpp>

#include "methods/lbfgs/two_loop.hpp"
#include "algebra/stopping.hpp"

namespace talweg::detail {

/// Projected L-BFGS, over every Batch of an optimizer at once. Each step consumes one evaluation.
/// A private call that returns Ending::none has left the next point to evaluate in the parameters.
class LbfgsUpdater final : public Updater {
 public:
  /// `preconditioner` may be empty, now or later. It is called with `arrays`.
  LbfgsUpdater(const Executor& executor, const std::vector<Batch>& batches, Search& search,
               const CurvatureProduct& preconditioner, std::map<std::string, ProductArrays> arrays);

  void prepare(const StepContext& context) override;
  void apply(const StepContext& context) override;

  /// Puts the last accepted point into the parameters.
  void restore_best();

 private:
  bool box_may_have_changed();
  bool leaves_trial_outside();
  void fill_report(StepReport& report, double sign) const;

  // An evaluation is of a starting point, or of a trial point.
  Ending start(double value);
  Ending go_on(double value);
  LineSearch::Trial measure_trial(double value);

  // What the line search's verdicts lead to.
  Ending follow(LineSearch::Verdict verdict, double value);
  Ending accept_kept();
  Ending accept(double value, bool is_recalled);
  Ending give_up(Cause cause);

  // From an accepted point.
  Ending go_on_from_accepted(bool is_blocked);
  bool aim();
  bool switch_metric();
  bool other_metric_agrees(double reach);
  bool place_trial();
  double mark_of(double step);
  Ending stop(Cause cause);

  void call_preconditioner();

  const Executor& executor_;
  const Comm& comm_;
  Search& search_;
  const CurvatureProduct& preconditioner_;
  std::map<std::string, ProductArrays> arrays_;
  std::int64_t history_;
  SearchVectors vectors_;
  Sizes sizes_;
  TwoLoop::Precondition precondition_;
  TwoLoop direction_;
  std::vector<std::pair<double, double>> intervals_;  ///< the parameters' bounds in the last step
  std::vector<MultiVector::Pair> pairs_;
  std::vector<MultiVector::Term> terms_;
  bool has_measured_ = false;  ///< the sizes are those of the search, which a load may have brought

  // Of the present step.
  std::optional<Stopping> stopping_;
  double total_weight_ = 0;
  bool has_accepted_trial_ = false;
  Cause cause_ = Cause::none;
};

}  // namespace talweg::detail
