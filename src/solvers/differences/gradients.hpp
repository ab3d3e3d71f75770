#pragma once

#include "solvers/differences/differences.hpp"
#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// What GradientsByDifferences keeps from one step to the next.
struct GradientsState {
  bool is_open = false;  ///< whether the parameters hold a point beside `centre`
  HostVector centre, asked;
  std::vector<double> values;  ///< of each function, at the centre
  std::vector<double> rows;    ///< each function's gradient there, one after the other
  Differences differences;

  void declare(StateRecord& record) {
    record.add("is_differencing", is_open, 1);
    record.add_varying("difference_centre", centre);
    record.add_varying("difference_asked", asked);
    record.add_varying("difference_values", values);
    record.add_varying("difference_rows", rows);
    differences.declare(record);
  }
};

/// Completes an evaluation with the gradients of those functions that the caller has bound no array
/// for. The parameters must be replicated. Its calls are collective, and wait for a device.
class GradientsByDifferences final : Differenced {
 public:
  struct Conditions {
    Noise& noise;
    double noise_share;
    bool is_central;
    bool has_accepted;  ///< whether Vector::accepted holds a point, and the noise describes it
    bool is_in_rounds;
  };

  GradientsByDifferences(const Executor& executor, const std::vector<Batch>& batches,
                         Vectors& vectors, const BoundConstraints& constraints,
                         bool has_objective_gradient, GradientsState& state);

  /// Takes the functions' values at Vector::evaluated. While it is asking, that vector has the next
  /// point. Otherwise the vector and the values are those of the centre again, and unless it has
  /// failed, the evaluated gradients are complete.
  Differences::Outcome take(const Conditions& conditions, std::vector<double>& values);

  /// Puts the points that are likely to follow into Vector::evaluated, as Stepper::foresee does.
  void foresee(const Conditions& conditions, const std::function<bool()>& visit);

  /// Stops asking, and makes the centre Vector::evaluated again.
  void break_off();

 private:
  Change measure(std::int64_t column, double move, bool has_quotient) override;
  void blend(std::int64_t column, double move, double weight) override;
  Differences::Subject subject_for(const Conditions& conditions, const HostVector& centre,
                                   HostVector& asked, const std::vector<double>& last);
  Differences::Outcome begin(const Differences::Subject& subject, bool has_accepted);
  bool lacks_gradient(int function) const;
  double& derivative(int function, std::int64_t column) {
    return state_.rows[function * unknowns_.size() + column];
  }

  Vectors& vectors_;
  const BoundConstraints& constraints_;
  const bool has_objective_gradient_;
  GradientsState& state_;
  RowWorkspace space_;
  BoundRows parameters_;
  Unknowns unknowns_;
  std::vector<Tensor> evaluated_, accepted_;
  std::vector<std::vector<Tensor>> gradients_;  ///< by function
  HostVector point_, anchor_, row_;
  const Noise* noise_ = nullptr;
  const std::vector<double>* last_ = nullptr;
};

}  // namespace talweg::detail
