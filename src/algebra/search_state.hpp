#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <talweg/curvature.hpp>

#include "algebra/line_search.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// L-BFGS's state arrays. Slot i of the history follows as s and y.
struct Vector {
  enum : std::int64_t { accepted, gradient, direction, work, first_slot };

  static std::int64_t s(std::int64_t slot) { return first_slot + 2 * slot; }
  static std::int64_t y(std::int64_t slot) { return first_slot + 2 * slot + 1; }
};

/// The hashes of a few points. The oldest makes room for a new one.
struct RecentMarks {
  std::array<double, 24> marks{};

  bool has(double mark) const { return std::find(marks.begin(), marks.end(), mark) != marks.end(); }

  /// It is false if the mark is here already.
  bool add(double mark) {
    if (has(mark)) return false;
    std::rotate(marks.begin(), marks.begin() + 1, marks.end());
    marks.back() = mark;
    return true;
  }
};

/// What L-BFGS keeps for a whole optimizer, beside its arrays. Every rank has the same. To
/// maximize, it keeps the objective's negative.
struct Search {
  /// Calls `visit(name, number)` for what a checkpoint holds.
  template <class Visit>
  void for_numbers(const Visit& visit) {
    visit("evaluations", evaluations);
    visit("iterations", iterations);
    visit("has_best", has_best);
    visit("is_searching", is_searching);
    visit("best_objective", best);
    visit("projected_gradient", projected_gradient);
    visit("gradient_norm", gradient_norm);
    visit("total_weight", total_weight);
    visit("last_length", last_length);
    visit("first_objective", first);
    visit("first_gradient", first_gradient);
    visit("first_change", first_change);
    visit("steepening", steepening);
    visit("lowest_objective", lowest);
    visit("least_gradient", least_gradient);
    visit("stalls", stalls);
    visit("stalled_reach", stalled_reach);
    visit("calm_iterations", calm_iterations);
    visit("straight_iterations", straight_iterations);
    visit("failed_searches", failed_searches);
    visit("near_searches", near_searches);
    visit("early_objective", early_objective);
    visit("halfway_objective", halfway_objective);
    visit("shortest_reach", shortest_reach);
    visit("halfway_gain", halfway_gain);
    visit("watch_until", watch_until);
    visit("has_flattened", has_flattened);
    visit("noise", noise);
    visit("ending", ending);
    visit("pairs", pairs);
    visit("next_slot", next_slot);
    visit("scale", scale);
    visit("is_relative", is_relative);
    visit("step", line.step);
    visit("trials", line.trials);
    visit("refinements", line.refinements);
    visit("contradictions", line.contradictions);
    visit("is_bracketed", line.is_bracketed);
    visit("origin_slope", line.origin_slope);
    visit("longest_step", line.longest);
    visit("length", line.length);
    visit("reach", line.reach);
    visit("kept_objective", kept_objective);
    visit("kept_predicted", line.kept_predicted);
    for (std::size_t i = 0; i < visited.marks.size(); ++i)
      visit(concat("visited", i), visited.marks[i]);
    for (const auto& [name, point] :
         {std::pair{"low", &line.low}, {"high", &line.high}, {"kept", &line.kept}}) {
      visit(concat(name, "_step"), point->step);
      visit(concat(name, "_value"), point->value);
      visit(concat(name, "_slope"), point->slope);
      visit(concat(name, "_mismatch"), point->mismatch);
    }
  }

  std::int64_t evaluations = 0, iterations = 0;
  bool has_best = false;      ///< a point has been accepted
  bool is_searching = false;  ///< if not, the next evaluation is taken as a starting point

  // Of the accepted point.
  double best = 0;
  double projected_gradient = 0;
  double gradient_norm = 0;  ///< over the entries that no bound holds, by the weights and scales
  double total_weight = 0;   ///< StepContext::total_weight, or 0 if that is unknown
  double last_length = 0;    ///< of the step that led there, as Sizes::length measures it

  // What the verdicts are relative to.
  double first = 0, first_gradient = 0;  ///< `best` and `gradient_norm` at the start
  double first_change = 0;               ///< the size of the first trial's first-order change
  double steepening = 1;                 ///< how many times steeper than the start that trial was

  // Signs of an ending.
  double lowest = 0, least_gradient = 0;  ///< the records that count as progress
  double stalls = 0;                      ///< iterations since the last record, weighted
  double stalled_reach = 0;               ///< of the longest of those
  std::int64_t calm_iterations = 0;       ///< in a row, within `step_tolerance`
  double shortest_reach = 0;              ///< among those
  std::int64_t straight_iterations = 0;   ///< in a row, cut off by `max_step`, with no curvature
  std::int64_t failed_searches = 0;       ///< from the accepted point
  std::int64_t near_searches = 0;  ///< those of them that had a minimum within rounding's reach
  double early_objective = 0, halfway_objective = 0,
         halfway_gain = 0;       ///< see Stopping::is_crawling
  bool has_flattened = false;    ///< the last iteration has halved the least gradient
  double noise = 0;              ///< in the objective, as far as it has shown
  Ending ending = Ending::none;  ///< of the last step

  // The guess at the inverse Hessian.
  std::int64_t pairs = 0;      ///< in the slots just before `next_slot`
  std::int64_t next_slot = 0;  ///< the line search's scratch, where the next pair will be
  double scale = 1;            ///< sᵀy/yᵀH₀y of the newest pair
  bool is_relative = false;    ///< H₀ is each entry's own square, in place of the caller's scales
  std::vector<double> products;  ///< sᵢᵀyⱼ at i·history + j, where pair i is not newer than pair j

  RecentMarks visited;  ///< of points that a later search could come back to
  std::int64_t watch_until =
      0;  ///< the evaluation up to which every trial is looked up among those
  LineSearch line;
  double kept_objective = 0;  ///< at `line.kept`, whose gradient is the y of `next_slot`
};

}  // namespace talweg::detail
