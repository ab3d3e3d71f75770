#include "common/poisson_rows.hpp"

namespace example {
namespace {

std::int64_t count_weights(const Network<double>& network) {
  std::int64_t count = 0;
  for (const auto& layer : network.layers()) count += layer.weight.size() + layer.bias.size();
  return count;
}

void fill_row_weights(const Kokkos::View<double*, Space>& weights, const Collocation& points) {
  Kokkos::parallel_for(
      "rows::weights", Range(0, points.count),
      KOKKOS_LAMBDA(std::int64_t i) { weights(i) = points.weight(i); });
}

/// A point's derivative by a weight adds up its four streams. Only the values have a bias.
void fill_layer_columns(const Matrix<double>& jacobian, std::int64_t first,
                        const Network<double>::Layer& layer) {
  const auto n = static_cast<std::int64_t>(jacobian.extent(0));
  const auto outputs = static_cast<std::int64_t>(layer.weight.extent(0));
  const auto inputs = static_cast<std::int64_t>(layer.weight.extent(1));
  Kokkos::parallel_for(
      "rows::jacobian", Range(0, n * outputs), KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t i = k / outputs;
        const std::int64_t out = k % outputs;
        for (std::int64_t in = 0; in < inputs; ++in) {
          double sum = 0;
          for (std::int64_t row = i; row < 4 * n; row += n)
            sum += layer.cotangent(row, out) * layer.input(row, in);
          jacobian(i, first + out * inputs + in) = sum;
        }
        jacobian(i, first + outputs * inputs + out) = layer.cotangent(i, out);
      });
}

}  // namespace

PoissonRows::PoissonRows(const Network<double>& network, const Collocation& points)
    : residuals("rows::residuals", points.count),
      weights("rows::weights", points.count),
      jacobian("rows::jacobian", points.count, count_weights(network)) {
  fill_row_weights(weights, points);
}

void PoissonRows::bind_to(talweg::Optimizer& optimizer, const Network<double>& network) const {
  optimizer.residuals(residuals);
  optimizer.row_weights(weights);
  const talweg::Tensor all = jacobian;
  const std::int64_t rows = all.shape[0];
  const std::int64_t width = all.shape[1];
  double* next = jacobian.data();
  for (std::size_t k = 0; k < network.layers().size(); ++k) {
    const talweg::Shape shape = talweg::Tensor(network.layers()[k].weight).shape;
    const std::string prefix = "layer" + std::to_string(k);
    optimizer.parameter(prefix + "/weight")
        .jacobian({next, {rows, shape[0], shape[1]}, {width, shape[1], 1}, all.memory});
    next += shape.count();
    optimizer.parameter(prefix + "/bias")
        .jacobian({next, {rows, shape[0]}, {width, 1}, all.memory});
    next += shape[0];
  }
}

void PoissonRows::fill(Network<double>& network, const Collocation& points,
                       bool with_jacobian) const {
  const Matrix<double> u = network.forward(points.inputs, Streams::laplacian);
  const auto r = residuals;
  Kokkos::parallel_for(
      "rows::residuals", Range(0, points.count),
      KOKKOS_LAMBDA(std::int64_t i) { r(i) = u(points.output_row(i), 0) + points.source(i); });
  if (!with_jacobian) return;
  propagate_from_residuals(network, points);
  std::int64_t first = 0;
  for (const auto& layer : network.layers()) {
    fill_layer_columns(jacobian, first, layer);
    first += layer.weight.size() + layer.bias.size();
  }
}

}  // namespace example
