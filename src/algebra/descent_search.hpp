#pragma once

#include "algebra/curvature_model.hpp"

namespace talweg::detail {

/// Minimizes within bounds, by line searches along the directions of a CurvatureModel, and decides
/// when to end. It asks and never calls: each call takes one answer, and leaves the next request or
/// an ending in the SearchState. So a checkpoint can fall between any two calls.
///
/// A private function that returns Ending::none has left a request.
class DescentSearch {
 public:
  /// What may change from one answer to the next.
  struct Conditions {
    const SearchOptions& options;
    bool has_preconditioner;
    double total_weight;    ///< what a mean over ranks has divided the objective by
    double product_factor;  ///< turns the caller's product into that of the minimized function
  };

  DescentSearch(SearchWorkspace& workspace, CurvatureModel& model);

  /// Takes the answer to SearchState::request. Only an evaluation has a `value`.
  void take_answer(const Conditions& conditions, double value, StepReport& report);

  /// Puts the last accepted point into the parameters.
  void restore_best();

 private:
  using Stage = SearchState::Stage;
  using Purpose = SearchState::Purpose;

  Ending dispatch(double value);
  Ending ask(Request request, Stage stage);
  bool box_may_have_changed();
  bool box_excludes_point();

  // descent_steps.cpp: from an evaluation to an accepted point.
  Ending start(double value);
  Ending judge_trial(double value);
  LineSearch::Trial measure_trial(double value);
  Ending follow(LineSearch::Verdict verdict, double value);
  Ending accept_kept();
  Ending accept(double value, bool is_recalled);
  Ending arrive(bool is_freed);
  bool place_trial();
  double hash_of_trial(double step);

  // descent_directions.cpp: from an accepted point, or a failed search, to the next trial.
  Ending begin_iteration(bool is_blocked);
  Ending aim(Purpose purpose);
  Ending aim_in_other_metric(Purpose purpose);
  Ending await_direction(Request request);
  void fall_back_to_steepest_descent();
  bool begin_line_search(double slope);
  Ending use_direction(bool leads_downhill);
  Ending check_for_convergence(bool leads_downhill);
  Ending end_calm();
  Ending take_first_trial();
  Ending give_up(Cause cause);
  Ending retry(Cause cause, bool leads_downhill);
  bool minimum_is_near();
  double reach_of(double step);
  Ending stop(Cause cause);

  Stopping& stopping() { return *workspace_.stopping; }

  SearchWorkspace& workspace_;
  Vectors& vectors_;
  SearchKernels& kernels_;
  Sizes& sizes_;
  SearchState& state_;
  CurvatureModel& model_;
  std::vector<std::pair<double, double>> intervals_;  ///< the parameters' bounds at the last answer
  bool has_measured_ = false;  ///< whether the sizes have caught up with a state that was loaded

  // These hold for one answer.
  double total_weight_ = 0, product_factor_ = 1;
  bool has_accepted_trial_ = false;
  Cause cause_ = Cause::none;
};

}  // namespace talweg::detail
