#pragma once

#include <talweg/taylor.hpp>

#include "problem/problem.hpp"

namespace talweg::detail {

/// The options of Optimizer::taylor_test.
struct TaylorOptions : OptionStruct {
  enum class Direction { random, gradient };

  using OptionStruct::OptionStruct;
  Direction direction = declare(
      Option::choice("direction", {"random", "gradient"},
                     "A random one checks every entry; the gradient's has the clearest slope")
          .setup());
  double step = declare(
      Option::real(
          "step", automatic, positive,
          "The most that the first step changes an entry by, in your units. `auto` is 1% of "
          "each entry's size, or 4% in float")
          .setup());
  std::int64_t halvings =
      declare(Option::integer("halvings", 12, {1, 60}, "How often it is halved").setup());
  double noise = declare(
      Option::real("noise", 0, non_negative,
                   "The objective's relative error, if that is more than rounding, as after an "
                   "iterative solve")
          .setup());
  std::int64_t seed = declare(Option::integer("seed", 0, {}, "For a random direction").setup());
};

/// This rank's weights in the sums over ranks that give the objective and the gradients.
struct Shares {
  double objective, replicated_gradient, spread_gradient;
};

/// Implements Optimizer::taylor_test. The ranks must have agreed on the parameters. Collective.
TaylorReport taylor_test(const Executor& executor, const Topology& topology, Problem& problem,
                         const Shares& shares, const LossFunction& objective, const Options& given);

}  // namespace talweg::detail
