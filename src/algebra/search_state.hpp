#pragma once

#include <algorithm>
#include <array>

#include "algebra/line_search.hpp"
#include "algebra/state_record.hpp"

namespace talweg::detail {

/// The hashes of a few points. The oldest one makes room for a new one.
struct RecentPoints {
  std::array<double, 24> hashes{};

  bool has(double hash) const {
    return std::find(hashes.begin(), hashes.end(), hash) != hashes.end();
  }

  /// Returns false if the hash is here already.
  bool add(double hash) {
    if (has(hash)) return false;
    std::rotate(hashes.begin(), hashes.begin() + 1, hashes.end());
    hashes.back() = hash;
    return true;
  }
};

/// The verdict on a run of iterations in which neither the objective nor the gradient has set a
/// new low.
enum class Stall {
  none,
  halfway,     ///< it is time to try the other metric
  at_minimum,  ///< the end: every step was within rounding's reach, and the gradient has fallen
  elsewhere,   ///< the end, but with no sign of a minimum
};

/// What a DescentSearch keeps beside its vectors. Every rank has the same numbers. To maximize, it
/// keeps the objective's negative.
struct SearchState {
  /// What the search does with the answer to its request.
  enum class Stage {
    evaluating,  ///< judges a trial point, or starts from the evaluated point
    arriving,    ///< lets the model learn from the step that has just been accepted
    aiming,      ///< lets the model go on with its work on the direction
    returning,   ///< begins on a direction, now that the simulation is back at the accepted point
  };

  /// Why the search wants the direction that the model is working on.
  enum class Purpose {
    next_iteration,
    confirm_calm,    ///< to see whether the step is short in the other metric too
    escape_stall,    ///< to go on in the other metric
    retry_metric,    ///< a line search has failed, so try the other metric
    retry_downhill,  ///< a line search has failed, so try steepest descent
  };

  /// Lists everything below for checkpoints.
  void declare(StateRecord& record);

  /// Drops a trial point or a pending product. The next evaluation is taken as a starting point.
  void break_off() {
    is_searching = false;
    stage = Stage::evaluating;
    request = Request::evaluation;
  }

  std::int64_t evaluations = 0, products = 0, iterations = 0;
  bool has_best = false;         ///< whether a point has been accepted
  bool is_searching = false;     ///< whether the parameters hold a trial point
  Ending ending = Ending::none;  ///< that of the last step

  // Where the work goes on, once the request has been answered.
  Request request = Request::evaluation;
  Stage stage = Stage::evaluating;
  Purpose purpose = Purpose::next_iteration;
  double objective_before = 0;  ///< at the accepted point before the present one
  bool was_blocked = false;     ///< whether a failed evaluation cut the last step short
  bool was_near = false;        ///< whether the last failed search had a minimum very near
  Stall stall = Stall::none;
  double confirming_reach = 0;  ///< the longest step that confirms a calm one

  // These describe the accepted point.
  double best = 0;
  double projected_gradient = 0;
  double gradient_norm = 0;  ///< over the entries that no bound holds, by the weights and scales
  double total_weight = 0;   ///< what a mean over ranks divided the objective by, or 0 if unknown
  double last_length = 0;    ///< of the step that led there, as Sizes::length measures it
  bool is_last_evaluated = false;  ///< whether the caller's last evaluation was at this point

  // The verdicts are relative to these.
  double first = 0, first_gradient = 0;  ///< `best` and `gradient_norm` at the start
  double first_change = 0;               ///< the size of the first trial's first-order change
  double steepening = 1;                 ///< how many times steeper than the start that trial was

  // These are signs of an ending. Stopping keeps most of them.
  double lowest = 0, least_gradient = 0;  ///< the lows that an iteration must beat to be progress
  double stalls = 0;                      ///< a weighted count of the iterations since the last low
  double stalled_reach = 0;               ///< the reach of the longest of those iterations
  std::int64_t calm_iterations = 0;       ///< how many in a row were within `step_tolerance`
  double shortest_reach = 0;              ///< the reach of the shortest of those iterations
  std::int64_t straight_iterations = 0;   ///< how many in a row hit `max_step` without curvature
  std::int64_t failed_searches = 0;       ///< how many have failed from the accepted point
  std::int64_t near_searches = 0;         ///< how many of those had a minimum very near
  /// See Stopping::is_crawling.
  double early_objective = 0, halfway_objective = 0, halfway_gain = 0;
  bool has_flattened = false;  ///< whether the last iteration has halved the least gradient
  /// A bit for each of the last eight trials that could tell: whether its value contradicted its
  /// slopes.
  std::uint8_t inconsistent_trials = 0;
  double noise = 0;  ///< in the objective, as far as it has shown

  /// The search has two metrics. In the relative one, H₀ is each entry's own square. In the other,
  /// it comes from the caller's scales.
  bool is_relative = false;

  LineSearch line;
  double kept_objective = 0;     ///< at `line.kept`, whose gradient is the y of the spare slot
  RecentPoints visited;          ///< points that a later line search could come back to
  std::int64_t watch_until = 0;  ///< up to this evaluation, every trial is looked up in `visited`
};

}  // namespace talweg::detail
