#pragma once

// Where gradients are already global, so are the objective and the constraints' values. Each rank
// then passes a copy of the whole number, and only one copy is used. A program that passed each
// rank's own term instead would minimize the wrong function.

#include <optional>
#include <string_view>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

struct Copies {
  const Comm* holders =
      nullptr;          ///< the ranks with copies of this rank's numbers, if there are any
  bool is_read = true;  ///< false on a rank without samples
};

class CopyCheck {
 public:
  struct Number {
    std::string_view constraint;  ///< its name, or empty for the objective
    std::optional<double> own;
    double* used;  ///< it becomes NaN if any copy is not finite
  };

  /// Refuses the step if the copies of some number differ by more than rounding. Collective.
  void run(const Comm& all, const Copies& copies, std::int64_t completed, const Number* numbers,
           std::size_t count);

 private:
  std::vector<double> extremes_;  ///< for each number, the largest copy and the negated smallest
  std::vector<double> sizes_;     ///< each number's largest magnitude so far
};

}  // namespace talweg::detail
