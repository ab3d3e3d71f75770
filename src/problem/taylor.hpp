#pragma once

#include <talweg/taylor.hpp>

#include "problem/parameter_set.hpp"

namespace talweg::detail {

const OptionTable& taylor_options();

/// This rank's weights in what is reduced.
struct Shares {
  double objective, replicated_gradient, spread_gradient;
};

/// Optimizer::taylor_test, on settled parameters. Collective.
TaylorReport taylor_test(const Executor& executor, const Topology& topology,
                         ParameterSet& parameters, const Shares& shares,
                         const LossFunction& objective, const Options& options);

}  // namespace talweg::detail
