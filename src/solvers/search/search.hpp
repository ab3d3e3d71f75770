#pragma once

#include <optional>

#include "solvers/convergence/check.hpp"
#include "solvers/differences/gradients.hpp"
#include "solvers/search/evaluation.hpp"

namespace talweg::detail {

/// The options of every solver that takes gradients.
struct SearchOptions : SolverOptions {
  enum class Derivatives { given, forward_differences, central_differences };

  using SolverOptions::SolverOptions;
  Derivatives derivatives = declare(
      Option::choice(
          "derivatives", {"given", "forward_differences", "central_differences"},
          "With differences, Talweg finds the gradient of each function that has no array for one")
          .setup());

  bool takes_differences() const { return derivatives != Derivatives::given; }
};

/// The numbers that every Search keeps from one step to the next. Every rank has the same. To
/// maximize, it keeps the objective's negative.
struct SearchState {
  bool has_best = false;      ///< whether a point has been accepted
  bool is_searching = false;  ///< whether the parameters hold another point
  bool wants_derivatives = true;
  Request request = Request::evaluation;
  Verdict verdict;  ///< that of the last step
  std::int64_t evaluations = 0, products = 0, iterations = 0;

  // These describe the accepted point, with an element for the objective and for each constraint.
  std::vector<double> values;
  std::vector<double> multipliers;  ///< the objective's is its weight in the Lagrangian
  std::vector<double> variations;   ///< by how much a function changes if all entries do by 100%
  /// The sum of a constraint's terms and its violation at the start, and of its terms here. It is
  /// infinite if the start has shown nothing.
  std::vector<double> shown;

  bool objective_is_float = true;  ///< whether a float could hold each of its values so far
  SizesState sizes;
  Judge judge;
  Check check;
  Diagnosis diagnosis;
  GradientsState by_differences;

  /// Drops a trial point or a pending product. The next evaluation is taken as a starting point.
  void break_off();

  void allocate(std::int64_t functions);
  void declare(StateRecord& record);
};

/// What the solvers that take gradients share: taking in an evaluation, starting, checking a claim,
/// ending and reporting. A method adds the way from an accepted point to the next one. It asks and
/// never calls, so a checkpoint can fall between any two answers.
///
/// A function that returns no Verdict has left a request in the state.
class Search : ProbeLine {
 public:
  virtual ~Search() = default;

  /// What may change from one answer to the next.
  struct Conditions {
    const SearchOptions& options;
    bool maximizes;
    double gradient_scale;
    double total_weight;      ///< what a mean over ranks has divided the objective by
    bool has_preconditioner;  ///< as a function
    bool has_logarithms;
  };

  /// What a search is built on.
  struct Setup {
    const Executor& executor;
    const std::vector<Batch>& batches;
    const BoundConstraints& constraints;
    SearchState& state;
    bool has_gradient;  ///< whether the caller has bound the objective's
  };

  /// Takes the answer to SearchState::request, and fills the report. Collective.
  void take_answer(const Conditions& conditions, double objective, StepReport& report);

  /// Puts the best point into the parameters.
  void restore_best();

  /// Implements Stepper::foresee.
  void foresee(const SearchOptions& options, const std::function<bool()>& visit);

 protected:
  /// How an evaluation that is not of a trial point relates to what has gone before.
  enum class Start {
    first,    ///< no point has been accepted
    changed,  ///< the functions or the bounds are other ones
    moved,    ///< the caller has chosen another point
    probed,   ///< a check has found this lower point
    same,
  };

  /// An entry near 0 keeps `floor_share` of its typical size.
  Search(const Setup& setup, Vectors::Capacity capacity, double floor_share);

  /// Fills `evaluation_`. A method may fuse work of its own into that pass.
  virtual void inspect() { evaluation_.inspect(vectors_, constraints_); }

  /// Accepts the evaluation, which is finite and has derivatives.
  virtual Verdict begin(Start start) = 0;

  /// Takes the evaluation of a trial point, which may have failed.
  virtual Verdict judge_trial() = 0;

  /// Takes the answer to a request for a product.
  virtual Verdict take_product() { return {}; }

  /// Whether the evaluated point meets the constraints.
  virtual bool is_evaluation_feasible() const { return true; }

  /// Whether a probe may leave out the entries that the multipliers balance.
  virtual bool trusts_multipliers() const { return true; }

  /// Sets Vector::evaluated to the point that the caller is to be left with.
  virtual void place_best();

  /// These two come before and after the work on each answer.
  virtual void before_answer() {}
  virtual void complete_report(StepReport&) {}

  /// Comes after the pass that accepts the evaluated point, once the variations are set.
  void record_accepted(bool is_iteration, bool is_last_evaluated = true);

  /// Makes Vector::evaluated the next trial point.
  Verdict ask_for_trial(bool with_derivatives = true);

  /// Asks for an evaluation at the accepted point, as a new start.
  Verdict ask_for_accepted();

  /// The same at a point well beside it.
  Verdict start_beside();

  /// Has a claim checked, unless it is the caller's own definition of convergence.
  Verdict claim(Ending ending, double negligible_gain = 0,
                double balanced_share = threshold::balanced_share);

  /// The method can find nothing lower. That is convergence if a check says so.
  Verdict give_up(Cause suspected);

  /// Measures the noise if that is due, and else or afterwards ends with the verdict.
  Verdict end_unless_noisy(Verdict verdict);

  /// Measures the noise, and starts again from the accepted point.
  Verdict measure_noise();

  /// Tells the Diagnosis of a rejected trial, and returns whether it is conclusive.
  bool diagnose(const Sample& trial);

  /// Whether the objective falls without limit, once an iteration has been accepted.
  bool has_diverged(bool is_straight);

  int functions() const { return vectors_.functions(); }
  bool is_last_evaluation() const;
  const Conditions& conditions() const { return *conditions_; }

  template <class Options = SearchOptions>
  const Options& options() const {
    return static_cast<const Options&>(conditions_->options);
  }

  const BoundConstraints& constraints_;
  SearchState& state_;
  Judge& judge_;
  Vectors vectors_;
  Sizes sizes_;
  Evaluation evaluation_;

 private:
  Verdict take_evaluation(double objective);
  GradientsByDifferences& differences();
  GradientsByDifferences::Conditions conditions_for_differences(const SearchOptions& given) const;
  bool complete_by_differences();
  Verdict dispatch();
  Verdict answer_product();
  Verdict start(bool has_lost_accepted);
  Verdict start_as(Start kind);
  Verdict follow(Check::Next next);
  Check::Subject subject();
  Aim aim(Entries which) override;
  void place(double distance) override;
  void fill_report(StepReport& report);

  const Executor& executor_;
  const std::vector<Batch> batches_;
  const bool has_gradient_;
  std::optional<GradientsByDifferences> differences_;
  const Conditions* conditions_ = nullptr;
  std::vector<std::pair<double, double>> intervals_;  ///< the parameters' bounds at the last answer
  double balanced_share_ = threshold::balanced_share;
  bool has_accepted_ = false, is_at_same_point_ = false;  ///< in the present answer
};

}  // namespace talweg::detail
