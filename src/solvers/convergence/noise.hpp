#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "algebra/state_record.hpp"
#include "solvers/convergence/thresholds.hpp"

namespace talweg::detail {

/// By how much two values of each function may differ near the accepted point, for no reason.
/// Function 0 is the objective, and any constraints follow.
class Noise {
 public:
  /// The solver sets these two for each accepted point.
  std::vector<double> rounding;  ///< what arithmetic leaves
  std::vector<double> guess;     ///< what the option `noise` says

  /// A measurement takes the place of the guess.
  double operator()(std::int64_t function) const {
    if (!has_measured_) return std::max(rounding[function], guess[function]);
    return std::max(rounding[function], (function == 0 ? fading_ : 1) * measured_[function]);
  }

  /// Whether a measurement still describes the accepted point.
  bool is_current() const { return is_current_; }
  bool is_unconfirmed() const { return !is_current_ && (*this)(0) > rounding[0]; }
  bool rests_on_guess() const { return !has_measured_ && guess[0] > rounding[0]; }

  /// The objective's noise is taken to be in proportion to its `amplitude`, once it has fallen
  /// clearly below where that noise was measured. A guess that is too low only leads to another
  /// measurement, while one that is too high could end the run.
  void follow(double objective, double amplitude) {
    amplitude_ = amplitude;
    objective_ = objective;
    if (!has_measured_) return;
    is_current_ = is_current_ && threshold::clearly * amplitude >= measured_amplitude_ &&
                  std::abs(objective - measured_objective_) <=
                      threshold::clearly * std::max(measured_[0], rounding[0]);
    fading_ = is_current_ || amplitude >= measured_amplitude_ ? 1 : amplitude / measured_amplitude_;
  }

  /// Takes each function's `deviation(k)`. Returns whether some noise is not what was assumed.
  template <class Deviation>
  bool measure(const Deviation& deviation) {
    bool is_news = false;
    for (std::int64_t k = 0; k < length(measured_); ++k) {
      const double assumed = (*this)(k);
      measured_[k] = threshold::deviations * deviation(k);
      const double found = std::max(measured_[k], rounding[k]);
      is_news = is_news || found > 2 * assumed || threshold::clearly * found < assumed;
    }
    has_measured_ = is_current_ = true;
    measured_objective_ = objective_;
    measured_amplitude_ = amplitude_;
    fading_ = 1;
    return is_news;
  }

  void forget() { has_measured_ = is_current_ = false; }

  void reserve(std::int64_t functions) {
    for (std::vector<double>* vector : {&rounding, &guess, &measured_}) vector->resize(functions);
  }

  void declare(StateRecord& record) {
    record.add_varying("noise_of_rounding", rounding);
    record.add_varying("noise_guess", guess);
    record.add_varying("noise_measured", measured_);
    record.add("noise_has_measured", has_measured_, 1);
    record.add("noise_is_current", is_current_, 1);
    record.add("noise_fading", fading_);
    record.add("noise_objective", objective_);
    record.add("noise_amplitude", amplitude_);
    record.add("noise_measured_objective", measured_objective_);
    record.add("noise_measured_amplitude", measured_amplitude_);
  }

 private:
  std::vector<double> measured_;
  bool has_measured_ = false, is_current_ = false;
  double fading_ = 1;
  double objective_ = 0, amplitude_ = 0, measured_objective_ = 0, measured_amplitude_ = 0;
};

}  // namespace talweg::detail
