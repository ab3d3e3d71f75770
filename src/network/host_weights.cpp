#include "network/host_weights.hpp"

#include <cfloat>
#include <cmath>

#include "core/errors.hpp"
#include "core/tensors.hpp"
#include "kernels/copy.hpp"
#include "problem/network_names.hpp"

namespace talweg::detail {
namespace {

Tensor host_copy(const std::vector<double>& values, const Tensor& like) {
  return with_real_type(like.type, [&](auto zero) {
    const auto own = std::make_shared<std::vector<decltype(zero)>>(values.begin(), values.end());
    Tensor copy(own->data(), like.shape);
    copy.owner = own;
    return copy;
  });
}

void overwrite(const Executor& executor, const Tensor& to, const Tensor& from) {
  executor.upload(to.data, from.data, to.size() * size_of(to.type));
  executor.fence();
}

}  // namespace

HostWeights::HostWeights(const Executor& executor, const Arrays& weights, const Arrays& units) {
  for (const auto& [name, array] : weights) values_[name] = to_host<double>(executor, array);
  inputs = Units::plain(weights.at(weight_name(0)).shape[1]);
  outputs = Units::plain(weights.at(bias_name(length(weights) / 2 - 1)).size());
  if (units.empty()) return;
  const auto read = [&](int k) { return to_host<double>(executor, units.at(unit_names[k])); };
  inputs = {read(0), read(1)};
  outputs = {read(2), read(3)};
}

void HostWeights::express_in(const Units& new_inputs, const Units& new_outputs) {
  std::vector<double>& first = values_[weight_name(0)];
  std::vector<double>& first_bias = values_[bias_name(0)];
  const std::size_t count = inputs.mean.size();
  for (std::size_t k = 0; k < first.size(); ++k) {
    const std::size_t i = k % count;
    first_bias[k / count] += first[k] * (new_inputs.mean[i] - inputs.mean[i]) / inputs.scale[i];
    first[k] *= new_inputs.scale[i] / inputs.scale[i];
  }
  std::vector<double>& last = values_[weight_name(length(values_) / 2 - 1)];
  std::vector<double>& last_bias = values_[bias_name(length(values_) / 2 - 1)];
  const std::size_t depth = last.size() / last_bias.size();
  for (std::size_t row = 0; row < last_bias.size(); ++row) {
    const double factor = outputs.scale[row] / new_outputs.scale[row];
    for (std::size_t k = 0; k < depth; ++k) last[row * depth + k] *= factor;
    last_bias[row] = factor * last_bias[row] +
                     (outputs.mean[row] - new_outputs.mean[row]) / new_outputs.scale[row];
  }
  inputs = new_inputs;
  outputs = new_outputs;
}

void HostWeights::express_plainly() {
  express_in(Units::plain(inputs.mean.size()), Units::plain(outputs.mean.size()));
}

void HostWeights::write_weights(const Executor& executor, const Arrays& to) const {
  for (const auto& [name, copy] : copies(to)) overwrite(executor, to.at(name), copy);
}

void HostWeights::write_units(const Executor& executor, const Arrays& to) const {
  const std::array all{&inputs.mean, &inputs.scale, &outputs.mean, &outputs.scale};
  for (std::size_t k = 0; k < all.size(); ++k) {
    const Tensor& array = to.at(unit_names[k]);
    overwrite(executor, array, host_copy(*all[k], array));
  }
}

HostWeights::Arrays HostWeights::copies(const Arrays& like) const {
  Arrays arrays;
  for (const auto& [name, array] : like) {
    for (const double entry : values_.at(name)) {
      if (array.type == ScalarType::float32 && std::abs(entry) > FLT_MAX && std::isfinite(entry))
        fail(ErrorCode::invalid_argument, "in these units, ", quote(name), " has the entry ", entry,
             ", which no float holds; use precision=double");
    }
    arrays[name] = host_copy(values_.at(name), array);
  }
  return arrays;
}

void take_plain_weights(const Executor& executor, const HostWeights::Arrays& plain,
                        const HostWeights::Arrays& weights, const HostWeights::Arrays& units) {
  const HostWeights present(executor, weights, units);
  HostWeights given(executor, plain, {});
  given.express_in(present.inputs, present.outputs);
  given.write_weights(executor, weights);
}

}  // namespace talweg::detail
