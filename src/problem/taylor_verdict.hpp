#pragma once

#include <talweg/taylor.hpp>

namespace talweg::detail {

/// What a Taylor test has seen at each of its steps.
struct TaylorSamples {
  double start = 0;            ///< f(x)
  std::vector<double> values;  ///< f(x + h·d)
  /// The gradient times the actual step, which is h·d after rounding.
  std::vector<double> predicted;
  double relative_error = 0;  ///< the relative error of an objective value
};

/// Completes `report` with the verdict and the measured slope. Its steps and its predicted slope
/// must be set already.
void judge(TaylorReport& report, const TaylorSamples& samples);

}  // namespace talweg::detail
