#pragma once

#include <talweg/taylor.hpp>

namespace talweg::detail {

/// What a Taylor test has seen at each of its steps.
struct TaylorSamples {
  double start = 0;               ///< f(x)
  std::vector<double> values;     ///< f(x + h·d)
  std::vector<double> predicted;  ///< the gradient times the step that rounding has left of h·d
  double relative_error = 0;      ///< of a value
};

/// Fills the rest of a report that has its steps and its predicted slope.
void judge(TaylorReport& report, const TaylorSamples& samples);

}  // namespace talweg::detail
