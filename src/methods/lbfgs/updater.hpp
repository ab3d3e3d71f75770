#pragma once

#include "methods/lbfgs/direction.hpp"

namespace talweg::detail {

/// Projected L-BFGS, over every Batch of an optimizer at once. Each step consumes one evaluation.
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
  Ending start(const Settings& settings, double value);
  Ending go_on(const Settings& settings, double value);
  Ending accept(const Settings& settings, double value, bool has_pair);
  bool has_stalled(bool is_blocked);
  Ending begin_line_search();
  void call_preconditioner();

  const Executor& executor_;
  const Comm& comm_;
  Search& search_;
  const CurvatureProduct& preconditioner_;
  std::map<std::string, ProductArrays> arrays_;
  std::vector<Turn*> turns_;
  std::vector<std::pair<double, double>> intervals_;  ///< the turns' bounds in the last step
  std::int64_t history_;
  SearchVectors vectors_;
  TwoLoop direction_;
  TwoLoop::Precondition precondition_;
  std::vector<Planes::Pair> pairs_;
};

}  // namespace talweg::detail
