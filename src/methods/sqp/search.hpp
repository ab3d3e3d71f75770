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
  SqpSearch(const Executor& executor, const std::vector<Batch>& batches,
            const BoundConstraints& constraints, ConstrainedState& search, SqpState& state,
            int history);

 private:
  // directions.cpp: from an accepted point, or a failed line search, to the next trial.
  Ending begin(Start start) override;
  Ending aim();
  Ending judge_relaxed(const Outlook& outlook);
  Ending give_up(Cause cause);
  void review_relaxation(bool was_step_short);
  void relax();
  void end_relaxation();
  void forget_pairs();

  // trials.cpp: the line search.
  Ending begin_line_search(const Outlook& outlook);
  Ending place_trial();
  Ending judge_trial() override;
  Ending accept();
  Ending diagnose();
  Ending shorten();

  Merit merit() { return {constraints_, state_, own_, verdicts()}; }

  SqpState& own_;
  const int history_;
  SqpKernels kernels_;
  QuadraticModel model_;
};

}  // namespace talweg::detail
