#include "methods/gauss_newton/foresight.hpp"

#include "methods/gauss_newton/steps.hpp"

namespace talweg::detail {

void foresee_fit(Fit& fit, JacobianColumns& columns, const std::function<bool()>& visit) {
  using Phase = FitState::Phase;
  const FitState& state = fit.state;
  HostVector present;
  fit.unknowns.read(present);
  const bool is_trial = state.phase == Phase::trial;
  const bool is_own = state.phase == Phase::start || present == state.asked;
  // What follows an update depends on the residuals that have yet to come.
  if (!is_own || !fit.unknowns.holds(present) || state.phase == Phase::checking ||
      (is_trial && fit.updates_sketches()))
    return;

  bool wants_more = true;
  const auto show = [&](const HostVector& point) {
    fit.unknowns.write(point);
    return wants_more = visit();
  };
  FitState rejected = state;
  Fit after_rejections{rejected, fit.model, fit.unknowns, fit.system, fit.options};
  DampedSteps steps(after_rejections);
  const auto show_shorter_trials = [&](std::int64_t count) {
    for (; count > 0 && wants_more && is_trial && fit.model.can_solve(); --count) {
      ++rejected.rejections;
      steps.shorten();
      if (rejected.length > 0) show(rejected.asked);
    }
  };
  constexpr std::int64_t most_shorter_trials = 3;
  const bool has_room_for_all = fit.options->batch > fit.size();
  show_shorter_trials(has_room_for_all ? 0 : 1);
  if (wants_more) columns.foresee(present, show);
  show_shorter_trials(most_shorter_trials);
  fit.unknowns.write(present);
}

}  // namespace talweg::detail
