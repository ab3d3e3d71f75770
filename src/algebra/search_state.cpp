#include "algebra/search_state.hpp"

#include "core/text.hpp"

namespace talweg::detail {

void SearchState::declare(StateRecord& record) {
  record.add("request", request, static_cast<int>(Request::preconditioner));
  record.add("stage", stage, static_cast<int>(Stage::returning));
  record.add("purpose", purpose, static_cast<int>(Purpose::retry_downhill));
  record.add("stall", stall, static_cast<int>(Stall::elsewhere));
  record.add("objective_before", objective_before);
  record.add("was_blocked", was_blocked);
  record.add("was_near", was_near);
  record.add("confirming_reach", confirming_reach);
  record.add("is_last_evaluated", is_last_evaluated);
  record.add("product_count", products);
  record.add("line_cause", line.cause);
  record.add("has_jumped", line.has_jumped);
  record.add("evaluations", evaluations);
  record.add("iterations", iterations);
  record.add("has_best", has_best);
  record.add("is_searching", is_searching);
  record.add("best_objective", best);
  record.add("projected_gradient", projected_gradient);
  record.add("gradient_norm", gradient_norm);
  record.add("total_weight", total_weight);
  record.add("last_length", last_length);
  record.add("first_objective", first);
  record.add("first_gradient", first_gradient);
  record.add("first_change", first_change);
  record.add("steepening", steepening);
  record.add("lowest_objective", lowest);
  record.add("least_gradient", least_gradient);
  record.add("stalls", stalls);
  record.add("stalled_reach", stalled_reach);
  record.add("calm_iterations", calm_iterations);
  record.add("straight_iterations", straight_iterations);
  record.add("failed_searches", failed_searches);
  record.add("near_searches", near_searches);
  record.add("early_objective", early_objective);
  record.add("halfway_objective", halfway_objective);
  record.add("shortest_reach", shortest_reach);
  record.add("halfway_gain", halfway_gain);
  record.add("watch_until", watch_until);
  record.add("has_flattened", has_flattened);
  record.add("inconsistent_trials", inconsistent_trials, 255);
  record.add("noise", noise);
  record.add("ending", ending);
  record.add("is_relative", is_relative);
  record.add("step", line.step);
  record.add("trials", line.trials);
  record.add("refinements", line.refinements);
  record.add("contradictions", line.contradictions);
  record.add("is_bracketed", line.is_bracketed);
  record.add("origin_slope", line.origin_slope);
  record.add("longest_step", line.longest);
  record.add("length", line.length);
  record.add("reach", line.reach);
  record.add("kept_objective", kept_objective);
  record.add("kept_predicted", line.kept_predicted);
  for (std::size_t i = 0; i < visited.hashes.size(); ++i)
    record.add(concat("visited", i), visited.hashes[i]);
  for (const auto& [name, point] : {std::pair{"low", &line.low}, std::pair{"high", &line.high},
                                    std::pair{"kept", &line.kept}}) {
    record.add(concat(name, "_step"), point->step);
    record.add(concat(name, "_value"), point->value);
    record.add(concat(name, "_slope"), point->slope);
    record.add(concat(name, "_mismatch"), point->mismatch);
  }
}

}  // namespace talweg::detail
