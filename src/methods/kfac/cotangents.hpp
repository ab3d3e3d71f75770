#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options of talweg::fill_cotangents.
struct CotangentOptions : OptionStruct {
  enum class Loss { normal, bernoulli, categorical };
  enum class Estimator { sampled, empirical, probe, exact };

  using OptionStruct::OptionStruct;
  Loss loss = declare(
      Option::choice("loss", {"normal", "bernoulli", "categorical"},
                     "Predictions are means with loss (y − t)²/2σ², or logits of either kind")
          .setup());
  Estimator estimator = declare(
      Option::choice("estimator", {"sampled", "empirical", "probe", "exact"},
                     "The gradient at a drawn target or at yours, a factor of H times random "
                     "signs, or its columns")
          .setup());
  double variance = declare(Option::real("variance", 1, positive, "σ²").setup());
  std::int64_t samples = declare(
      Option::integer("samples", 1, {1, 1e6}, "The passes of `sampled` and `probe`").setup());
  std::int64_t pass = declare(Option::integer("pass", 0, {0, 1e9}, "Which pass this is").setup());
};

}  // namespace talweg::detail
