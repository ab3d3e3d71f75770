#pragma once

#include <array>
#include <memory>
#include <optional>

#include "constrained/evaluation.hpp"
#include "constrained/verdicts.hpp"

namespace talweg::detail {

/// One side of a constraint: sign·(c − level) ≤ 0, or = 0.
struct Side {
  int function;
  double sign, level;
  bool is_equality;
};

/// Lists the sides that have a finite limit. An equality has one.
std::vector<Side> sides_of(const BoundConstraints& constraints);

/// What the solvers with constraints share: taking in an evaluation, starting, ending and
/// reporting. A method adds the way from an accepted point to the next one. It asks and never
/// calls, so a checkpoint can fall between any two evaluations.
///
/// A function that returns Ending::none has left a point in the parameters, to be evaluated.
class ConstrainedSearch {
 public:
  virtual ~ConstrainedSearch() = default;

  /// What may change from one evaluation to the next.
  struct Conditions {
    const ConstrainedOptions& options;
    bool maximizes;
    double gradient_scale;
  };

  /// Takes the objective in `report`, and fills in the rest. Collective.
  void take_evaluation(const Conditions& conditions, StepReport& report);

  /// Puts the last accepted point into the parameters.
  void restore_best();

 protected:
  /// How an evaluation that is not of a trial point relates to what has gone before.
  enum class Start {
    first,    ///< no point has been accepted
    changed,  ///< the point or the functions differ from the accepted ones
    same,
  };

  ConstrainedSearch(const Executor& executor, const std::vector<Batch>& batches,
                    const BoundConstraints& constraints, ConstrainedState& state,
                    Planes::Capacity capacity, Verdicts::Habits habits);

  /// Accepts the evaluation, which is finite and has derivatives.
  virtual Ending begin(Start start) = 0;

  /// Takes the evaluation of a trial point, which may have failed.
  virtual Ending judge_trial() = 0;

  /// Learns from the first trial how steep the problem is. Its Outlook::length was `length`.
  void measure_first_trial(double length);

  /// Whether the objective's values and slopes at both ends of the trial's step fit a parabola.
  bool is_trial_quadratic();

  /// The first step has had to be cut to this Outlook::length, so sizes that were guessed shrink
  /// too.
  void shrink_guess(double length);

  /// Comes before the pass that accepts a trial point.
  void prepare_to_accept();

  /// Comes after a pass that has called `accept_evaluated`.
  void record_accepted(bool is_iteration);

  /// Starts the stopping rules anew, because the functions have changed.
  void forget_records();

  /// Whether the objective seems to fall without limit. `is_capped` says that `max_step` has cut
  /// the last step short.
  bool has_run_off(bool is_capped);

  /// Gives the caller Plane::evaluated as the next trial point.
  Ending ask_for_trial(bool with_derivatives);

  int functions() const { return planes_.functions(); }
  Verdicts& verdicts() { return *verdicts_; }

  template <class Options>
  const Options& options() const {
    return static_cast<const Options&>(*options_);
  }

  const BoundConstraints& constraints_;
  const std::vector<Side> sides_;
  ConstrainedState& state_;
  Planes planes_;
  Evaluation evaluation_;

 private:
  bool limits_have_changed();
  Ending dispatch();
  Ending start();
  Ending start_as(Start kind);
  Ending confirm(Ending ending);
  Ending judge_probe();
  double growth(bool trusts_guesses) const;
  bool has_gained(double times);
  void measure_start();
  void set_facts();
  void fill_report(StepReport& report, double sign);

  const Verdicts::Habits habits_;
  const ConstrainedOptions* options_ = nullptr;
  std::optional<Verdicts> verdicts_;
  std::vector<double> largest_;  ///< each parameter's largest entry at the accepted point
  bool has_accepted_ = false;

  /// A list is used again once the caller holds no report of it, so that steps do not allocate.
  std::array<std::shared_ptr<ConstraintReports::List>, 3> reports_;
};

}  // namespace talweg::detail
