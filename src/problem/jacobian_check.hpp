#pragma once

#include <functional>

#include <talweg/least_squares.hpp>

#include "core/option_struct.hpp"
#include "solvers/rows/bound_rows.hpp"

namespace talweg::detail {

struct JacobianCheckOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  std::int64_t columns = declare(
      Option::integer("columns", 50, {1, 1e9},
                      "The most entries of each parameter to check, evenly spread; each takes at "
                      "least two evaluations")
          .setup());
  double noise = declare(
      Option::real("noise", 0, below_one,
                   "The residuals' relative error, if that is more than rounding, as after an "
                   "iterative solve")
          .setup());
};

/// Implements Optimizer::check_jacobian. It compares on the host. Collective.
JacobianReport check_jacobian(const Executor& executor, const Comm& comm, const BoundRows& rows,
                              const std::function<void()>& fill_residuals, const Options& given);

}  // namespace talweg::detail
