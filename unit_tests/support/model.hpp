#pragma once

#include <string>
#include <vector>

#include "support/field.hpp"

namespace test {

/// An optimizer with parameters "p0", "p1", …, whose values and gradients follow from seeds.
struct Model {
  static std::vector<Shape> usual_shapes() { return {{}, {7}, {0, 3}, {5, 3}, {2, 3, 4}}; }

  explicit Model(const talweg::Options& options, const talweg::Communicator& communicator = {},
                 const std::vector<Shape>& shapes = usual_shapes(),
                 ScalarType type = ScalarType::float64, Layout layout = Layout::right)
      : optimizer(Space(), communicator, options) {
    for (const Shape& shape : shapes) {
      values.emplace_back(shape, type, layout).set(random_values(shape.count(), values.size()));
      gradients.emplace_back(shape, type, layout);
      optimizer.add("p" + std::to_string(values.size() - 1), values.back(), gradients.back());
    }
  }

  /// The gradient of parameter `index` at the next step. `source` stands for a rank's data.
  Values next_gradient(std::size_t index, int source = 0) const {
    const auto step = static_cast<std::uint64_t>(optimizer.step_count());
    return random_values(values[index].size(), (step + 1) * 1000003 + index * 101 + source);
  }

  void fill_gradients(int source = 0) const {
    for (std::size_t i = 0; i < gradients.size(); ++i) gradients[i].set(next_gradient(i, source));
  }

  Model& run(int steps, int source = 0) {
    for (int step = 0; step < steps; ++step) {
      fill_gradients(source);
      optimizer.step();
    }
    return *this;
  }

  /// Every parameter, end to end.
  Values flat() const {
    Values all;
    for (const Field& field : values) {
      for (const double value : field.get()) all.push_back(value);
    }
    return all;
  }

  std::vector<Field> values, gradients;
  Optimizer optimizer;
};

}  // namespace test
