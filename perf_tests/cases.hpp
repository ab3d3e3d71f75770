#pragma once

// One optimizer of each family on the default execution space, with gradients that cost little.

#include <stdexcept>

#include "workloads.hpp"

namespace perf {

using Shapes = std::vector<talweg::Shape>;

/// An optimizer over float tensors of some shapes. With `method=kfac`, each tensor is a dense
/// layer.
class Case {
 public:
  static constexpr std::int64_t examples = 256;

  Case(const std::string& options, const Shapes& shapes) : optimizer_(Space(), options) {
    const bool has_layers = options.find("method=kfac") != std::string::npos;
    for (const talweg::Shape& shape : shapes) {
      const std::string name = "p" + std::to_string(gradients_.size());
      optimizer_.add(name, gaussian(shape), gradients_.emplace_back(gaussian(shape)));
      if (has_layers) {
        layers_.push_back({optimizer_.add_layer(name, name), gaussian({examples, shape[1]}),
                           gaussian({examples, shape[0]})});
      }
    }
  }

  /// New gradients keep the factors of the matrix methods at full rank.
  void draw_gradients() {
    for (const talweg::Tensor& gradient : gradients_) draw(gradient);
  }

  void step() {
    for (const auto& [layer, inputs, cotangents] : layers_) layer.record(inputs, cotangents);
    optimizer_.step();
  }

 private:
  struct Layer {
    talweg::Layer layer;
    talweg::Tensor inputs, cotangents;
  };

  void draw(const talweg::Tensor& tensor) {
    talweg::fill_random(Space(), tensor, {draws_++, 0}, "distribution=normal");
  }

  talweg::Tensor gaussian(const talweg::Shape& shape) {
    const Array& array = arrays_.emplace_back("perf::array", shape.count());
    talweg::Tensor tensor(array.data(), shape, talweg::Tensor(array).memory);
    draw(tensor);
    return tensor;
  }

  std::vector<Array> arrays_;
  std::vector<talweg::Tensor> gradients_;
  std::int64_t draws_ = 0;
  talweg::Optimizer optimizer_;
  std::vector<Layer> layers_;
};

/// L-BFGS on ½·Σ cᵢ·xᵢ² in double, with curvatures cᵢ from 1 to 10⁴. It stays far from its end.
class Search {
 public:
  explicit Search(std::int64_t unknowns)
      : x_("perf::x", unknowns),
        gradient_("perf::gradient", unknowns),
        optimizer_(Space(), "method=lbfgs") {
    Kokkos::deep_copy(x_, 1);
    optimizer_.add("x", x_, gradient_);
    while (!step(evaluate()).accepted || report_.iterations < 12) {
    }
  }

  double evaluate() const {
    const auto x = x_;
    const auto gradient = gradient_;
    double total = 0;
    Kokkos::parallel_reduce(
        "perf::evaluate", Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>(0, x.size()),
        KOKKOS_LAMBDA(std::int64_t i, double& sum) {
          gradient(i) = static_cast<double>(1 + i % 10000) * x(i);
          sum += gradient(i) * x(i) / 2;
        },
        total);
    return total;
  }

  const talweg::StepReport& step(double objective) {
    report_ = optimizer_.step(objective);
    if (!report_.running()) throw std::runtime_error("L-BFGS has ended too early");
    return report_;
  }

 private:
  Kokkos::View<double*, Space> x_, gradient_;
  talweg::Optimizer optimizer_;
  talweg::StepReport report_;
};

}  // namespace perf
