#pragma once

#include <cmath>
#include <numeric>

#include <talweg/copy.hpp>

#include "support/field.hpp"

namespace test {

using talweg::Network;

/// A pressure in Pa, a length in m and a constant, with a heat flux in W/m² and a tiny strain.
struct Samples {
  Field inputs, targets;

  /// The points [first, end) of one endless list.
  Samples(std::int64_t first, std::int64_t end, Layout layout = Layout::right)
      : inputs({end - first, 3}, ScalarType::float64, layout),
        targets({end - first, 2}, ScalarType::float64, layout) {
    Values x;
    Values y;
    for (std::int64_t i = first; i < end; ++i) {
      const double a = std::sin(1.0 + 7 * i);
      const double b = std::cos(2.0 + 3 * i);
      x.insert(x.end(), {101325 + 40 * a, 2e-7 * b, 9.81});
      y.insert(y.end(), {3e6 + 1e5 * std::sin(2 * a + b), 1e-9 * a * b});
    }
    inputs.set(x);
    targets.set(y);
  }

  /// This rank's part of `count` points. The parts are uneven, and rank 1 has none.
  static Samples shared(std::int64_t count) {
    const auto edge = [&](int r) {
      return r == ranks()             ? count
             : r == 1 && ranks() == 2 ? count
                                      : (r == 2 ? 1 : r) * count / (ranks() + 1);
    };
    return {edge(rank()), edge(rank() + 1)};
  }

  bool standardize(Network& network) const {
    return network.standardize(inputs.tensor(), targets.tensor());
  }
  double backpropagate(Network& network) const {
    return network.backpropagate(inputs.tensor(), targets.tensor());
  }
  double loss(const Network& network) const {
    return network.loss(inputs.tensor(), targets.tensor());
  }
  Values predict(const Network& network) const {
    const Field outputs(targets.tensor().shape);
    network.predict(inputs.tensor(), outputs.tensor());
    return outputs.get();
  }
};

/// All entries of some arrays on the execution space, in the order of their names.
inline Values entries_of(const Network::Arrays& arrays) {
  Values all;
  for (const auto& [name, array] : arrays) {
    const Field field(array.shape, array.type);
    talweg::copy(Space(), field, array);
    for (const double entry : field.get()) all.push_back(entry);
  }
  return all;
}

inline void set_entries(const Network::Arrays& arrays, const Values& all) {
  auto next = all.begin();
  for (const auto& [name, array] : arrays) {
    const Field field(array.shape, array.type);
    talweg::copy(Space(), array, field.set({next, next + array.size()}));
    Space().fence();
    next += array.size();
  }
}

}  // namespace test
