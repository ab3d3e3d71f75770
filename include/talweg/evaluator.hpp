#pragma once

#include <cstdint>

#include <talweg/activation.hpp>

namespace talweg {

/// @cond
namespace detail {

/// The inputs, or the neurons of one layer.
struct NetworkLevel {
  int width = 0;
  std::int64_t neurons_before = 0;  ///< in the levels below
  std::int64_t first_weight = 0;    ///< of the (width, width below) that lead here; biases follow
};

/// A network as kernels see it. A user's value is mean + scale·(the network's own value).
struct NetworkArrays {
  const NetworkLevel* levels = nullptr;
  int layers = 0;
  Activation activation = Activation::tanh;
  const void* weights = nullptr;
  const double *input_mean = nullptr, *input_scale = nullptr;
  const double *output_mean = nullptr, *output_scale = nullptr;
};

}  // namespace detail
/// @endcond

/// Evaluates a Network at one point, inside a kernel of your own. Get it from Network::evaluator,
/// and capture it by value. It always sees the present weights, and is valid while the network
/// lives. `Real` is the type of the weights, and no layer is wider than `Widest`.
template <class Real, int Widest>
class Evaluator {
 public:
  /// Reads `inputs[i]` and writes `outputs[k]`, both in your own units.
  template <class Inputs, class Outputs>
  KOKKOS_FUNCTION void operator()(const Inputs& inputs, Outputs&& outputs) const {
    Real neurons[2][Widest];
    for (int i = 0; i < net_.levels[0].width; ++i) {
      const auto own = static_cast<Real>((inputs[i] - net_.input_mean[i]) / net_.input_scale[i]);
      neurons[0][i] = own + own * 0;  // an Inf becomes a NaN, which no activation hides
    }
    for (int level = 1; level <= net_.layers; ++level)
      apply_layer(level, neurons[(level + 1) % 2], neurons[level % 2]);
    for (int k = 0; k < net_.levels[net_.layers].width; ++k)
      outputs[k] = net_.output_mean[k] + net_.output_scale[k] * neurons[net_.layers % 2][k];
  }

 private:
  friend class Network;
  explicit Evaluator(const detail::NetworkArrays& net) : net_(net) {}

  KOKKOS_FUNCTION void apply_layer(int level, const Real* from, Real* to) const {
    const int depth = net_.levels[level - 1].width;
    const int width = net_.levels[level].width;
    const Real* weights = static_cast<const Real*>(net_.weights) + net_.levels[level].first_weight;
    for (int row = 0; row < width; ++row) to[row] = weights[width * depth + row];
    for (int k = 0; k < depth; ++k) {  // the rows' sums do not wait for each other
      for (int row = 0; row < width; ++row) to[row] += weights[row * depth + k] * from[k];
    }
    if (level == net_.layers) return;
    detail::with_activation(net_.activation, [&](auto tag) {
      for (int row = 0; row < width; ++row)
        to[row] = detail::activation_jet<decltype(tag)::kind>(to[row]).value;
    });
  }

  detail::NetworkArrays net_;
};

}  // namespace talweg
