#pragma once

#include <array>
#include <memory>

#include "solvers/search/feasibility.hpp"
#include "solvers/search/outlook.hpp"

namespace talweg::detail {

/// One side of a constraint: sign·(c − level) ≤ 0, or = 0.
struct Side {
  int function;
  double sign, level;
  bool is_equality;
};

/// Lists the sides that have a finite limit. An equality has one.
std::vector<Side> sides_of(const BoundConstraints& constraints);

/// The state vectors that every ConstrainedSearch has beside those of Vector.
struct ConstrainedVector {
  enum : int {
    best = Vector::first_own,  ///< the lowest feasible point that has been evaluated
    best_gradient,             ///< the objective's there
    first_own
  };
};

/// What a ConstrainedSearch keeps beside the SearchState.
struct ConstrainedState {
  std::vector<double> shown_at_start;  ///< the first part of SearchState::shown
  std::vector<double> limits;          ///< two for each function
  std::vector<double>
      best_values;           ///< at ConstrainedVector::best; empty until there is such a point
  bool holds_best = false;   ///< whether an ending has put that point into the parameters
  std::int64_t returns = 0;  ///< how often the search has gone back to that point
  bool has_started_beside = false;  ///< whether it has left a point where a constraint was flat
  double optimality = StepReport::unknown;
  double relative_step = 0;  ///< of the step from the accepted point
  double reference = 0;      ///< the largest variation that the objective has had
  bool is_blind = false;     ///< whether no step has tested the guess at the sizes of zeros yet
  /// Whether the gradients say that no step of the entries' sizes would remove the violations.
  bool is_violation_settled = false;
  std::int64_t settled_iterations = 0;  ///< since the functions last changed
  std::int64_t polishing_iterations = 0;

  void declare(StateRecord& record, SearchState& search, const BoundConstraints& constraints);
};

/// What the solvers with constraints share: the first-order conditions, the best feasible point and
/// the constraints' reports.
class ConstrainedSearch : public Search {
 protected:
  /// What differs between the methods.
  struct Accuracy {
    double optimality_tolerance;  ///< the default, in double
    /// The share of a constraint's tolerance that is worth another evaluation to get within.
    double feasibility_share;
    bool has_learned_model = false;  ///< as Evidence::is_learned
  };

  ConstrainedSearch(const Setup& setup, ConstrainedState& state, Vectors::Capacity capacity,
                    Accuracy accuracy);

  /// Accepts the evaluation as a start.
  virtual Verdict begin_at(Start start) = 0;

  /// The first step has had to be cut to this Outlook::length, so sizes that were guessed shrink
  /// too.
  void shrink_guess(double length);

  /// Comes after a pass that has called `accept_evaluated`. `was_cut_short` says that something but
  /// the method's model has limited the step.
  void finish_accepting(bool is_iteration, bool was_cut_short = false);

  /// Tells the Judge of the accepted point and of the step from there.
  void record(const Outlook& outlook);

  /// Does that, and makes the claim that the point supports, if there is one.
  std::optional<Verdict> judge(const Outlook& outlook, double predicted_decrease);

  /// The method can find nothing better, at a point that may or may not be feasible.
  Verdict conclude(Cause suspected);

  /// The method cannot lower the violations any further.
  Verdict give_up_on_constraints();

  /// Starts the records of progress anew, and with `has_changed` that of the best point too.
  void forget_records(bool has_changed = false);

  /// Whether the objective seems to fall without limit. `is_capped` says that `max_step` has cut
  /// the last step short.
  bool has_run_off(bool is_capped);

  /// Whether the multipliers balance the violated constraints' gradients, or those vanish.
  bool violation_is_stationary(const Outlook& outlook) const;

  Feasibility feasibility() const { return {options<ConstrainedOptions>(), constraints_, state_}; }

  const std::vector<Side> sides_;
  ConstrainedState& constrained_;

 private:
  void before_answer() final;
  void inspect() final;
  Verdict begin(Start start) final;
  bool is_evaluation_feasible() const final { return feasibility().is_feasible(evaluation_); }
  bool trusts_multipliers() const final;
  void place_best() final;
  void complete_report(StepReport& report) final;
  bool starts_as_residue() const;
  double evaluated_violation(int function) const {
    return constraints_[function - 1].violation(evaluation_.values[function]);
  }
  void guess_unit();
  void size_zeros();
  void keep_if_best(int point, int gradient, const std::vector<double>& values);
  bool has_passed_best() const;
  Verdict return_to_best();
  double slack_gap() const;
  double weighted_violation() const;
  double optimality_tolerance() const;

  const Accuracy accuracy_;
  Standing arrival_;  ///< what the step to the accepted point has shown, until it is recorded

  /// A list is used again once the caller holds no report of it, so that steps do not allocate.
  std::array<std::shared_ptr<ConstraintReports::List>, 3> reports_;
};

}  // namespace talweg::detail
