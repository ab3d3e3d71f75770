#pragma once

#include <string>
#include <vector>

namespace talweg {

/// What a Taylor test has shown.
enum class TaylorVerdict : int {
  failed = 0,        ///< the gradient's slope differs from the objective's slope
  passed = 1,        ///< the slopes agree, and the objective's was measured to 1% or better
  inconclusive = 2,  ///< rounding, noise or failed evaluations hide the objective's slope
};

/// The result of a Taylor test. The test compares the slope gᵀd that the gradient g predicts along
/// a direction d with the objective's slope, measured from f(x + h·d) as h is halved. The remainder
/// |f(x + h·d) − f(x) − h·gᵀd| falls as h² if the gradient is correct, and as h if it is wrong.
struct TaylorReport {
  std::vector<double> steps;       ///< each step length h, the longest first
  std::vector<double> remainders;  ///< the remainder at each step length
  /// The order of convergence between the last two remainders that exceed rounding error; infinite
  /// if no remainder does.
  double order = 0;
  double predicted_slope = 0;  ///< gᵀd
  double measured_slope = 0;   ///< from the objective alone, extrapolated to h = 0
  bool passed = false;         ///< whether `verdict` is TaylorVerdict::passed
  TaylorVerdict verdict = TaylorVerdict::inconclusive;  ///< the worst of all the verdicts
  double slope_uncertainty = 0;  ///< an estimate of the error in `measured_slope`

  /// The verdict on this function alone, without its `constraints`.
  TaylorVerdict own_verdict = TaylorVerdict::inconclusive;
  std::string name;  ///< the constraint that this report is about; empty for the objective
  std::vector<TaylorReport> constraints;  ///< the same test of each constraint that is not linear

  /// The predicted slope over the measured slope: 1 for a correct gradient, 2 for a gradient that
  /// is too large by a factor of two, and −1 for the wrong sign.
  double slope_ratio() const { return predicted_slope / measured_slope; }

  /// The report as text: a table, and the verdict in words.
  std::string text() const;
};

}  // namespace talweg
