#pragma once

#include "methods/mma/convexity.hpp"

namespace talweg::detail {

/// The iterations of MMA and GCMMA. Plain MMA rejects only a trial that does harm, and GCMMA any
/// that is worse than promised. A rejection that shorter steps do not cure is taken for a change of
/// the functions, which the caller may make at any step.
class MmaSearch final : public ConstrainedSearch {
 public:
  MmaSearch(const Setup& setup, ConstrainedState& constrained, MmaState& state);

 private:
  Verdict begin_at(Start start) override;
  Verdict judge_trial() override;
  bool has_met_noise();
  bool is_tolerable() const;
  Verdict reject();
  bool is_worth_another_trial();
  Verdict try_again(bool with_derivatives, Cause if_stuck);
  bool functions_have_changed() const;
  Verdict accept();
  Verdict begin_iteration();
  Outlook solve();
  std::optional<Verdict> review(const Outlook& outlook);

  const MmaOptions& own_options() const { return options<MmaOptions>(); }
  Convexity convexity() { return {sides_, state_, own_, feasibility(), vectors_.unknowns()}; }

  MmaState& own_;
  MmaApproximation approximation_;
};

}  // namespace talweg::detail
