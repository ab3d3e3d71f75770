#pragma once

// The options that appear in many methods' option tables.

#include "core/option_table.hpp"

namespace talweg::detail::option {

inline Option lr(double default_value) {
  return Option::real("lr", default_value, non_negative, "Learning rate");
}

inline Option beta1(double default_value = 0.9) {
  return Option::real("beta1", default_value, below_one, "Decay of the gradient's average");
}

inline Option beta2(double default_value = 0.999) {
  return Option::real("beta2", default_value, below_one, "Decay of the second moment");
}

inline Option eps(double default_value) {
  return Option::real("eps", default_value, positive, "Keeps the denominator from zero");
}

inline Option weight_decay(double default_value = 0) {
  return Option::real("weight_decay", default_value, non_negative, "Weight decay");
}

inline Option decoupled_weight_decay(bool default_value = false) {
  return Option::flag("decoupled_weight_decay", default_value,
                      "Shrink the parameter, instead of adding the decay to the gradient");
}

inline Option momentum() {
  return Option::real("momentum", 0, non_negative,
                      "Momentum; after the first update it cannot change to or from 0");
}

inline Option nesterov(bool default_value = false) {
  return Option::flag("nesterov", default_value, "Use Nesterov's momentum");
}

inline Option max_root_failures() {
  return Option::integer("max_root_failures", 3, non_negative,
                         "Refreshes in a row with a failed root, beyond which steps are refused");
}

inline Option product_precision(std::string_view meaning) {
  return Option::choice("product_precision", {"full", "tf32", "bf16"}, meaning);
}

inline Option product_precision() {
  return product_precision(
      "What floats are rounded to in matrix products, for tensor cores; roots keep full precision");
}

inline Option exponent_multiplier() {
  return Option::real("exponent_multiplier", 1, {0, 8, false}, "Multiplies each root's exponent");
}

}  // namespace talweg::detail::option
