#pragma once

#include "solvers/search/descent_search.hpp"

namespace talweg::detail {

struct NewtonOptions : DescentOptions {
  using DescentOptions::DescentOptions;
  std::int64_t max_inner_products = declare(Option::integer(
      "max_inner_products", 0, non_negative,
      "The most products for one direction; 0 means 20 and five for each unknown, up to 10,000"));
  double max_forcing = declare(
      Option::real("max_forcing", 0.5, {0, 1, false, false},
                   "The largest share of the gradient's norm that conjugate gradients may leave"));
  double min_forcing = declare(Option::real("min_forcing", 1e-4, {0, 1, false, false},
                                            "The smallest share that they are asked to reach"));
};

}  // namespace talweg::detail
