#include "constrained/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "constrained/probe.hpp"

namespace talweg::detail {
namespace {

/// Iterations in a row at `max_step`, without curvature, that show an unbounded objective.
constexpr std::int64_t most_straight_iterations = 500;

constexpr double probe_reach = 1e-3;
constexpr std::int64_t most_failed_probes = 5;

}  // namespace

std::vector<Side> sides_of(const BoundConstraints& constraints) {
  std::vector<Side> sides;
  for (int k = 1; k <= length(constraints); ++k) {
    const BoundConstraint& one = constraints[k - 1];
    if (std::isfinite(one.upper)) sides.push_back({k, 1, one.upper, one.is_equality()});
    if (std::isfinite(one.lower) && !one.is_equality()) sides.push_back({k, -1, one.lower, false});
  }
  return sides;
}

ConstrainedSearch::ConstrainedSearch(const Executor& executor, const std::vector<Batch>& batches,
                                     const BoundConstraints& constraints, ConstrainedState& state,
                                     Planes::Capacity capacity, Verdicts::Habits habits)
    : constraints_(constraints),
      sides_(sides_of(constraints)),
      state_(state),
      planes_(executor, batches, constraints,
              {std::max(capacity.sums, Evaluation::sums * static_cast<int>(1 + constraints.size())),
               capacity.numbers}),
      habits_(habits),
      largest_(planes_.parameters().size()) {
  evaluation_.functions.resize(functions());
  evaluation_.parameters.resize(largest_.size());
  state.start_sizes.resize(largest_.size());
  state.peaks.resize(largest_.size());
  ConstraintReports::List list;
  for (const BoundConstraint& one : constraints) list.push_back({one.name, 0, 0, 0, false});
  for (auto& shared : reports_) shared = std::make_shared<ConstraintReports::List>(list);
}

void ConstrainedSearch::take_evaluation(const Conditions& conditions, StepReport& report) {
  options_ = &conditions.options;
  verdicts_.emplace(*options_, constraints_, state_, planes_.precision(), habits_);
  has_accepted_ = false;
  state_.cause = Cause::none;
  state_.evaluations += 1;
  for (ParameterStep* parameter : planes_.parameters()) ++parameter->progress.updates;

  const double sign = conditions.maximizes ? -1 : 1;
  evaluation_.has_derivatives = state_.wants_derivatives;
  evaluation_.functions[0].value = sign * report.objective;
  for (int k = 1; k < functions(); ++k) evaluation_.functions[k].value = constraints_[k - 1].value;
  set_facts();
  planes_.read_evaluation(evaluation_.has_derivatives, conditions.gradient_scale);
  evaluation_.inspect(planes_, constraints_, !state_.has_best);
  for (std::size_t i = 0; i < largest_.size(); ++i)
    largest_[i] = evaluation_.parameters[i].largest_accepted;
  set_facts();

  if (limits_have_changed()) forget_records();

  Ending ending = dispatch();
  if (ending == Ending::step_tolerance || ending == Ending::rounding ||
      ending == Ending::optimality_tolerance)
    ending = confirm(ending);
  if (ending == Ending::no_progress && growth(false) > 1e6 && has_gained(1e6))
    ending = Ending::unbounded;
  if (ending != Ending::no_progress) state_.cause = Cause::none;
  const std::int64_t budget = options_->max_evaluations;
  if (ending == Ending::none && budget > 0 && state_.evaluations >= budget)
    ending = Ending::max_evaluations;
  state_.ending = ending;
  if (ending != Ending::none) restore_best();
  fill_report(report, sign);
}

void ConstrainedSearch::restore_best() {
  if (state_.has_best) planes_.publish(Plane::accepted);
  state_.break_off();
}

bool ConstrainedSearch::limits_have_changed() {
  bool has_changed = false;
  auto known = state_.limits.begin() + 2;
  for (const BoundConstraint& one : constraints_) {
    for (const double limit : {one.lower, one.upper})
      has_changed = std::exchange(*known++, limit) != limit || has_changed;
  }
  return has_changed;
}

Ending ConstrainedSearch::dispatch() {
  if (evaluation_.accepted_outside > 0 && state_.has_best) {
    // The caller has tightened the bounds, so the evaluated point must take the accepted one's
    // place.
    state_.has_best =
        evaluation_.is_finite && evaluation_.has_derivatives && evaluation_.outside == 0;
    state_.break_off();
  }
  if (state_.probed_ending != Ending::none) return judge_probe();
  if (std::isinf(evaluation_.outside))
    return state_.is_searching ? judge_trial() : Ending::failed_start;
  if (evaluation_.outside > 0 || (!state_.is_searching && !evaluation_.has_derivatives)) {
    planes_.publish(Plane::evaluated);
    return Ending::none;
  }
  return state_.is_searching ? judge_trial() : start();
}

Ending ConstrainedSearch::start() {
  if (!evaluation_.is_finite) return Ending::failed_start;
  Start kind = !state_.has_best        ? Start::first
               : evaluation_.has_moved ? Start::changed
                                       : Start::same;
  for (int k = 0; k < functions() && kind == Start::same; ++k) {
    const double change = evaluation_.functions[k].value - state_.values[k];
    if (std::abs(change) > 10 * verdicts().noise(k)) kind = Start::changed;
  }
  if (kind == Start::first) measure_start();
  if (kind != Start::same) state_.probes = 0;
  return start_as(kind);
}

Ending ConstrainedSearch::start_as(Start kind) {
  if (kind != Start::same) {
    forget_records();
    state_.first_objective = evaluation_.functions[0].value;
    state_.first_gradient = state_.first_variation = state_.reference = 0;
    state_.has_tried = false;
  }
  state_.least_gap = state_.least_violation = state_.lowest = ConstrainedState::none_yet;
  state_.stalls = 0;
  state_.straight_iterations = 0;
  prepare_to_accept();
  return begin(kind);
}

/// Before an ending that rests on sums and short steps, any laggards get a trial of their own.
Ending ConstrainedSearch::confirm(Ending ending) {
  const bool is_callers_choice =
      !is_automatic(ending == Ending::optimality_tolerance ? options_->optimality_tolerance
                                                           : options_->step_tolerance) &&
      ending != Ending::rounding;
  if (std::exchange(state_.probed_ending, Ending::none) != Ending::none || is_callers_choice ||
      !place_probe(planes_, state_.multipliers, probe_reach,
                   ending == Ending::optimality_tolerance ? 0.5 : 0.01))
    return ending;
  state_.probed_ending = ending;
  return ask_for_trial(true);
}

Ending ConstrainedSearch::judge_probe() {
  const Evaluation::Function slopes = evaluation_.lagrangian(state_.multipliers);
  const bool is_still_falling =
      evaluation_.is_finite && slopes.slope_after < 0.5 * slopes.slope_before;
  if (!is_still_falling || evaluation_.outside > 0) return state_.probed_ending;
  state_.probed_ending = Ending::none;
  if (++state_.probes <= most_failed_probes) return start_as(Start::changed);
  state_.cause = Cause::rounding;
  return Ending::no_progress;
}

/// Zeros say nothing of their unit. But a constraint says how far it is to its limit, and a misfit
/// cannot fall below 0.
void ConstrainedSearch::measure_start() {
  for (std::size_t i = 0; i < largest_.size(); ++i)
    state_.peaks[i] = state_.start_sizes[i] = evaluation_.parameters[i].largest;
  std::fill(state_.multipliers.begin(), state_.multipliers.end(), 0.0);
  state_.is_blind = false;
  const auto& sizes = state_.start_sizes;
  if (std::find(sizes.begin(), sizes.end(), 0.0) == sizes.end()) return;
  set_facts();
  evaluation_.inspect(planes_, constraints_, true);

  double to_violated = 0;
  double to_met = 0;
  for (const Side& side : sides_) {
    const Evaluation::Function& function = evaluation_.functions[side.function];
    const double distance = side.sign * (function.value - side.level) / function.guessed_slope;
    if (!std::isfinite(distance) || std::abs(side.level) >= no_bound) continue;
    double& kept = distance > 0 || side.is_equality ? to_violated : to_met;
    kept = std::max(kept, std::abs(distance));
  }
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double to_zero = objective.value / objective.guessed_slope;
  state_.is_blind = objective.guessed_slope > 0;
  state_.unit = to_met > 0 ? to_met : 1;
  if (to_zero > 0) state_.unit = std::clamp(10 * to_zero, 1e-30 * state_.unit, state_.unit);
  if (to_violated > 0) state_.unit = to_violated;
}

void ConstrainedSearch::set_facts() {
  planes_.set_facts([&](std::size_t i, ParameterFacts& facts) {
    const double start = state_.start_sizes[i];
    facts.is_guessed = start == 0;
    facts.typical = facts.is_guessed ? std::max(state_.unit, state_.peaks[i]) : start;
    facts.current = std::max(largest_[i], 1e-3 * facts.typical);
    facts.largest_width = evaluation_.parameters[i].largest_width;
    facts.widest_box = 0.99 * (facts.is_guessed ? no_bound : std::min(no_bound, 1e6 * start));
  });
}

void ConstrainedSearch::measure_first_trial(double length) {
  if (state_.has_tried || state_.is_blind || !evaluation_.is_finite) return;
  const Evaluation::Function& objective = evaluation_.functions[0];
  const bool can_tell = is_trial_quadratic() || !evaluation_.has_derivatives;
  const double bend = evaluation_.has_derivatives
                          ? objective.slope_after - objective.slope_before
                          : 2 * (objective.value - state_.values[0] - objective.slope_before);
  state_.has_tried = can_tell || state_.iterations > 0;
  if (can_tell && std::isfinite(bend / length))
    state_.reference = std::max(state_.reference, std::abs(bend) / length);
}

bool ConstrainedSearch::is_trial_quadratic() {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double mismatch = objective.value - state_.values[0] - objective.estimated_change();
  return evaluation_.is_finite && evaluation_.has_derivatives &&
         std::abs(mismatch) <= 0.1 * std::abs(objective.slope_after - objective.slope_before) +
                                   2 * verdicts().noise(0);
}

void ConstrainedSearch::shrink_guess(double length) {
  const auto& sizes = state_.start_sizes;
  const double factor = length / options_->first_step;
  if (factor > 0.1 || std::find(sizes.begin(), sizes.end(), 0.0) == sizes.end()) return;
  state_.unit *= factor;
  state_.first_variation *= factor;
  state_.reference = state_.first_variation;
}

void ConstrainedSearch::prepare_to_accept() {
  for (std::size_t i = 0; i < largest_.size(); ++i) {
    largest_[i] = evaluation_.parameters[i].largest;
    state_.peaks[i] = std::max(state_.peaks[i], largest_[i]);
  }
  set_facts();
}

void ConstrainedSearch::record_accepted(bool is_iteration) {
  state_.objective_before = is_iteration ? state_.values[0] : StepReport::unknown;
  for (int k = 0; k < functions(); ++k) {
    state_.values[k] = evaluation_.functions[k].value;
    state_.variations[k] = planes_.sum(k);
    state_.roundings[k] = 2 * planes_.precision() * evaluation_.functions[k].magnitude;
  }
  if (state_.values[0] <= state_.first_objective || state_.reference == 0)
    state_.reference = std::max(state_.reference, state_.variations[0]);
  if (state_.first_variation == 0) state_.first_variation = state_.variations[0];
  state_.has_best = true;
  state_.is_searching = false;
  state_.iterations += is_iteration ? 1 : 0;
  state_.is_blind = state_.is_blind && !is_iteration;
  has_accepted_ = is_iteration;
}

void ConstrainedSearch::forget_records() {
  state_.least_gap = state_.least_violation = state_.lowest = ConstrainedState::none_yet;
  state_.stalls = 0;
  state_.calm_iterations = state_.settled_iterations = 0;
}

bool ConstrainedSearch::has_run_off(bool is_capped) {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const bool is_falling = state_.values[0] < state_.objective_before;
  const bool is_straight = is_capped && objective.slope_after <= objective.slope_before;
  state_.straight_iterations = is_falling && is_straight ? state_.straight_iterations + 1 : 0;
  const double near_overflow = planes_.precision() > 1e-10 ? 1e33 : 1e150;
  const bool is_huge = *std::max_element(largest_.begin(), largest_.end()) > near_overflow;
  return is_falling && has_gained(0) &&
         (growth(true) > (is_huge ? 1e3 : 1e30) || has_gained(1e30) ||
          state_.straight_iterations >= most_straight_iterations);
}

/// How many times its start size some parameter has become.
double ConstrainedSearch::growth(bool trusts_guesses) const {
  const double guess = trusts_guesses ? state_.unit : Range::unbounded;
  double most = 0;
  for (std::size_t i = 0; i < largest_.size(); ++i)
    most =
        std::max(most, largest_[i] / (state_.start_sizes[i] > 0 ? state_.start_sizes[i] : guess));
  return most;
}

/// Whether the objective has fallen by so many times its first variation, outside any box and
/// without help from violations.
bool ConstrainedSearch::has_gained(double times) {
  return !evaluation_.is_boxed && verdicts().is_feasible(1e8) && state_.first_variation > 0 &&
         state_.first_objective - state_.values[0] > times * state_.first_variation;
}

Ending ConstrainedSearch::ask_for_trial(bool with_derivatives) {
  planes_.publish(Plane::evaluated);
  state_.is_searching = true;
  state_.wants_derivatives = with_derivatives;
  return Ending::none;
}

void ConstrainedSearch::fill_report(StepReport& report, double sign) {
  report.ending = state_.ending;
  report.cause = state_.cause;
  report.status = status_of(state_.ending);
  report.iterations = state_.iterations;
  report.evaluations = state_.evaluations;
  report.accepted = has_accepted_;
  const bool is_known = state_.has_best;
  if (is_known) {
    report.best_objective = sign * state_.values[0];
    report.projected_gradient = state_.projected_gradient;
    report.optimality = state_.optimality;
    report.violation = 0;
    if (!report.running()) report.objective = report.best_objective;
  } else if (state_.ending == Ending::max_evaluations) {
    report.objective = StepReport::unknown;  // the evaluated point was outside the bounds
  }

  auto* list = std::find_if(reports_.begin(), reports_.end() - 1,
                            [](const auto& shared) { return shared.use_count() == 1; });
  if (list->use_count() > 1) *list = std::make_shared<ConstraintReports::List>(**list);
  for (int k = 1; k < functions(); ++k) {
    ConstraintReport& one = (**list)[k - 1];
    one.value = is_known ? state_.values[k] : StepReport::unknown;
    one.multiplier = is_known ? sign * state_.multipliers[k] + 0.0 : StepReport::unknown;
    one.violation = is_known ? verdicts().violation(k) : StepReport::unknown;
    one.is_met = is_known && one.violation <= verdicts().allowed_violation(k);
    if (is_known) report.violation = std::max(report.violation, one.violation);
  }
  report.constraints = ConstraintReports(*list);
}

}  // namespace talweg::detail
