#include "algebra/descent_search.hpp"

#include <utility>

namespace talweg::detail {

DescentSearch::DescentSearch(SearchWorkspace& workspace, CurvatureModel& model)
    : workspace_(workspace),
      vectors_(workspace.vectors),
      kernels_(workspace.kernels),
      sizes_(workspace.sizes),
      state_(workspace.state),
      model_(model),
      intervals_(kernels_.parameters().size(), {StepReport::unknown, 0}) {}

void DescentSearch::take_answer(const Conditions& conditions, double value, StepReport& report) {
  workspace_.stopping.emplace(conditions.options, state_, sizes_.precision());
  workspace_.has_preconditioner = conditions.has_preconditioner;
  total_weight_ = conditions.total_weight;
  product_factor_ = conditions.product_factor;
  has_accepted_trial_ = false;
  cause_ = Cause::none;
  sizes_.read_options();
  if (!std::exchange(has_measured_, true) && state_.has_best) {
    sizes_.measure();
    if (state_.stage == Stage::evaluating) sizes_.adopt_new_sizes();
  }

  if (state_.request == Request::product) state_.products += 1;
  if (state_.request == Request::evaluation) {
    state_.evaluations += 1;
    state_.is_last_evaluated = false;
    for (ParameterStep* parameter : kernels_.parameters()) ++parameter->progress.updates;
  }
  Ending ending = dispatch(value);
  if (ending == Ending::none && state_.request == Request::evaluation &&
      stopping().is_last_evaluation())
    ending = Ending::max_evaluations;
  state_.ending = ending;
  if (ending != Ending::none) restore_best();

  report.accepted = report.accepted || has_accepted_trial_;
  if (ending == Ending::no_progress) report.cause = cause_;
}

void DescentSearch::restore_best() {
  if (state_.has_best) kernels_.run(SearchPass::move);
  state_.break_off();
}

/// Goes on from where the last request was made.
Ending DescentSearch::dispatch(double value) {
  const Stage stage = state_.stage;
  ask(Request::evaluation, Stage::evaluating);  // unless something else turns out to be needed
  if (box_may_have_changed() && box_excludes_point()) {
    if (stage != Stage::evaluating && !state_.is_searching) {
      kernels_.run(SearchPass::project);
      return Ending::none;
    }
    if (stage == Stage::evaluating && state_.is_searching) return Ending::none;
  }
  switch (stage) {
    case Stage::arriving: return arrive(false);
    case Stage::aiming: return await_direction(model_.continue_direction(product_factor_));
    case Stage::returning:
      state_.is_last_evaluated = true;
      model_.reconsider();
      return aim(state_.purpose);
    default: return state_.is_searching ? judge_trial(value) : start(value);
  }
}

Ending DescentSearch::ask(Request request, Stage stage) {
  state_.request = request;
  state_.stage = stage;
  return Ending::none;
}

/// New arrays of bounds, and a load, lead to a new DescentSearch, so its first answer counts too.
bool DescentSearch::box_may_have_changed() {
  bool changed = false;
  for (std::size_t i = 0; i < intervals_.size(); ++i) {
    const std::pair now{kernels_.parameters()[i]->lower, kernels_.parameters()[i]->upper};
    changed = std::exchange(intervals_[i], now) != now || changed;
  }
  return changed;
}

/// If the accepted point is outside the box, the search forgets it. If only the trial point is, it
/// is projected, to be evaluated again. Returns whether either has happened.
bool DescentSearch::box_excludes_point() {
  if (!state_.has_best) return false;
  kernels_.run(SearchPass::project_accepted);
  if (vectors_.largest(Vector::work) > 0) {
    state_.has_best = state_.is_searching = false;
    return true;
  }
  if (!state_.is_searching) return false;
  kernels_.run(SearchPass::project);
  return vectors_.largest(Vector::work) > 0;
}

}  // namespace talweg::detail
