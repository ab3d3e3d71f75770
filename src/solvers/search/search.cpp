#include "solvers/search/search.hpp"

#include <cfloat>
#include <cmath>
#include <utility>

#include "core/report_fields.hpp"
#include "solvers/search/points.hpp"

namespace talweg::detail {

void SearchState::break_off() {
  is_searching = by_differences.is_open = false;
  wants_derivatives = true;
  request = Request::evaluation;
  check.close();
}

void SearchState::allocate(std::int64_t functions) {
  for (std::vector<double>* vector : {&values, &multipliers, &variations})
    vector->resize(functions);
  judge.noise.reserve(functions);
  check.reserve(functions);
}

void SearchState::declare(StateRecord& record) {
  record.add("has_best", has_best, 1);
  record.add("is_searching", is_searching, 1);
  record.add("wants_derivatives", wants_derivatives, 1);
  record.add("request", request, static_cast<int>(Request::preconditioner));
  record.add("ending", verdict.ending, static_cast<int>(last_ending));
  record.add("cause", verdict.cause, static_cast<int>(last_cause));
  record.add("evaluations", evaluations);
  record.add("product_count", products);
  record.add("iterations", iterations);
  record.add("objective_is_float", objective_is_float, 1);
  sizes.declare(record);
  judge.declare(record);
  check.declare(record);
  diagnosis.declare(record);
  by_differences.declare(record);
}

Search::Search(const Setup& setup, Vectors::Capacity capacity, double floor_share)
    : constraints_(setup.constraints),
      state_(setup.state),
      judge_(state_.judge),
      vectors_(
          setup.executor, setup.batches, constraints_,
          {std::max(capacity.sums, Evaluation::sums * static_cast<int>(1 + constraints_.size())),
           std::max(capacity.numbers, static_cast<int>(1 + constraints_.size()))},
          setup.has_gradient),
      sizes_(vectors_, state_.sizes, setup.batches.front().has_scales, floor_share),
      executor_(setup.executor),
      batches_(setup.batches),
      has_gradient_(setup.has_gradient),
      intervals_(vectors_.parameters().size(), {StepReport::unknown, 0}) {
  state_.allocate(functions());  // an earlier release has stored fewer arrays
  evaluation_.values.resize(functions());
  evaluation_.functions.resize(functions());
  evaluation_.parameters.resize(intervals_.size());
}

bool Search::is_last_evaluation() const {
  return options().max_evaluations > 0 && state_.evaluations >= options().max_evaluations;
}

void Search::take_answer(const Conditions& conditions, double objective, StepReport& report) {
  conditions_ = &conditions;
  judge_.prepare(conditions.options, vectors_.precision(), conditions.has_logarithms);
  has_accepted_ = is_at_same_point_ = false;
  sizes_.publish(evaluation_.parameters);
  before_answer();
  Verdict verdict = state_.request == Request::evaluation
                        ? take_evaluation(conditions.maximizes ? -objective : objective)
                        : answer_product();
  if (verdict.ending == Ending::no_progress && verdict.cause != Cause::no_effect &&
      !evaluation_.is_boxed && judge_.standing().is_feasible &&
      judge_.has_run_off(sizes_.growth(), verdict.cause))
    verdict = {Ending::unbounded};
  if (!verdict && state_.request == Request::evaluation && !state_.by_differences.is_open &&
      is_last_evaluation())
    verdict = {Ending::max_evaluations};
  state_.verdict = verdict;
  if (verdict) restore_best();
  fill_report(report);
}

void Search::place_best() { move_along(vectors_, 0); }

void Search::restore_best() {
  sizes_.publish(evaluation_.parameters);
  if (state_.has_best) {
    place_best();
    vectors_.publish();
  } else if (differences_ && state_.by_differences.is_open) {
    differences_->break_off();
    vectors_.publish();
  }
  state_.break_off();
}

Verdict Search::take_evaluation(double objective) {
  for (ParameterStep* parameter : vectors_.parameters()) ++parameter->progress.updates;
  evaluation_.values[0] = objective;
  for (int k = 1; k < functions(); ++k)
    evaluation_.values[k] = constraints_[k - 1].is_linear ? 0 : constraints_[k - 1].value;
  if (std::isfinite(objective) && static_cast<float>(objective) != objective)
    state_.objective_is_float = false;
  evaluation_.has_derivatives = state_.wants_derivatives;
  vectors_.read_evaluation(state_.wants_derivatives && !state_.by_differences.is_open,
                           conditions_->gradient_scale);
  const bool needs_differences =
      state_.by_differences.is_open || (options().takes_differences() && state_.wants_derivatives);
  if (needs_differences && !complete_by_differences()) return {};
  state_.evaluations += 1;  // together with its differences
  const bool lacks_derivatives = needs_differences && !evaluation_.has_derivatives;
  inspect();
  evaluation_.is_finite = evaluation_.is_finite && !lacks_derivatives;
  sizes_.publish(evaluation_.parameters);
  return dispatch();
}

GradientsByDifferences& Search::differences() {
  if (!differences_) {
    differences_.emplace(executor_, batches_, vectors_, constraints_, has_gradient_,
                         state_.by_differences);
  }
  return *differences_;
}

GradientsByDifferences::Conditions Search::conditions_for_differences(
    const SearchOptions& given) const {
  const bool is_central = given.derivatives == SearchOptions::Derivatives::central_differences;
  return {judge_.noise, given.noise, is_central, state_.has_best, given.batch > 1};
}

void Search::foresee(const SearchOptions& options, const std::function<bool()>& visit) {
  if (!state_.wants_derivatives && !state_.by_differences.is_open) return;
  vectors_.read_evaluation(false, 1);
  differences().foresee(conditions_for_differences(options), [&] {
    vectors_.publish();
    return visit();
  });
  vectors_.publish();
}

/// Returns false while it is asking for more points.
bool Search::complete_by_differences() {
  const Differences::Outcome progress =
      differences().take(conditions_for_differences(options()), evaluation_.values);
  vectors_.publish();
  evaluation_.has_derivatives = progress == Differences::Outcome::complete;
  return progress != Differences::Outcome::asking;
}

/// New arrays of bounds, and a load, lead to a new Search, so its first answer counts as a change.
Verdict Search::answer_product() {
  state_.products += state_.request == Request::product ? 1 : 0;
  state_.request = Request::evaluation;
  bool has_box_changed = false;
  for (std::size_t i = 0; i < intervals_.size(); ++i) {
    const std::pair now{vectors_.parameters()[i]->lower, vectors_.parameters()[i]->upper};
    has_box_changed = std::exchange(intervals_[i], now) != now || has_box_changed;
  }
  if (!has_box_changed) return take_product();
  evaluation_.has_derivatives = false;
  vectors_.read_evaluation(false, 1);
  evaluation_.inspect(vectors_, constraints_);
  sizes_.publish(evaluation_.parameters);
  return evaluation_.accepted_outside > 0 ? ask_for_accepted() : take_product();
}

Verdict Search::dispatch() {
  const bool has_lost_accepted = state_.has_best && evaluation_.accepted_outside > 0;
  if (has_lost_accepted) {  // the caller has tightened the bounds
    state_.has_best =
        evaluation_.is_finite && evaluation_.has_derivatives && evaluation_.outside == 0;
    state_.break_off();
  }
  if (std::isinf(evaluation_.outside)) {
    if (!state_.is_searching) return {Ending::failed_start};
    evaluation_.is_finite = false;
  } else if (evaluation_.outside > 0 ||
             (!state_.is_searching && !evaluation_.has_derivatives && evaluation_.is_finite)) {
    project(vectors_, Vector::evaluated);
    vectors_.publish();
    return {};
  }
  if (state_.check.is_open()) {
    return follow(
        state_.check.take(subject(), {evaluation_.lagrangian(state_.multipliers, state_.values),
                                      evaluation_.values, is_evaluation_feasible()}));
  }
  return state_.is_searching ? judge_trial() : start(has_lost_accepted);
}

Verdict Search::start(bool has_lost_accepted) {
  if (!evaluation_.is_finite) return {Ending::failed_start};
  if (!state_.has_best) return start_as(Start::first);
  bool has_changed = has_lost_accepted || state_.verdict.ending == Ending::objective_changed;
  for (int k = 0; k < functions() && !evaluation_.has_moved(); ++k) {
    const double change = evaluation_.values[k] - state_.values[k];
    has_changed = has_changed || std::abs(change) > threshold::clearly * judge_.noise(k);
  }
  return start_as(has_changed               ? Start::changed
                  : evaluation_.has_moved() ? Start::moved
                                            : Start::same);
}

Verdict Search::start_as(Start kind) {
  is_at_same_point_ = kind == Start::same;
  if (kind == Start::first) {
    sizes_.begin(evaluation_.parameters);
    std::fill(state_.multipliers.begin(), state_.multipliers.end(), 0.0);
    state_.multipliers[0] = 1;
    inspect();  // now that the sizes are known
  }
  if (kind == Start::changed && !options().takes_differences()) judge_.noise.forget();
  if (kind == Start::probed) sizes_.correct(evaluation_.parameters);
  if (kind == Start::first || kind == Start::changed) {
    const Evaluation::Function& objective = evaluation_.functions[0];
    judge_.begin(evaluation_.values[0],
                 objective.magnitude + objective.guessed_slope * state_.sizes.unit);
  } else if (kind != Start::probed) {
    judge_.forget_records();
  }
  sizes_.accept(evaluation_.parameters);
  return begin(kind);
}

void Search::record_accepted(bool is_iteration, bool is_last_evaluated) {
  const double precision = vectors_.precision();
  const double share = options().noise;
  state_.values = evaluation_.values;
  for (int k = 0; k < functions(); ++k) {
    const bool is_float = k == 0 && state_.objective_is_float && state_.evaluations > 1;
    const double own = threshold::rounding_share(is_float ? FLT_EPSILON : precision);
    const double size = std::abs(state_.values[k]);
    judge_.noise.rounding[k] = own * size + 2 * precision * evaluation_.functions[k].magnitude;
    judge_.noise.guess[k] = 2 * share * (size + (k > 0 ? state_.variations[k] : 0));
  }
  judge_.noise.follow(state_.values[0], std::abs(state_.values[0]));
  state_.has_best = true;
  state_.break_off();
  state_.diagnosis = {};
  state_.iterations += is_iteration ? 1 : 0;
  has_accepted_ = is_iteration && is_last_evaluated;
}

Verdict Search::ask_for_trial(bool with_derivatives) {
  vectors_.publish();
  state_.is_searching = true;
  state_.wants_derivatives = with_derivatives;
  return {};
}

Verdict Search::start_beside() {
  aim(Entries::wide);
  place(threshold::longest_probe);
  vectors_.publish();
  state_.break_off();
  return {};
}

Verdict Search::ask_for_accepted() {
  move_along(vectors_, 0);
  vectors_.publish();
  state_.break_off();
  return {};
}

/// A function that is 0 wherever it has been looked at is most likely a misfit that has been met.
Check::Subject Search::subject() {
  const bool has_shown_effect = judge_.gain_so_far() > 0 || functions() > 1;
  return {judge_,
          *this,
          state_.values,
          state_.multipliers,
          options().takes_differences() ? Check::Slopes::approximate : Check::Slopes::exact,
          has_shown_effect || (state_.values[0] == 0 && !options().takes_differences()),
          true,
          functions() == 1 && threshold::least_travel * sizes_.growth() > 1 && !sizes_.has_guess(),
          state_.variations[0]};
}

Verdict Search::claim(Ending ending, double negligible_gain, double balanced_share) {
  const bool was_checked = is_at_same_point_ && state_.verdict.ending == ending;
  if (was_checked || judge_.is_callers_definition(ending)) return {ending};
  balanced_share_ = balanced_share;
  const Check::Next next = state_.check.begin(subject(), ending, Cause::none, negligible_gain);
  balanced_share_ = threshold::balanced_share;
  return follow(next);
}

Verdict Search::give_up(Cause suspected) {
  if (const Verdict evident =
          judge_.evident_stop(state_.diagnosis, suspected, options().takes_differences()))
    return evident;
  return follow(state_.check.begin(subject(), Ending::rounding, suspected));
}

Verdict Search::end_unless_noisy(Verdict verdict) {
  if (judge_.noise.is_current()) return verdict;
  return follow(state_.check.begin_with_noise(subject(), verdict, judge_.probe_step()));
}

Verdict Search::measure_noise() {
  return follow(state_.check.begin_only_noise(subject(), judge_.probe_step()));
}

Verdict Search::follow(Check::Next next) {
  using Action = Check::Next::Action;
  switch (next.action) {
    case Action::evaluate: return ask_for_trial(true);
    case Action::evaluate_values: return ask_for_trial(false);
    case Action::go_on_from_probe: return start_as(Start::probed);
    case Action::go_on_with_new_noise:
      state_.by_differences.differences.forget_widths();
      return ask_for_accepted();
    default: return next.verdict;
  }
}

ProbeLine::Aim Search::aim(Entries which) {
  const double least_slope = threshold::default_tolerance(vectors_.precision()) *
                             std::min(std::abs(state_.values[0]), judge_.gain_so_far());
  return aim_probe(vectors_, which, state_.multipliers, trusts_multipliers() ? balanced_share_ : 0,
                   least_slope);
}

void Search::place(double distance) { move_along(vectors_, distance); }

bool Search::diagnose(const Sample& trial) {
  state_.diagnosis.note(trial, judge_.noise(0), judge_.least_jump());
  return state_.diagnosis.is_conclusive();
}

bool Search::has_diverged(bool is_straight) {
  return judge_.has_diverged(sizes_.growth(), is_straight) && !evaluation_.is_boxed;
}

void Search::fill_report(StepReport& report) {
  const double sign = conditions_->maximizes ? -1 : 1;
  report.ending = state_.verdict.ending;
  report.cause = state_.verdict.cause;
  report.status = status_of(report.ending);
  report.iterations = state_.iterations;
  report.evaluations = state_.evaluations;
  report.products = state_.products;
  report.accepted = report.accepted || has_accepted_;
  if (state_.has_best) {
    report.best_objective = sign * state_.values[0];
    report.projected_gradient = judge_.standing().projected_gradient;
    if (!report.running()) report.objective = report.best_objective;
  } else if (report.ending == Ending::max_evaluations) {
    report.objective = StepReport::unknown;  // the evaluated point was outside the bounds
  }
  complete_report(report);
}

}  // namespace talweg::detail
