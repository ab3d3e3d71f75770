#pragma once

#include <talweg/network.hpp>

#include "core/table.hpp"
#include "optimizer/network_options.hpp"

namespace talweg::detail {

/// A network's shape, weights, gradients and standardization, on the execution space.
class Model {
 public:
  Model(const Execution& execution, std::vector<std::int64_t> widths, const Options& options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Executor& executor() const { return executor_; }
  const NetworkOptions& options() const { return options_; }
  ScalarType type() const { return all_weights_.type; }

  const std::vector<std::int64_t>& widths() const { return widths_; }
  int layers() const { return static_cast<int>(widths_.size()) - 1; }
  std::int64_t inputs() const { return widths_.front(); }
  std::int64_t outputs() const { return widths_.back(); }
  std::int64_t neurons() const { return level(layers()).neurons_before + outputs(); }
  std::int64_t widest() const { return widest_; }
  std::int64_t weight_count() const { return all_weights_.size(); }
  std::int64_t factor_count() const;  ///< the entries of K-FAC's factors
  const NetworkLevel& level(int number) const { return levels_[number]; }

  /// All weights and biases lie end to end in one array, and so do their gradients.
  const Tensor& all_weights() const { return all_weights_; }
  const Tensor& all_gradients() const { return all_gradients_; }
  const Network::Arrays& weights() const { return weights_; }
  const Network::Arrays& gradients() const { return gradients_; }

  /// Arrays of doubles, under the names in `unit_names`.
  const Network::Arrays& units() const { return units_; }

  /// Whether the weights are still those that the seed has given.
  bool has_first_weights() const;

  const NetworkArrays& arrays() const { return arrays_; }

 private:
  void draw_weights();

  Executor executor_;
  NetworkOptions options_;
  std::vector<std::int64_t> widths_;
  std::int64_t widest_ = 0;
  Table<NetworkLevel> levels_;
  Tensor all_weights_, all_gradients_;
  Network::Arrays weights_, gradients_, units_;
  NetworkArrays arrays_;
  std::uint64_t first_checksum_ = 0;
};

}  // namespace talweg::detail
