#pragma once

#include <talweg/report.hpp>

namespace talweg::detail {

/// How far an optimizer has come.
struct Position {
  std::int64_t step = 0;
  double period_weight = 0;  ///< this rank's weights in the local steps since the last averaging

  // These are from the last step's report.
  double objective = StepReport::unknown;  ///< for a method that ends, that of its accepted point
  std::int64_t iterations = -1;            ///< set once such a method has a starting point
  Ending ending = Ending::none;
  Cause cause = Cause::none;
};

}  // namespace talweg::detail
