// What a fit does with each evaluation, and what it asks for next.

#include <cfloat>
#include <cmath>

#include "comm/agreement.hpp"
#include "methods/gauss_newton/columns.hpp"
#include "methods/gauss_newton/covariance.hpp"
#include "methods/gauss_newton/evidence.hpp"
#include "methods/gauss_newton/foresight.hpp"
#include "methods/gauss_newton/prior.hpp"
#include "methods/gauss_newton/solver.hpp"

namespace talweg::detail {
namespace {

class FitStepper final : public Stepper {
  using Phase = FitState::Phase;
  using Quality = FitState::Quality;

 public:
  FitStepper(GaussNewtonSolver& solver, const BoundRows& rows)
      : solver_(solver),
        state_(solver.fit),
        judge_(state_.judge),
        space_(*solver.space),
        prior_(space_, rows),
        rows_(prior_.rows()),
        unknowns_(space_, rows),
        system_(space_, solver.model),
        fit_{state_, solver.model, unknowns_, system_},
        steps_(fit_),
        evidence_(fit_, steps_),
        columns_(fit_, space_, rows_, solver.next) {
    judge_.noise.reserve(1);
    state_.check.reserve(1);
  }

  Request take_evaluation(const StepContext& context) override {
    const Recipe& recipe = *context.recipe;
    fit_.options = &recipe.options<GaussNewtonOptions>();
    unknowns_.read_options();
    unknowns_.read(point_);
    prior_.move_to(point_);
    const bool is_new = state_.ending != Ending::none || point_ != state_.asked ||
                        (state_.has_accepted && !unknowns_.holds(state_.accepted)) ||
                        !unknowns_.holds(point_);
    try {
      read_rows(recipe, is_new ? Phase::start : state_.phase);
    } catch (const Error& error) {
      refuse_step(error.code(), context.step, reason(error));
    }

    const std::int64_t iterations = state_.iterations;
    const bool had_accepted = state_.has_accepted && !is_new;
    if (is_new) state_.start_again();
    judge_.prepare(options(),
                   std::max(fit_.precision(), totals_.with_floats > 0 ? double{FLT_EPSILON} : 0),
                   solver_.has_logarithms);
    ++state_.evaluations;
    if (state_.phase == Phase::start || state_.phase == Phase::trial) ++state_.trials;
    advance();
    if (state_.ending == Ending::none && has_spent_budget()) end({Ending::max_evaluations});
    if (state_.asked != point_) unknowns_.write(state_.asked);
    unknowns_.count_update();
    fill_report(context.report);
    context.report.accepted =
        state_.iterations > iterations || (state_.has_accepted && !had_accepted);
    return solver_.request();
  }

  void restore_best() override {
    if (std::isinf(best_objective()) || state_.ending != Ending::none) return;
    ask_for_jacobian(best_point());
    unknowns_.write(state_.asked);
  }

  Uncertainty uncertainty(const Recipe& recipe) override {
    if (!state_.has_accepted)
      fail(ErrorCode::invalid_argument, "standard errors need a Jacobian; take a step first");
    if (state_.quality == Quality::updated)
      fail(ErrorCode::invalid_argument, "standard errors need a Jacobian, and the run has stopped ",
           "between two; let it go on, or set sketch=false");
    fit_.options = &recipe.options<GaussNewtonOptions>();
    unknowns_.read_options();
    return find_uncertainty(fit_, rows_);
  }

  std::vector<double> accepted_rows() override {
    HostVector rows;
    const Linearization& model = solver_.model;
    const bool are_own = model.form == Form::parameters || space_.comm.size() == 1;
    if (state_.has_accepted && model.keeps_rows && are_own && state_.quality != Quality::updated)
      space_.download(rows, model.rows.get());
    return rows;
  }

  void foresee(const Recipe& recipe, const std::function<bool()>& visit) override {
    fit_.options = &recipe.options<GaussNewtonOptions>();
    unknowns_.read_options();
    foresee_fit(fit_, columns_, visit);
  }

 private:
  const GaussNewtonOptions& options() const { return *fit_.options; }
  double objective() const { return state_.objective(); }

  bool has_spent_budget() const {
    const auto has_reached = [](std::int64_t count, std::int64_t most) {
      return most > 0 && count >= most;
    };
    return has_reached(state_.evaluations, options().max_evaluations) ||
           (state_.phase == Phase::trial && has_reached(state_.trials, options().max_trials));
  }

  /// Both count a candidate whose Jacobian has not yet arrived.
  double best_objective() const {
    return std::min(state_.has_accepted ? objective() : Range::unbounded,
                    state_.candidate_objective);
  }
  const HostVector& best_point() const {
    return state_.has_accepted && objective() <= state_.candidate_objective ? state_.accepted
                                                                            : state_.candidate;
  }

  /// Does everything that can refuse the step, and changes nothing but the next model.
  void read_rows(const Recipe& recipe, Phase phase) {
    const bool is_offered = solver_.wants_derivatives(recipe);
    if (solver_.chunks) totals_ = *solver_.chunks;
    collectively(space_.comm, [&] {
      if (solver_.chunks) return;
      totals_ = add_up(space_, rows_, options().row_loss(), is_offered);
      totals_.not_in_chunks = rows_.count() > 0 ? 1 : 0;
    });
    const Linearization& kept = phase == Phase::differences ? solver_.next : solver_.model;
    const bool has_own_rows = kept.form != Form::rows || phase == Phase::differences;
    totals_.with_other_count = has_own_rows && kept.rows.get().rows != rows_.packed_count() ? 1 : 0;
    totals_.sum_over_ranks(space_.comm);
    prior_.add_to(totals_, point_);
    is_finite_ = std::isfinite(totals_.objective);
    has_next_model_ = false;
    if (phase == Phase::start && !unknowns_.holds(point_)) return;

    const bool may_be_accepted =
        phase == Phase::trial
            ? totals_.objective < std::min(objective() + fit_.noise(), state_.candidate_objective)
            : phase != Phase::checking;
    if (is_finite_ && is_offered && may_be_accepted) {
      build_model();
      has_next_model_ = is_finite_ = solver_.next.first_bad_column() < 0;
    } else if (options().takes_differences() && phase != Phase::differences) {
      collectively(space_.comm, [&] { solver_.begin_next(options(), counts(), false); });
    }
    const NonFinite policy = recipe.optimizer.nonfinite;
    const bool can_back_off = phase != Phase::start && state_.has_accepted;
    if (!is_finite_ &&
        (policy == NonFinite::error ||
         (policy == NonFinite::back_off && !can_back_off && phase != Phase::differences)))
      refuse_nonfinite_rows(space_, rows_, totals_, is_offered, solver_.next);
  }

  RowCounts counts() const {
    return {rows_.packed_count(), static_cast<std::int64_t>(totals_.rows), fit_.size()};
  }

  void build_model() {
    Linearization& next = solver_.next;
    with_hint_on_memory(next, counts(), false, [&] {
      collectively(space_.comm, [&] {
        if (solver_.chunks) return;
        solver_.begin_next(options(), counts(), totals_.in_chunks > 0);
        next.add(space_, rows_, options().row_loss());
      });
      next.note(totals_);
      next.finish(space_);
    });
  }

  void advance() {
    switch (state_.phase) {
      case Phase::start: return take_start();
      case Phase::trial: return take_trial();
      case Phase::jacobian: return take_jacobian();
      case Phase::checking: return take_probe();
      case Phase::differences: break;
    }
    // A load on another number of ranks has dropped the columns so far, or the rows have changed.
    if (!solver_.next.keeps_rows || totals_.with_other_count > 0)
      return ask_for_jacobian(state_.candidate);
    go_on_with(columns_.take(totals_.objective));
  }

  void take_start() {
    state_.asked = state_.candidate = point_;
    const auto is_finite = [](double entry) { return std::isfinite(entry); };
    if (!std::all_of(point_.begin(), point_.end(), is_finite)) return end({Ending::failed_start});
    for (std::int64_t i = 0; i < fit_.size(); ++i)
      state_.asked[i] = unknowns_[i].nearest(point_[i]);
    const bool lacks_jacobian = is_finite_ && !has_next_model_ && !options().takes_differences();
    if (state_.asked == point_ && !lacks_jacobian) take_jacobian();
  }

  void take_jacobian() {
    if (!is_finite_) return give_up_candidate();
    if (options().fresh_rows) return accept_on_fresh_rows();
    state_.candidate_objective = totals_.objective;
    if (!options().takes_differences()) return accept_candidate(Quality::full);
    solver_.next.note(totals_);
    state_.phase = Phase::differences;
    go_on_with(columns_.begin());
  }

  void go_on_with(Differences::Outcome progress) {
    if (progress == Differences::Outcome::asking) return;
    if (progress == Differences::Outcome::unsuited) {
      state_.may_sketch = false;
      return go_on_with(columns_.begin_again());
    }
    if (progress == Differences::Outcome::failed) return give_up_candidate();
    solver_.next.finish(space_);
    if (solver_.next.first_bad_column() >= 0) return give_up_candidate();
    const bool is_one_sided =
        options().takes_central_differences() && state_.gains_fast(state_.candidate_objective);
    state_.has_left_sketch = false;
    state_.misses = 0;
    accept_candidate(fit_.is_sketching() ? Quality::sketched
                     : is_one_sided      ? Quality::one_sided
                                         : Quality::full);
  }

  /// The simulation has failed on the candidate's Jacobian.
  void give_up_candidate() {
    state_.candidate_objective = Range::unbounded;
    if (!state_.has_accepted) {
      state_.asked = state_.candidate;
      return end({Ending::failed_start});
    }
    if (state_.candidate != state_.accepted) return reject(Range::unbounded);
    end(Verdict::stop(Cause::failed_evaluations));
  }

  /// Other rows make another objective, so the fit then starts again from the accepted point.
  bool has_other_rows() {
    if (counts().total == solver_.model.total_rows) return false;
    const HostVector from = state_.accepted;
    state_.start_again();
    state_.asked = from;
    return true;
  }

  void take_trial() {
    const double value = is_finite_ ? totals_.objective : Range::unbounded;
    if (has_other_rows()) return;
    const bool is_best = value < state_.candidate_objective;
    if (is_best) {
      state_.candidate = point_;
      state_.candidate_objective = value;
    }
    if (fit_.is_sketching()) return take_trial_of_sketch(value);
    const double noise = fit_.noise();
    const double most = is_automatic(options().max_corrections) ? 3 : options().max_corrections;
    const bool can_correct = solver_.model.keeps_rows && totals_.with_other_count == 0 &&
                             totals_.in_chunks == 0 &&
                             static_cast<double>(state_.corrections) < most;
    const bool falls_short = objective() - value < 0.9 * state_.predicted - 10 * noise;
    if (is_best && can_correct && falls_short && steps_.correct({rows_, options().row_loss()}))
      return;

    // Where the objective is too coarse to judge a step, the model is believed until it has failed.
    const double rise = state_.candidate_objective - objective();
    const bool passes = state_.predicted > noise ? rise < -std::min(noise, state_.predicted / 10)
                                                 : rise <= noise && state_.rejections == 0;
    if (!passes) return reject(state_.candidate_objective);
    const bool is_at_hand = is_best && (has_next_model_ || options().takes_differences());
    is_at_hand ? take_jacobian() : ask_for_jacobian(state_.candidate);
  }

  /// A rejected trial teaches the model too, unless it has gone far astray. Where the updates
  /// mislead, it makes a new sketch, and where a new sketch does, a full Jacobian.
  void take_trial_of_sketch(double value) {
    const double gain = objective() - value;
    const bool moves = gain > fit_.noise();
    state_.misses = moves && gain > sketch::least_ratio * state_.predicted ? 0 : state_.misses + 1;
    const bool is_outworn = state_.misses >= sketch::misses_of_update && state_.has_left_sketch;
    const bool is_updated = !is_outworn && value < sketch::most_rise * objective() &&
                            fit_.updates_sketches() && has_accepted_rows() && update_model(moves);
    if (moves) {
      state_.has_left_sketch = true;
      return is_updated ? accept_candidate(Quality::updated) : take_jacobian();
    }
    ++state_.rejections;
    if (is_outworn || !solver_.model.can_solve()) return difference_at_accepted();
    if (is_updated) {
      std::swap(solver_.model, solver_.next);
      system_.forget();
      state_.quality = Quality::updated;
    }
    steps_.shorten();
    if (state_.misses >= sketch::misses_of_new || state_.predicted <= fit_.noise()) look_closely();
  }

  bool has_accepted_rows() const {
    const Linearization& model = solver_.model;
    return model.keeps_rows && model.form == Form::parameters && totals_.with_other_count == 0;
  }

  /// Returns whether the next model is finite.
  bool update_model(bool moves) {
    solver_.next.note(totals_);
    columns_.update(point_, moves);
    solver_.next.finish(space_);
    return solver_.next.first_bad_column() < 0;
  }

  void look_closely() {
    if (std::exchange(state_.may_sketch, false)) judge_.forget_records();
    difference_at_accepted();
  }

  /// The last model's rejections say nothing of the next one's damping.
  void difference_at_accepted() {
    if (std::exchange(state_.rejections, 0) > 0) state_.damping = state_.accepted_damping;
    ask_for_jacobian(state_.accepted);
    if (!has_accepted_rows() || !options().takes_differences()) return;
    collectively(space_.comm, [&] { solver_.begin_next(options(), counts(), false); });
    solver_.next.note(totals_);
    state_.phase = Phase::differences;
    go_on_with(columns_.begin_at_accepted());
  }

  void ask_for_jacobian(const HostVector& point) {
    state_.asked = state_.candidate = point;
    if (state_.candidate == state_.accepted) state_.candidate_objective = objective();
    state_.phase = Phase::jacobian;
    state_.check.close();
  }

  /// `judged` is the candidate's objective on the rows that have judged its step.
  void make_candidate_the_model(double judged, Quality quality = Quality::full) {
    const bool has_moved = state_.has_accepted && state_.candidate != state_.accepted;
    double relative_step = 0;
    if (has_moved) {
      const double gain = objective() - judged;
      steps_.adapt(state_.predicted > fit_.noise() ? std::max(gain / state_.predicted, 0.0) : 1);
      relative_step = evidence_.sample(state_.candidate, 0).relative_step;
      note_switched_off();
      ++state_.iterations;
      state_.rejections = 0;
    } else {
      state_.last_remaining_gain = Range::unbounded;
    }
    std::swap(solver_.model, solver_.next);
    system_.forget();
    state_.quality = quality;
    if (quality != Quality::updated) ++state_.jacobians;
    state_.accepted = state_.candidate;
    unknowns_.write(state_.accepted, &RowParameter::state);
    evidence_.arrive(state_.candidate_objective, relative_step, !state_.has_accepted);
    state_.has_accepted = true;
    steps_.update_metric(has_moved ? &solver_.next.gradient : nullptr);
  }

  Ending tolerance_met() const {
    return judge_.tolerance_met(2 * (objective() - prior_.objective(state_.accepted)));
  }

  void accept_candidate(Quality quality) {
    const Cause suspected = state_.diagnosis.cause();
    make_candidate_the_model(state_.candidate_objective, quality);
    if (const Ending met = tolerance_met(); met != Ending::none) return claim(met);
    if (judge_.has_stalled()) return give_up(suspected);
    plan_from_accepted();
  }

  /// One draw of rows says nothing of the minimum over all draws, so there is no claim. Where these
  /// rows offer no step, the damping starts anew on the next ones.
  void accept_on_fresh_rows() {
    make_candidate_the_model(std::exchange(state_.candidate_objective, totals_.objective));
    if (const Ending met = tolerance_met(); judge_.is_callers_definition(met)) return end({met});
    state_.phase = Phase::trial;
    state_.rejections = 0;
    steps_.plan();
    if (state_.length == 0) ask_for_fresh_rows();
  }

  void ask_for_fresh_rows() {
    state_.damping = 0;
    ask_for_jacobian(state_.accepted);
  }

  /// A term whose amplitude has gone to a bound of 0 leaves its other entries without effect.
  void note_switched_off() {
    bool has_met_zero = false;
    for (std::int64_t i = 0; i < fit_.size(); ++i) {
      const bool is_bound = unknowns_[i].lower == 0 || unknowns_[i].upper == 0;
      has_met_zero =
          has_met_zero || (is_bound && state_.candidate[i] == 0 && state_.accepted[i] != 0);
    }
    state_.switched_off.resize(fit_.size());
    if (state_.quality == Quality::updated && !has_met_zero) return;  // its columns never vanish
    for (std::int64_t i = 0; i < fit_.size(); ++i) {
      if (solver_.model.norms[i] > 0) state_.switched_off[i] = has_met_zero ? 1 : 0;
    }
  }

  void plan_from_accepted() {
    state_.phase = Phase::trial;
    steps_.plan();
    // Updates know nothing of the model further away than the entries' own sizes.
    while (state_.quality == Quality::updated && fit_.relative_step(steps_.step()) > 1)
      steps_.shorten();
    state_.accepted_damping = state_.damping;
    const Evidence damped{fit_.relative_step(steps_.step()), state_.predicted};
    const bool may_be_over = state_.predicted <= fit_.noise() ||
                             judge_.is_idle(damped.relative_step) ||
                             judge_.claim(damped) != Ending::none;
    const bool is_small = state_.predicted <= sketch::least_promise * objective();
    if (state_.quality < Quality::sketched) {
      if (may_be_over) judge_small_step();
    } else if (may_be_over) {
      look_closely();
    } else if (is_small && state_.quality == Quality::updated) {
      difference_at_accepted();
    } else if (is_small) {
      state_.may_sketch = false;  // this step is still worth its one evaluation
    }
  }

  void judge_small_step() {
    const auto left = undamped(has_next_model_);
    if (!left) return;
    if (const Ending ending = judge_.claim(*left); ending != Ending::none) return claim(ending);
    // The model still leads on where rounding is too coarse to confirm its steps.
    const double gain = left->predicted_decrease;
    const bool is_closing_in =
        gain < threshold::record_share * std::exchange(state_.last_remaining_gain, gain) &&
        !(options().takes_differences() && fit_.noise() > judge_.noise.rounding[0]);
    if ((gain <= 2 * fit_.noise() && !is_closing_in) || judge_.is_idle(left->relative_step))
      return claim(Ending::rounding);
    // The damping may be hiding a direction of little curvature, unless it has just proved
    // necessary.
    if (gain > 2 * std::max(state_.predicted, fit_.noise()) &&
        (state_.was_easy || state_.predicted <= fit_.noise())) {
      state_.damping = std::min(state_.damping, left->damping);
      steps_.plan();
      if (state_.predicted <= fit_.noise()) return give_up(Cause::rounding);
    }
    if (state_.length == 0) give_up(Cause::rounding);
  }

  void reject(double value) {
    ++state_.rejections;
    state_.phase = Phase::trial;
    if (state_.quality >= Quality::sketched) return look_closely();
    if (!solver_.model.can_solve()) return ask_for_jacobian(state_.accepted);
    const Sample trial =
        evidence_.sample(std::isfinite(value) ? state_.candidate : state_.asked, value);
    state_.diagnosis.note(trial, fit_.noise(), judge_.least_jump());
    const bool is_hidden = state_.predicted <= fit_.noise();
    steps_.shorten();
    if (is_hidden || state_.length == 0 || judge_.is_idle(trial.relative_step) ||
        state_.diagnosis.is_conclusive())
      give_up(state_.diagnosis.cause());
  }

  /// Residuals of 0 need no check. An ending by the misfit alone needs a Jacobian only for its
  /// standard errors, so a new sketch will do.
  void claim(Ending ending) {
    const bool is_by_misfit = ending == Ending::target_misfit || ending == Ending::objective_share;
    if (state_.quality >= Quality::sketched && !is_by_misfit) return look_closely();
    if (state_.quality == Quality::updated) return difference_at_accepted();
    if (objective() == 0 || judge_.is_callers_definition(ending)) return end({ending});
    if (state_.quality != Quality::full) return look_closely();
    if (!judge_.has_vanished(judge_.first_objective()) && evidence_.has_run_off())
      return end(Verdict::stop(Cause::no_effect));
    follow(state_.check.begin(evidence_.subject(), ending, Cause::none));
  }

  void give_up(Cause suspected) {
    if (options().fresh_rows) {
      const Verdict evident = judge_.evident_stop(state_.diagnosis, suspected, false);
      return evident ? end(evident) : ask_for_fresh_rows();
    }
    if (state_.quality != Quality::full) return look_closely();
    if (const Verdict evident =
            judge_.evident_stop(state_.diagnosis, suspected, options().takes_differences()))
      return end(evident);
    if (!undamped(false)) return;
    if (evidence_.has_run_off()) return end(Verdict::stop(Cause::no_effect));
    follow(state_.check.begin(evidence_.subject(), Ending::rounding, suspected));
  }

  void take_probe() {
    if (has_other_rows()) return;
    if (!solver_.model.can_solve()) return ask_for_jacobian(state_.accepted);
    probed_[0] = totals_.objective;
    follow(state_.check.take(evidence_.subject(), {evidence_.sample(point_, probed_[0]), probed_}));
  }

  void follow(Check::Next next) {
    using Action = Check::Next::Action;
    state_.candidate_objective = Range::unbounded;
    state_.phase = Phase::checking;
    if (next.action == Action::end) return end(next.verdict);
    if (next.action == Action::evaluate || next.action == Action::evaluate_values) return;
    state_.damping = state_.accepted_damping;
    state_.predicted = 0;
    state_.rejections = 0;
    state_.diagnosis = {};
    if (next.action == Action::go_on_from_probe) {
      ask_for_jacobian(point_);
      state_.candidate_objective = totals_.objective;
      if (options().takes_differences()) take_jacobian();
    } else if (options().takes_differences()) {
      state_.differences.forget_widths();
      ask_for_jacobian(state_.accepted);
    } else {
      has_next_model_ = false;
      plan_from_accepted();
    }
  }

  /// Makes the model again by QR if the verdict needs that. If its rows are neither kept nor still
  /// bound, it asks for them, and returns nothing.
  std::optional<FitEvidence::Undamped> undamped(bool rows_are_bound) {
    if (const auto left = evidence_.undamped()) return left;
    Linearization& model = solver_.model;
    if (model.keeps_rows) {
      model.by_qr = true;
      model.finish(space_);
    } else if (rows_are_bound && totals_.in_chunks == 0) {
      build_model();
      std::swap(model, solver_.next);
    } else {
      ask_for_jacobian(state_.accepted);
      return std::nullopt;
    }
    system_.forget();
    return evidence_.undamped();
  }

  void end(Verdict verdict) {
    state_.ending = verdict.ending;
    state_.cause = verdict.cause;
    state_.check.close();
    if (verdict.ending != Ending::max_evaluations) state_.candidate_objective = Range::unbounded;
    if (std::isfinite(best_objective())) state_.asked = best_point();
  }

  void fill_report(StepReport& report) const {
    report.ending = state_.ending;
    report.status = status_of(state_.ending);
    report.cause = report.running() ? Cause::none : state_.cause;
    report.iterations = state_.iterations;
    report.evaluations = state_.evaluations;
    report.jacobians = state_.jacobians;
    report.objective = totals_.objective;
    if (!report.running() && state_.ending != Ending::failed_start) {
      // Without a best point, the only one that it has evaluated was outside the bounds.
      report.objective = std::isfinite(best_objective()) ? best_objective() : StepReport::unknown;
      report.best_objective = report.objective;
    }
    if (!state_.has_accepted) return;
    if (report.running()) report.best_objective = objective();
    report.projected_gradient = judge_.standing().projected_gradient;
    report.gradient_norm = judge_.standing().gradient_norm;
    report.damping = state_.damping;
  }

  GaussNewtonSolver& solver_;
  FitState& state_;
  Judge& judge_;
  RowWorkspace& space_;
  Prior prior_;
  const BoundRows& rows_;
  Unknowns unknowns_;
  DampedSystem system_;
  Fit fit_;
  DampedSteps steps_;
  FitEvidence evidence_;
  JacobianColumns columns_;
  HostVector step_;
  std::vector<double> probed_{0};

  // These describe the evaluation that the present step has brought.
  HostVector point_;
  RowTotals totals_;
  bool is_finite_ = false, has_next_model_ = false;
};

}  // namespace

std::unique_ptr<Stepper> make_fit_stepper(GaussNewtonSolver& solver, const BoundRows& rows) {
  return std::make_unique<FitStepper>(solver, rows);
}

}  // namespace talweg::detail
