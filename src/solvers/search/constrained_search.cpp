#include "solvers/search/constrained_search.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "solvers/search/points.hpp"

namespace talweg::detail {
namespace {

/// The sizes here come from the gradients, so an entry near 0 can keep a large share of its own.
constexpr double constrained_floor = 0.1;

/// In a long run further digits cost many evaluations each. So from this iteration on, the default
/// tolerance for optimality widens, by up to the factor below.
constexpr double quick_iterations = 25;
constexpr double most_widening = 100;

/// A method that can meet the constraints more exactly gets this many iterations to do so.
constexpr std::int64_t most_polishing_iterations = 3;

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

void ConstrainedState::declare(StateRecord& record, SearchState& search,
                               const BoundConstraints& constraints) {
  std::string& names = record.identity["constraints"];
  for (const BoundConstraint& one : constraints) names += (names.empty() ? "" : ", ") + one.name;
  limits.resize(2 + 2 * constraints.size());
  record.add("values", search.values);
  record.add("multipliers", search.multipliers);
  record.add("variations", search.variations);
  record.add_varying("shown", search.shown);
  record.add_varying("shown_at_start", shown_at_start);
  record.add("limits", limits);
  record.add_varying("best_values", best_values);
  record.add("holds_best", holds_best, 1);
  record.add("returns", returns);
  record.add("has_started_beside", has_started_beside, 1);
  record.add("optimality", optimality);
  record.add("reach", relative_step);
  record.add("reference", reference);
  record.add("is_blind", is_blind, 1);
  record.add("is_violation_settled", is_violation_settled, 1);
  record.add("settled_iterations", settled_iterations);
  record.add("polishing_iterations", polishing_iterations);
}

ConstrainedSearch::ConstrainedSearch(const Setup& setup, ConstrainedState& state,
                                     Vectors::Capacity capacity, Accuracy accuracy)
    : Search(setup, capacity, constrained_floor),
      sides_(sides_of(constraints_)),
      constrained_(state),
      accuracy_(accuracy) {
  state.limits.resize(2 * std::size_t{1} * functions());
  for (auto* numbers : {&state.best_values, &state.shown_at_start, &state_.shown})
    numbers->reserve(functions());
  ConstraintReports::List list;
  for (const BoundConstraint& one : constraints_) list.push_back({one.name, 0, 0, 0, false});
  for (auto& shared : reports_) shared = std::make_shared<ConstraintReports::List>(list);
}

void ConstrainedSearch::before_answer() {
  bool has_changed = false;
  auto known = constrained_.limits.begin() + 2;
  for (const BoundConstraint& one : constraints_) {
    for (const double limit : {one.lower, one.upper})
      has_changed = std::exchange(*known++, limit) != limit || has_changed;
  }
  if (has_changed) forget_records(true);
}

void ConstrainedSearch::inspect() {
  Search::inspect();
  const bool is_trial = state_.is_searching && !state_.check.is_open() && evaluation_.is_finite &&
                        evaluation_.has_derivatives && evaluation_.outside == 0;
  if (is_trial && is_evaluation_feasible())
    keep_if_best(Vector::evaluated, Vector::evaluated_gradient, evaluation_.values);
}

void ConstrainedSearch::keep_if_best(int point, int gradient, const std::vector<double>& values) {
  std::vector<double>& best = constrained_.best_values;
  if (!best.empty() && values[0] >= best[0]) return;
  best = values;
  vectors_.combine(ConstrainedVector::best, {{point, 1}});
  vectors_.combine(ConstrainedVector::best_gradient, {{gradient, 1}});
}

bool ConstrainedSearch::trusts_multipliers() const {
  return constrained_.optimality <= threshold::clearly * threshold::balanced_share;
}

void ConstrainedSearch::place_best() {
  const std::vector<double>& best = constrained_.best_values;
  constrained_.holds_best =
      status_of(state_.verdict.ending) == Status::stopped && !best.empty() &&
      (!judge_.standing().is_feasible || best[0] < state_.values[0] - judge_.noise(0));
  project(vectors_, constrained_.holds_best ? int{ConstrainedVector::best} : Vector::accepted);
}

Verdict ConstrainedSearch::begin(Start start) {
  // The run has ended at a point that was further on, but not feasible. It goes on from there.
  if (std::exchange(constrained_.holds_best, false) && start == Start::moved &&
      !constrained_.best_values.empty() &&
      std::abs(evaluation_.values[0] - constrained_.best_values[0]) <= judge_.noise(0))
    return ask_for_accepted();
  if (start == Start::first) {
    guess_unit();
    size_zeros();
  }
  if (start == Start::first || start == Start::changed) {
    constrained_.reference = 0;
    constrained_.shown_at_start.resize(functions());
    for (int k = 1; k < functions(); ++k)
      constrained_.shown_at_start[k] = evaluation_.functions[k].magnitude + evaluated_violation(k);
    constrained_.returns = 0;
    constrained_.has_started_beside = false;
  }
  if (start != Start::same && start != Start::probed) forget_records(true);
  return begin_at(start);
}

void ConstrainedSearch::finish_accepting(bool is_iteration, bool was_cut_short) {
  for (int k = 0; k < functions(); ++k) state_.variations[k] = vectors_.sum(k);
  record_accepted(is_iteration);
  const std::vector<double>& first = constrained_.shown_at_start;
  state_.shown.resize(first.size());
  for (int k = 1; k < length(first); ++k)
    state_.shown[k] =
        first[k] > 0 ? first[k] + evaluation_.functions[k].magnitude : Range::unbounded;
  arrival_.relative_step = is_iteration ? evaluation_.relative_step : 0;
  arrival_.was_cut_short = was_cut_short;
  if (state_.values[0] <= judge_.first_objective() || constrained_.reference == 0)
    constrained_.reference = std::max(constrained_.reference, state_.variations[0]);
  constrained_.is_blind = constrained_.is_blind && !is_iteration;
  if (feasibility().is_feasible()) keep_if_best(Vector::accepted, Vector::gradient, state_.values);
}

void ConstrainedSearch::forget_records(bool has_changed) {
  judge_.forget_records();
  constrained_.settled_iterations = constrained_.polishing_iterations = 0;
  if (has_changed) constrained_.best_values.clear();
}

/// What the constraints with multipliers could still give, by going up to their limits.
double ConstrainedSearch::slack_gap() const {
  double gap = 0;
  for (int k = 1; k < functions(); ++k) {
    const double multiplier = state_.multipliers[k];
    const double limit = multiplier > 0 ? constraints_[k - 1].upper : constraints_[k - 1].lower;
    if (multiplier == 0) continue;
    gap +=
        std::abs(multiplier) * std::max(0.0, std::abs(state_.values[k] - limit) - judge_.noise(k));
  }
  return gap;
}

void ConstrainedSearch::record(const Outlook& outlook) {
  const Feasibility is = feasibility();
  const double gap = outlook.gap + slack_gap();
  constrained_.optimality =
      gap == 0 ? 0 : gap / std::max({outlook.terms, constrained_.reference, gap});
  constrained_.relative_step =
      constrained_.is_blind && outlook.relative_step > 0 ? Range::unbounded : outlook.relative_step;
  constrained_.settled_iterations += 1;
  constrained_.is_violation_settled =
      violation_is_stationary(outlook) || threshold::clearly * outlook.gap <= weighted_violation();

  Standing at = std::exchange(arrival_, {});
  at.objective = state_.values[0];
  at.gradient_norm = outlook.gradient_norm;
  at.projected_gradient = outlook.projected_gradient;
  at.is_feasible = is.is_feasible();
  // A product of the violations does not depend on the constraints' units.
  for (int k = 1; k < functions(); ++k)
    at.log_violation += std::log(is.violation(k) + is.allowed_violation(k) + DBL_MIN);
  judge_.arrive(at);
}

double ConstrainedSearch::optimality_tolerance() const {
  const auto& own = options<ConstrainedOptions>();
  if (!is_automatic(own.optimality_tolerance)) return own.optimality_tolerance;
  if (own.wants_the_limit()) return 0;
  const double slowness =
      std::pow(static_cast<double>(constrained_.settled_iterations) / quick_iterations, 4);
  return std::max(std::clamp(slowness, 1.0, most_widening) * accuracy_.optimality_tolerance,
                  most_widening * vectors_.precision());
}

std::optional<Verdict> ConstrainedSearch::judge(const Outlook& outlook, double predicted_decrease) {
  record(outlook);
  const auto& own = options<ConstrainedOptions>();
  const double step = constrained_.relative_step;
  const double slack = slack_gap();
  const double tolerance = optimality_tolerance();
  // The gradient of the Lagrangian says nothing unless its constraints are at their limits.
  const bool is_complementary = slack <= threshold::default_tolerance(vectors_.precision()) *
                                             std::max(outlook.terms, state_.variations[0]);
  // Entries with large gradients can hide others from the sums, but not from the step.
  const bool is_balanced =
      outlook.gap + slack < tolerance * outlook.terms &&
      step * threshold::least_size <= std::min(tolerance, threshold::least_size);
  const bool has_no_objective = constrained_.reference == 0 && functions() > 1;
  if (!judge_.standing().is_feasible) return std::nullopt;

  Ending ending = has_no_objective   ? Ending::gradient_tolerance
                  : is_complementary ? judge_.tolerance_met()
                                     : Ending::none;
  if (ending == Ending::none && is_balanced) ending = Ending::optimality_tolerance;
  if (ending == Ending::none)
    ending = judge_.claim({step, predicted_decrease, accuracy_.has_learned_model});
  if (ending == Ending::none) return std::nullopt;
  const bool can_polish = !feasibility().is_feasible(accuracy_.feasibility_share) &&
                          is_automatic(own.constraint_tolerance) && step > 0;
  if (can_polish && constrained_.polishing_iterations++ < most_polishing_iterations)
    return std::nullopt;
  if (has_passed_best()) return return_to_best();
  if (has_no_objective) {  // the multipliers belong to the step alone
    std::fill(state_.multipliers.begin() + 1, state_.multipliers.end(), 0.0);
    constrained_.optimality = 0;
    return Verdict{ending};
  }
  if (ending != Ending::optimality_tolerance) return claim(ending);
  if (!is_automatic(own.optimality_tolerance)) return Verdict{ending};
  // The balance vouches for the entries that the constraints mostly hold.
  return claim(ending, tolerance * tolerance * outlook.terms, 0.5);
}

Verdict ConstrainedSearch::conclude(Cause suspected) {
  if (feasibility().is_feasible()) {
    const bool is_complementary =
        slack_gap() <= judge_.least_jump() + judge_.probe_step() * state_.variations[0];
    if (has_passed_best()) return return_to_best();
    if (is_complementary) return give_up(suspected);
  }
  return state_.diagnosis.has_jumped()            ? Verdict{Ending::objective_changed}
         : suspected == Cause::failed_evaluations ? Verdict::stop(suspected)
                                                  : end_unless_noisy(Verdict::stop(suspected));
}

/// A violation may be the simulation's noise, and a problem with a feasible point is not
/// infeasible.
Verdict ConstrainedSearch::give_up_on_constraints() {
  if (feasibility().is_feasible(threshold::probe_length)) return conclude(Cause::rounding);
  if (!constrained_.best_values.empty()) return return_to_best();
  // A violated constraint that is flat here may just as well be at its worst.
  bool is_flat = false;
  for (int k = 1; k < functions(); ++k)
    is_flat =
        is_flat || state_.variations[k] < threshold::least_travel * feasibility().violation(k);
  if (is_flat && !std::exchange(constrained_.has_started_beside, true)) return start_beside();
  if (is_flat && options().takes_differences()) return Verdict::stop(Cause::no_effect);
  return end_unless_noisy(constrained_.is_violation_settled ? Verdict{Ending::infeasible}
                                                            : Verdict::stop(Cause::rounding));
}

/// Steps that may rise can end in a valley above a point that they have left behind. That point may
/// owe a little to the violations that the tolerance allows.
bool ConstrainedSearch::has_passed_best() const {
  double margin = judge_.least_jump() + threshold::least_size * judge_.gain_so_far();
  for (int k = 1; k < functions(); ++k)
    margin +=
        std::abs(state_.multipliers[k]) * feasibility().allowed_violation(k, threshold::clearly);
  return !constrained_.best_values.empty() &&
         constrained_.best_values[0] < state_.values[0] - margin;
}

Verdict ConstrainedSearch::return_to_best() {
  if (++constrained_.returns > threshold::most_refutations) return Verdict::stop(Cause::rounding);
  project(vectors_, ConstrainedVector::best);
  vectors_.publish();
  state_.break_off();
  return {};
}

bool ConstrainedSearch::has_run_off(bool is_capped) {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const bool is_straight = is_capped && objective.slope_after <= objective.slope_before;
  // Violations as large as the constraints themselves may be paying for the gain.
  return has_diverged(is_straight) && state_.values[0] < judge_.standing().objective &&
         feasibility().is_feasible(1 / threshold::default_tolerance(vectors_.precision()));
}

double ConstrainedSearch::weighted_violation() const {
  double weighted = 0;
  for (int k = 1; k < functions(); ++k)
    weighted += std::abs(state_.multipliers[k]) * feasibility().violation(k);
  return weighted;
}

bool ConstrainedSearch::violation_is_stationary(const Outlook& outlook) const {
  return outlook.gap <= threshold::balanced_share * std::max(outlook.terms, weighted_violation());
}

void ConstrainedSearch::complete_report(StepReport& report) {
  const double sign = conditions().maximizes ? -1 : 1;
  const Feasibility is = feasibility();
  const bool is_known = state_.has_best;
  const bool is_best = constrained_.holds_best && !report.running();
  const std::vector<double>& values = is_best ? constrained_.best_values : state_.values;
  if (is_known) {
    report.optimality = is_best ? StepReport::unknown : constrained_.optimality;
    report.violation = 0;
  }
  if (is_best) {
    report.objective = report.best_objective = sign * values[0];
    report.projected_gradient = StepReport::unknown;
  }

  auto* list = std::find_if(reports_.begin(), reports_.end() - 1,
                            [](const auto& shared) { return shared.use_count() == 1; });
  if (list->use_count() > 1) *list = std::make_shared<ConstraintReports::List>(**list);
  for (int k = 1; k < functions(); ++k) {
    ConstraintReport& one = (**list)[k - 1];
    one.value = is_known ? values[k] : StepReport::unknown;
    one.multiplier = is_known ? sign * state_.multipliers[k] + 0.0 : StepReport::unknown;
    one.violation = is_known ? constraints_[k - 1].violation(values[k]) : StepReport::unknown;
    one.is_met = is_known && (is_best || one.violation <= is.allowed_violation(k));
    if (is_known) report.violation = std::max(report.violation, one.violation);
  }
  report.constraints = ConstraintReports(*list);
}

}  // namespace talweg::detail
