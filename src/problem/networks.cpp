#include "problem/networks.hpp"

#include <cmath>

#include "methods/method.hpp"

namespace talweg::detail {

double check_evaluations(const DeclaredNetworks& networks, std::optional<double> objective,
                         std::int64_t completed) {
  double surplus = 0;
  std::optional<double> weight;
  for (const auto& [name, network] : networks) {
    const NetworkEvaluation& own = network.evaluation;
    surplus += own.surplus;
    // The caller may have passed the loss on as a float.
    if (own.has_replaced_another && objective &&
        std::abs(*objective - *own.loss) > 1e-6 * std::abs(*own.loss)) {
      refuse_step(
          ErrorCode::invalid_argument, completed,
          concat("network ", quote(name), " has backpropagated more than once, and only the ",
                 "last time counts, whose loss is not this objective. To add batches up, give ",
                 "each its own term and all_points. To look at a loss alone, call loss"));
    }
    if (weight && own.sample_weight && *weight != *own.sample_weight) {
      refuse_step(ErrorCode::invalid_argument, completed,
                  "its networks have different numbers of points, so on several ranks each needs "
                  "all_points");
    }
    if (own.sample_weight) weight = own.sample_weight;
  }
  return surplus;
}

}  // namespace talweg::detail
