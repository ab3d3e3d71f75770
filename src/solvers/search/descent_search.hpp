#pragma once

#include <array>

#include "solvers/search/descent_passes.hpp"
#include "solvers/search/line_search.hpp"
#include "solvers/search/search.hpp"

namespace talweg::detail {

struct DescentOptions : SearchOptions {
  using SearchOptions::SearchOptions;
  std::int64_t max_line_search = declare(
      Option::integer("max_line_search", 20, {1, 1000}, "The most trials in one line search"));
  double sufficient_decrease = declare(
      Option::real("sufficient_decrease", 1e-4, {0, 0.5, false, false},
                   "Wolfe's c₁: the share of the predicted decrease that a step must bring"));
  double curvature_condition =
      declare(Option::real("curvature_condition", 0.9, {0, 1, false},
                           "Wolfe's c₂: the share of the slope that may be left; with 1, any may"));
  bool preconditioned = declare(Option::flag(
      "preconditioned", false,
      "Ask for the preconditioner's products by request, if there is no function for them"));

  /// Throws if the options of the line search contradict each other.
  void check() const;
};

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

/// What a DescentSearch keeps beside the SearchState.
struct DescentState {
  /// What the search does with the answer to its request.
  enum class Stage {
    evaluating,  ///< judges a trial point
    arriving,    ///< lets the model learn from the step that has just been accepted
    aiming,      ///< lets the model go on with its work on the direction
    returning,   ///< begins on a direction, now that the simulation is back at the accepted point
  };

  /// Why the search wants the direction that the model is working on.
  enum class Purpose {
    next_iteration,
    confirm,  ///< to see whether the step is negligible in the other metric too
    escape_stall,
    retry,  ///< a line search has failed
  };

  Stage stage = Stage::evaluating;
  Purpose purpose = Purpose::next_iteration;
  bool is_relative = false;        ///< whether H₀ is that of the relative metric
  bool is_last_evaluated = false;  ///< whether the caller's last evaluation was the accepted point
  double total_weight = 0;         ///< what a mean over ranks has divided that point's objective by
  double last_length = 0;          ///< of the step that has led there, over the typical sizes
  std::int64_t failed_searches = 0;  ///< from that point

  LineSearch line;
  double kept_objective = 0;     ///< at `line.kept`, whose gradient is in the vector `work`
  RecentPoints visited;          ///< points that a later line search could come back to
  std::int64_t watch_until = 0;  ///< up to this evaluation, every trial is looked up in `visited`

  void declare(StateRecord& record, SearchState& search);
};

/// Minimizes within bounds, by line searches along the directions of a model of the curvature.
///
/// Where entries of very different sizes share a parameter, the steps of the large ones are far too
/// short, and so are those that a preconditioner all but filters out. So before it gives up or
/// makes a claim, the search also tries the relative metric, which does without the preconditioner.
class DescentSearch : public Search {
 protected:
  /// What the direction does.
  struct Direction {
    double slope = 0;
    double length = 0;         ///< its largest move, over the parameter's typical size
    double relative_step = 0;  ///< its largest move, over the entry's size
    double reach = 0;          ///< its largest move, over the parameter's largest entry
    double least_step = 0;    ///< the shortest step that is sure to change the last bit of an entry
    double longest_step = 0;  ///< the step at which some entry has moved by its `max_step`
  };

  DescentSearch(const Setup& setup, DescentState& state, int history);

  // What a model of the curvature provides. A function that returns a Request needs that answer
  // before the work can go on, and whatever it needs afterwards must be in the declared state.

  /// Whether its directions use curvature. If not, they are those of steepest descent.
  virtual bool has_curvature() const = 0;

  /// Falls back to steepest descent, at least until the next point is accepted.
  virtual void forget_curvature() = 0;

  /// Forgets whatever else it has learned, because the objective is a new one.
  virtual void begin_problem() {}

  /// Whether the last direction, at step 1, is its guess at where the minimum is.
  virtual bool aims_at_minimum() const { return has_curvature(); }

  /// Whether the next direction takes products with the caller's curvature.
  virtual bool needs_products() const { return false; }

  /// Calls measure_step, with what the model needs of it. With `is_trial`, it may store the step.
  virtual void measure(int gradient, bool /*is_trial*/) { measure_step(vectors_, gradient, -1, 0); }

  /// What has led to a point that is being accepted.
  struct Arrival {
    int gradient;            ///< the vector that holds its gradient
    bool is_start;           ///< whether it is the first point of a problem
    bool has_step;           ///< whether a line search has led there
    double curvature_share;  ///< LineSearch::curvature_share
    double gradient_norm = 0;
    bool has_new_unit = false;  ///< whether lengths have another unit from here on
  };

  /// Learns from the last `measure`, and accepts the point through form_direction.
  virtual Request accept_point(const Arrival& arrival) = 0;
  virtual void continue_arrival() {}

  /// These two end with `finish` once they are done.
  virtual Request begin_direction() = 0;
  virtual Request continue_direction() = 0;

  /// Calls finish_direction, and keeps what that has measured in `direction_`.
  void finish(double factor, int count = 0, bool confines = true);

  /// The step along a direction of steepest descent, which has no length of its own: as long as the
  /// last step, or at the start as `first_step` says.
  double steepest_descent_step() const;

  bool has_preconditioner() const {
    return conditions().has_preconditioner || options<DescentOptions>().preconditioned;
  }
  bool is_preconditioned() const { return has_preconditioner() && !descent_.is_relative; }

  DescentState& descent_;
  Direction direction_;

 private:
  using Stage = DescentState::Stage;
  using Purpose = DescentState::Purpose;

  // descent_steps.cpp: from an evaluation to an accepted point.
  void inspect() override;
  Verdict begin(Start start) override;
  Verdict judge_trial() override;
  Verdict take_product() override;
  Verdict follow(LineSearch::Decision decision);
  Verdict accept_kept();
  Verdict accept(Arrival arrival);
  Verdict arrive();
  bool place_trial();

  // descent_directions.cpp: from an accepted point, or a failed search, to the next trial.
  Verdict ask(Request request, Stage stage);
  Verdict find_direction(Purpose purpose);
  Verdict aim_in_other_metric(Purpose purpose);
  Verdict await_direction(Request request);
  Verdict use_direction();
  void begin_line_search();
  Verdict retry(Cause cause);

  double magnitude_ = 0;  ///< MeasuredDirection::magnitude
};

}  // namespace talweg::detail
