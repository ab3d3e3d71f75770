#include "solvers/search/descent_search.hpp"

#include <cmath>

#include "core/errors.hpp"

namespace talweg::detail {

void DescentOptions::check() const {
  if (sufficient_decrease < curvature_condition) return;
  fail(ErrorCode::invalid_option, "option \"sufficient_decrease\" is ", sufficient_decrease,
       "; it must be below \"curvature_condition\", which is ", curvature_condition);
}

void DescentState::declare(StateRecord& record, SearchState& search) {
  search.allocate(1);
  search.multipliers[0] = 1;
  record.add("best_objective", search.values[0]);
  record.add("stage", stage, static_cast<int>(Stage::returning));
  record.add("aim", purpose, static_cast<int>(Purpose::retry));
  record.add("is_relative", is_relative, 1);
  record.add("is_last_evaluated", is_last_evaluated, 1);
  record.add("total_weight", total_weight);
  record.add("last_length", last_length);
  record.add("failed_searches", failed_searches);
  record.add("kept_objective", kept_objective);
  record.add("watch_until", watch_until);
  for (std::size_t i = 0; i < visited.hashes.size(); ++i)
    record.add(concat("visited", i), visited.hashes[i]);
  line.declare(record);
}

DescentSearch::DescentSearch(const Setup& setup, DescentState& state, int history)
    : Search(setup, {MeasuredStep::first_of_history + 2 * history, 2 * history},
             threshold::least_size),
      descent_(state) {}

void DescentSearch::finish(double factor, int count, bool confines) {
  using M = MeasuredDirection;
  finish_direction(vectors_, factor, count, confines);
  magnitude_ = vectors_.sum(M::magnitude);
  direction_ = {vectors_.sum(M::slope), 0, vectors_.largest(M::relative_step), 0, Range::unbounded,
                Range::unbounded};
  for (std::size_t i = 0; i < vectors_.parameters().size(); ++i) {
    const ParameterFacts& facts = vectors_.facts(i);
    const double move = vectors_.largest(M::move, i);
    if (move == 0) continue;
    const bool is_unknown = facts.is_guessed && state_.sizes.peaks[i] == 0;
    const double length =
        sizes_.has_array(i) ? vectors_.largest(M::move_over_scale, i) : move / facts.step_unit;
    direction_.length = std::max(direction_.length, length);
    direction_.reach = std::max(direction_.reach, is_unknown ? 1 : move / facts.current);
    direction_.least_step =
        std::min(direction_.least_step, vectors_.precision() * state_.sizes.largest[i] / move);
    direction_.longest_step = std::min(direction_.longest_step, facts.max_step / move);
  }
}

double DescentSearch::steepest_descent_step() const {
  if (descent_.last_length > 0) {
    return std::max(descent_.last_length / direction_.length,
                    threshold::probe_length * direction_.least_step);
  }
  const double share = options().first_step;
  const double step = share / direction_.length;
  const double objective = state_.values[0];
  const double fall = -direction_.slope;
  // Zeros say nothing of their unit, but a misfit cannot fall below 0.
  if (sizes_.has_guess())
    return objective > 0 ? std::clamp(objective / fall, step / threshold::diverged, step) : step;
  if (sizes_.is_scaled() || magnitude_ == 0) return step;
  // One array may mix units. Then the entries that the gradient weighs most set the size, unless
  // the objective hardly feels them, and they are only what rounding has left of zeros.
  const bool is_felt = magnitude_ * threshold::far > std::abs(objective);
  return std::clamp(share * magnitude_ / fall, is_felt ? 0 : 1e-9 * step, step);
}

}  // namespace talweg::detail
