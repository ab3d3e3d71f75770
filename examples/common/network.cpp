#include "common/network.hpp"

#include <KokkosBlas3_gemm.hpp>

#include <string>

#include "common/vector_loops.hpp"

namespace example {
namespace {

template <class T>
void multiply(const char* transpose_a, const char* transpose_b, const Matrix<T>& a,
              const Matrix<T>& b, const Matrix<T>& product) {
  if (a.size() == 0) {
    Kokkos::deep_copy(Space(), product, 0);  // a rank without samples
  } else {
    KokkosBlas::gemm(transpose_a, transpose_b, T(1), a, b, T(0), product);
  }
}

template <class Body>
WIDEST_VECTORS void for_row(std::int64_t i, std::int64_t columns, const Body& body) {
  EACH_LANE
  for (std::int64_t j = 0; j < columns; ++j) body(i, j);
}

/// Runs `body(row, column)`. A host thread takes whole rows, so that its inner loop vectorises.
template <class Body>
void for_entries(const char* label, std::int64_t rows, std::int64_t columns, const Body& body) {
  if constexpr (std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>) {
    Kokkos::parallel_for(label, Range(0, rows), [=](std::int64_t i) { for_row(i, columns, body); });
  } else {
    Kokkos::parallel_for(
        label, Range(0, rows * columns),
        KOKKOS_LAMBDA(std::int64_t k) { body(k / columns, k % columns); });
  }
}

template <class T>
void add_bias(const Matrix<T>& z, const Kokkos::View<T*, Space>& bias, std::int64_t n) {
  for_entries(
      "network::add_bias", n, bias.extent(0),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) { z(i, j) += bias(j); });
}

template <class T>
void sum_rows(const Matrix<T>& rows, std::int64_t n, const Kokkos::View<T*, Space>& sum) {
  constexpr std::int64_t strip = 16;  // columns that a thread sums together
  const auto columns = static_cast<std::int64_t>(sum.extent(0));
  Kokkos::parallel_for(
      "network::sum_rows", Range(0, (columns + strip - 1) / strip), KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t count = columns - k * strip < strip ? columns - k * strip : strip;
        T total[strip] = {};
        for (std::int64_t i = 0; i < n; ++i) {
          for (std::int64_t j = 0; j < count; ++j) total[j] += rows(i, k * strip + j);
        }
        for (std::int64_t j = 0; j < count; ++j) sum(k * strip + j) = total[j];
      });
}

///   a = σ(z),   aₓ = σ′zₓ,   a_y = σ′z_y,   Δa = σ′Δz + σ″(zₓ² + z_y²)
template <class T>
void activate(Activation activation, Streams streams, T y_share, std::int64_t n, const Matrix<T>& z,
              const Matrix<T>& a) {
  for_entries(
      "network::activate", n, z.extent(1), KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
        a(i, j) = Jet<T>::apply(activation, z(i, j));
      });
  if (streams == Streams::values) return;
  for_entries(
      "network::activate_derivatives", n, z.extent(1),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
        const Jet<T> s = Jet<T>::at(activation, a(i, j));
        const T zx = z(n + i, j);
        const T zy = z(2 * n + i, j);
        a(n + i, j) = s.first * zx;
        a(2 * n + i, j) = s.first * zy;
        a(3 * n + i, j) = s.first * z(3 * n + i, j) + s.second * (zx * zx + y_share * zy * zy);
      });
}

/// The adjoint of `activate`: turns the cotangent d of a into that of z.
template <class T>
void pull_back(Activation activation, Streams streams, T y_share, std::int64_t n,
               const Matrix<T>& z, const Matrix<T>& a, const Matrix<T>& d) {
  if (streams == Streams::values) {
    for_entries(
        "network::pull_back", n, z.extent(1), KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
          d(i, j) *= Jet<T>::at(activation, a(i, j)).first;
        });
    return;
  }
  for_entries(
      "network::pull_back_derivatives", n, z.extent(1),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
        const Jet<T> s = Jet<T>::at(activation, a(i, j));
        const T zx = z(n + i, j);
        const T zy = z(2 * n + i, j);
        const T dx = d(n + i, j);
        const T dy = d(2 * n + i, j);
        const T dl = d(3 * n + i, j);
        d(i, j) = s.first * d(i, j) + s.second * (dx * zx + dy * zy + dl * z(3 * n + i, j)) +
                  s.third * dl * (zx * zx + y_share * zy * zy);
        d(n + i, j) = s.first * dx + 2 * s.second * zx * dl;
        d(2 * n + i, j) = s.first * dy + 2 * s.second * y_share * zy * dl;
        d(3 * n + i, j) = s.first * dl;
      });
}

template <class T>
void reserve(Matrix<T>& matrix, const char* label, std::int64_t rows, std::size_t columns) {
  if (static_cast<std::int64_t>(matrix.extent(0)) < rows || matrix.extent(1) != columns) {
    matrix = Matrix<T>(std::string(label), rows, columns);
  }
}

}  // namespace

template <class T>
Network<T>::Network(const std::vector<std::int64_t>& widths, Activation activation,
                    std::int32_t seed, Laplacian laplacian)
    : activation_(activation), y_share_(static_cast<int>(laplacian)) {
  for (std::size_t k = 1; k < widths.size(); ++k) {
    Layer& layer = layers_.emplace_back();
    layer.weight = Matrix<T>("network::weight", widths[k], widths[k - 1]);
    layer.weight_gradient = Matrix<T>("network::weight_gradient", widths[k], widths[k - 1]);
    layer.bias = Kokkos::View<T*, Space>("network::bias", widths[k]);
    layer.bias_gradient = Kokkos::View<T*, Space>("network::bias_gradient", widths[k]);
    talweg::fill_random(Space(), layer.weight,
                        talweg::derive_seed({seed, 0}, "layer" + std::to_string(k - 1)),
                        "distribution=glorot_uniform");
  }
}

template <class T>
void Network<T>::add_to(talweg::Optimizer& optimizer, const std::string& layer_options) const {
  const bool is_kfac = optimizer.resolved_options().rfind("method=kfac", 0) == 0;
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const std::string prefix = "layer" + std::to_string(k);
    optimizer.add(prefix + "/weight", layers_[k].weight, layers_[k].weight_gradient);
    optimizer.add(prefix + "/bias", layers_[k].bias, layers_[k].bias_gradient);
    if (is_kfac) optimizer.add_layer(prefix, prefix + "/weight", prefix + "/bias", layer_options);
  }
}

template <class T>
Matrix<T> Network<T>::forward(const Matrix<T>& inputs, Streams streams) {
  streams_ = streams;
  rows_ = static_cast<std::int64_t>(inputs.extent(0));
  const std::int64_t n = rows_ / static_cast<int>(streams);
  layers_.front().input = inputs;
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    Layer& layer = layers_[k];
    reserve(layer.output, "network::output", rows_, layer.bias.extent(0));
    reserve(layer.cotangent, "network::cotangent", rows_, layer.bias.extent(0));
    multiply("N", "T", top(layer.input, rows_), layer.weight, top(layer.output, rows_));
    add_bias(layer.output, layer.bias, n);
    if (k + 1 == layers_.size()) break;
    reserve(layers_[k + 1].input, "network::input", rows_, layer.bias.extent(0));
    activate(activation_, streams, y_share_, n, layer.output, layers_[k + 1].input);
  }
  return output();
}

template <class T>
Matrix<T> Network<T>::output() const {
  return top(layers_.back().output, rows_);
}

template <class T>
Matrix<T> Network<T>::output_cotangent() const {
  return top(layers_.back().cotangent, rows_);
}

template <class T>
void Network<T>::propagate() {
  const std::int64_t n = rows_ / static_cast<int>(streams_);
  for (std::size_t k = layers_.size() - 1; k > 0; --k) {
    const Layer& layer = layers_[k];
    const Layer& below = layers_[k - 1];
    multiply("N", "N", top(layer.cotangent, rows_), layer.weight, top(below.cotangent, rows_));
    pull_back(activation_, streams_, y_share_, n, below.output, layer.input, below.cotangent);
  }
}

template <class T>
void Network<T>::backward() {
  propagate();
  for (const Layer& layer : layers_) {
    const Matrix<T> cotangent = top(layer.cotangent, rows_);
    multiply("T", "N", cotangent, top(layer.input, rows_), layer.weight_gradient);
    sum_rows(cotangent, rows_ / static_cast<int>(streams_), layer.bias_gradient);
  }
}

template <class T>
void Network<T>::record(talweg::Optimizer& optimizer, std::int64_t first, std::int64_t count,
                        Streams streams, int term) const {
  const std::int64_t n = rows_ / static_cast<int>(streams_);
  const auto by_point = [&](const Matrix<T>& rows) {
    const auto width = static_cast<std::int64_t>(rows.extent(1));
    return talweg::Tensor(rows.data() + first * width, {count, static_cast<int>(streams), width},
                          {width, n * width, 1}, talweg::Tensor(rows).memory);
  };
  for (std::size_t k = 0; k < layers_.size(); ++k)
    optimizer.layer("layer" + std::to_string(k))
        .record(by_point(layers_[k].input), by_point(layers_[k].cotangent), {0, term});
}

template class Network<float>;
template class Network<double>;

}  // namespace example
