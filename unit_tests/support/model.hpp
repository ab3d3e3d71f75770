#pragma once

#include <string>
#include <tuple>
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
    for (std::size_t i = 0;
         i < shapes.size() && optimizer.resolved_options().rfind("method=kfac", 0) == 0; ++i) {
      const Shape& shape = shapes[i];
      if (shape.rank() < 1 || shape.rank() > 2 || shape.count() < 2 ||
          optimizer.get("shard_state") != 0)
        continue;
      const std::string name = "p" + std::to_string(i);
      const auto examples = [&](std::int64_t width) {
        return Field({9, width}, type).set(random_values(9 * width, width));
      };
      layers.emplace_back(optimizer.add_layer(name, name), examples(shape[shape.rank() - 1]),
                          examples(shape[0]));
    }
  }

  /// For K-FAC, with the same statistics each time.
  talweg::StepReport step() {
    for (const auto& [layer, inputs, cotangents] : layers) layer.record(inputs, cotangents);
    return optimizer.step();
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
    for (; steps > 0; --steps) {
      fill_gradients(source);
      step();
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
  std::vector<std::tuple<talweg::Layer, Field, Field>> layers;
};

}  // namespace test
