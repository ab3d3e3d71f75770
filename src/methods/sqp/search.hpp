#pragma once

#include "methods/sqp/merit.hpp"
#include "methods/sqp/quadratic_model.hpp"

namespace talweg::detail {

/// The iterations of SQP: a line search along the solution of each QuadraticModel.
///
/// Where the linearized constraints cannot be met, or lead nowhere, the search relaxes them. It
/// then minimizes the squared violations, with less and less regard for the objective, until they
/// have fallen well or have shown a minimum above 0.
class SqpSearch final : public ConstrainedSearch {
 public:
  SqpSearch(const Setup& setup, ConstrainedState& constrained, SqpState& state, int history);

 private:
  // directions.cpp: from an accepted point, or a failed line search, to the next trial.
  Verdict begin_at(Start start) override;
  Verdict find_direction();
  Verdict judge_relaxed(const Outlook& outlook);
  Verdict retry(Cause cause);
  void review_relaxation(bool was_step_short);
  void relax();
  void end_relaxation();
  void forget_pairs();

  // trials.cpp: the line search.
  Verdict begin_line_search(const Outlook& outlook);
  Verdict place_trial();
  Verdict judge_trial() override;
  Verdict accept();
  Verdict reject();
  Verdict shorten();
  bool is_trial_quadratic() const;

  Merit merit() { return {constraints_, state_, own_, feasibility()}; }

  SqpState& own_;
  const int history_;
  SqpKernels kernels_;
  QuadraticModel model_;
};

}  // namespace talweg::detail
