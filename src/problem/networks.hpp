#pragma once

// What an optimizer must know of the networks that it trains.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace talweg::detail {

/// What a network has evaluated on this rank since the last step.
struct NetworkEvaluation {
  std::optional<double> loss;  ///< the sum of its terms
  bool has_replaced_another = false;
  std::optional<double> sample_weight;  ///< the one that its gradient needs
  /// The sum over the terms of this rank's share of `all_points`, less an even share. Over all
  /// ranks, it must come to 0.
  double surplus = 0;
};

struct DeclaredNetwork {
  std::string description;  ///< a checkpoint must have the same
  std::set<std::string> parameters;
  /// The extras of its standardization, each with the value that stands for none.
  std::map<std::string, double> neutral_extras;
  /// Rewrites weights that work on the caller's own units, for the present standardization.
  std::function<void()> adopt_plain_weights;
  NetworkEvaluation evaluation;
};

using DeclaredNetworks = std::map<std::string, DeclaredNetwork>;

/// Refuses a step whose gradients cannot be what the caller has meant, and returns the sum of the
/// surpluses. `completed` is the number of steps so far.
double check_evaluations(const DeclaredNetworks& networks, std::optional<double> objective,
                         std::int64_t completed);

}  // namespace talweg::detail
