#pragma once

// The names of a network's arrays, which are those of PyTorch's nn.Sequential.

#include <array>
#include <string>

#include "core/text.hpp"

namespace talweg::detail {

/// Layers count from 0. In a Sequential, an activation lies between any two.
inline std::string layer_name(std::int64_t layer) { return concat(2 * layer); }
inline std::string weight_name(std::int64_t layer) { return layer_name(layer) + ".weight"; }
inline std::string bias_name(std::int64_t layer) { return layer_name(layer) + ".bias"; }

/// The arrays of the standardization. Means and scales take turns, and the inputs come first.
inline constexpr std::array unit_names{"input_mean", "input_scale", "output_mean", "output_scale"};

/// What starts the names of a network's arrays in an optimizer.
inline std::string prefix_of_network(const std::string& name) {
  return name.empty() ? "" : name + ".";
}

}  // namespace talweg::detail
