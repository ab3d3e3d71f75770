#include "network/model.hpp"

#include <algorithm>

#include <talweg/random.hpp>

#include "core/errors.hpp"
#include "kernels/copy.hpp"
#include "kernels/inspect.hpp"
#include "problem/network_names.hpp"

namespace talweg::detail {
namespace {

// Within these, every index into a level or into the weights fits an int.
constexpr std::int64_t widest_layer = 1 << 16;
constexpr std::int64_t most_weights = 1 << 30;

/// Returns the number of weights and biases.
std::int64_t lay_out(const std::vector<std::int64_t>& widths, std::vector<NetworkLevel>& levels) {
  if (widths.size() < 2)
    fail(ErrorCode::invalid_argument, "a network needs at least two widths: inputs and outputs");
  std::int64_t neurons = 0;
  std::int64_t weights = 0;
  for (const std::int64_t width : widths) {
    if (width < 1 || width > widest_layer)
      fail(ErrorCode::invalid_argument, "a network's width is ", width, "; it must be from 1 to ",
           widest_layer);
    const std::int64_t own = levels.empty() ? 0 : width * (levels.back().width + 1);
    levels.push_back({static_cast<int>(width), neurons, weights});
    neurons += width;
    weights += own;
    if (weights > most_weights)
      fail(ErrorCode::invalid_argument, "a network may have at most ", most_weights, " weights");
  }
  return weights;
}

Tensor part_of(const Tensor& all, std::int64_t first, const Shape& shape) {
  Tensor part = dense_tensor(advance(all.data, all.type, first), all.type, shape, all.memory);
  part.owner = all.owner;
  return part;
}

}  // namespace

Model::Model(const Execution& execution, std::vector<std::int64_t> widths, const Options& options)
    : executor_(execution),
      options_(read_options<NetworkOptions>(options, "a network")),
      widths_(std::move(widths)) {
  std::vector<NetworkLevel> levels;
  const std::int64_t count = lay_out(widths_, levels);
  widest_ = *std::max_element(widths_.begin(), widths_.end());
  levels_ = {executor_, "talweg::network::levels", std::move(levels)};
  const bool is_double = options_.precision == NetworkOptions::Precision::float64;
  const ScalarType real = is_double ? ScalarType::float64 : ScalarType::float32;
  all_weights_ = executor_.allocate("talweg::network::weights", real, {count});
  all_gradients_ = executor_.allocate("talweg::network::gradients", real, {count});
  for (const bool is_gradient : {false, true}) {
    const Tensor& all = is_gradient ? all_gradients_ : all_weights_;
    Network::Arrays& named = is_gradient ? gradients_ : weights_;
    fill(executor_, all, 0);
    for (int k = 0; k < layers(); ++k) {
      const Shape shape{widths_[k + 1], widths_[k]};
      const std::int64_t first = level(k + 1).first_weight;
      named[weight_name(k)] = part_of(all, first, shape);
      named[bias_name(k)] = part_of(all, first + shape.count(), {shape[0]});
    }
  }
  std::vector<const double*> units;
  for (const char* name : unit_names) {
    const Tensor& array = units_[name] = executor_.allocate(
        "talweg::network::units", ScalarType::float64, {units.size() < 2 ? inputs() : outputs()});
    fill(executor_, array, static_cast<double>(units.size() % 2));
    units.push_back(static_cast<const double*>(array.data));
  }
  arrays_ = {&levels_.input()[0],
             layers(),
             options_.activation,
             all_weights_.data,
             units[0],
             units[1],
             units[2],
             units[3]};
  draw_weights();
}

void Model::draw_weights() {
  for (int k = 0; k < layers(); ++k) {
    fill_random(
        executor_.execution(), weights_.at(weight_name(k)),
        derive_seed({options_.seed, 0}, concat("layer", k)),
        Options("distribution=glorot_uniform").set("gain", k == 0 ? options_.first_gain : 1));
  }
  first_checksum_ = checksum(executor_, all_weights_);
}

std::int64_t Model::factor_count() const {
  std::int64_t count = 0;
  for (int k = 0; k < layers(); ++k)
    count += (widths_[k] + 1) * (widths_[k] + 1) + widths_[k + 1] * widths_[k + 1];
  if (count > most_weights)
    fail(ErrorCode::invalid_argument, "a network's Kronecker factors may have at most ",
         most_weights, " entries");
  return count;
}

bool Model::has_first_weights() const {
  return checksum(executor_, all_weights_) == first_checksum_;
}

}  // namespace talweg::detail
