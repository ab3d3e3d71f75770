#pragma once

#include <talweg/report.hpp>

#include "algebra/state_record.hpp"

namespace talweg::detail {

/// What the objective has done between the accepted point and another one.
struct Sample {
  double relative_step;
  double change;  ///< it is NaN if the simulation has failed
  /// The changes that the slopes at the two points would give along that step.
  double by_first_slope, by_last_slope;

  double bend() const { return by_last_slope - by_first_slope; }

  /// The part of the change that the trapezoidal rule does not explain.
  double mismatch() const { return change - (by_first_slope + by_last_slope) / 2; }
};

/// Says why ever shorter trials from one point are all rejected. As the step shrinks, the mismatch
/// of a smooth function falls with its cube. With a wrong gradient it falls in proportion, after a
/// jump it stays the same, and with noise it wanders.
///
/// A diagnosis may end a search early, and it chooses the words of a stop. It never makes a claim.
class Diagnosis {
 public:
  /// Takes a rejected trial. A mismatch up to `noise` means nothing, and one up to `least_jump` is
  /// no jump.
  void note(const Sample& trial, double noise, double least_jump);

  /// Whether the trials so far agree on a cause, so that shorter ones would be wasted.
  bool is_conclusive() const { return agreeing_ >= 2 || has_jumped_; }

  /// The likely cause. It is Cause::rounding if nothing else has shown.
  Cause cause() const { return cause_; }

  /// Whether the values tend to another limit than the accepted point's.
  bool has_jumped() const { return has_jumped_; }

  /// That of the last trial.
  double relative_step() const { return last_step_; }

  void declare(StateRecord& record);

 private:
  Cause cause_ = Cause::rounding;
  std::int64_t agreeing_ = 0;
  bool has_jumped_ = false;
  double last_step_ = 0, last_mismatch_ = 0;
};

}  // namespace talweg::detail
