#pragma once

#include <string>
#include <vector>

namespace talweg {

/// What a Taylor test has shown.
enum class TaylorVerdict : int {
  failed = 0,        ///< the gradient's slope is not the objective's
  passed = 1,        ///< the two agree, and the objective's was measured to 1% or better
  inconclusive = 2,  ///< rounding, noise or failed evaluations hide the objective's slope
};

/// Compares the gradient's slope gᵀd along a direction d with that of the objective, from
/// f(x + h·d) as h is halved. The remainder |f(x + h·d) − f(x) − h·gᵀd| falls as h² with a right
/// gradient, and as h with a wrong one.
struct TaylorReport {
  std::vector<double> steps;       ///< each h, the longest first
  std::vector<double> remainders;  ///< at those
  double order = 0;  ///< between the last two remainders above rounding; infinite if none is
  double predicted_slope = 0;  ///< gᵀd
  double measured_slope = 0;   ///< from the objective alone, extrapolated to h = 0
  bool passed = false;         ///< whether `verdict` is TaylorVerdict::passed
  TaylorVerdict verdict = TaylorVerdict::inconclusive;  ///< what those show
  double slope_uncertainty = 0;  ///< an estimate of the error in `measured_slope`

  /// 1 for a right gradient, 2 for one that is twice too large, and −1 for the wrong sign.
  double slope_ratio() const { return predicted_slope / measured_slope; }

  /// A table, and a verdict in words.
  std::string text() const;
};

}  // namespace talweg
