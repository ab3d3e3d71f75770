#pragma once

#include <talweg/activation.hpp>

#include "core/option_struct.hpp"

namespace talweg::detail {

struct NetworkOptions : OptionStruct {
  enum class Loss { squares, cross_entropy };
  enum class Precision { float32, float64 };

  using OptionStruct::OptionStruct;
  Activation activation =
      declare(Option::choice("activation", {"tanh", "relu", "gelu", "silu", "sine"},
                             "The function after each layer but the last")
                  .structural());
  Loss loss = declare(Option::choice("loss", {"squares", "cross_entropy"},
                                     "Half the squared errors of the standardized outputs, or the "
                                     "cross-entropy of outputs that are logits")
                          .setup());
  Precision precision = declare(Option::choice("precision", {"float", "double"},
                                               "The type of the weights, and of the arithmetic")
                                    .structural());
  std::int64_t seed =
      declare(Option::integer("seed", 0, {INT32_MIN, INT32_MAX}, "For the first weights").setup());
  double first_gain = declare(
      Option::real("first_gain", 1, {0, 1e6, false},
                   "Multiplies the first layer's first weights, so that it resolves finer detail")
          .setup());
};

}  // namespace talweg::detail
