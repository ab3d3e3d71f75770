#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/activation.hpp"

namespace example {

/// What a batch carries through the network. With `laplacian`, a batch of n points has four
/// streams of n rows each: the values, their derivatives in x and in y, and their Laplacians.
enum class Streams { values = 1, laplacian = 4 };

/// The inputs that the Laplacian is over. It leaves out y if that is the time.
enum class Laplacian { in_x = 0, in_x_and_y = 1 };

/// A fully connected network with a linear last layer, and its hand-written derivatives.
template <class T>
class Network {
 public:
  struct Layer {
    Matrix<T> weight, weight_gradient;  ///< (out, in)
    Kokkos::View<T*, Space> bias, bias_gradient;
    Matrix<T> input, output, cotangent;  ///< of the last batch; the output is before activation
  };

  Network(const std::vector<std::int64_t>& widths, Activation activation, std::int32_t seed,
          Laplacian laplacian = Laplacian::in_x_and_y);

  /// Adds "layerK/weight" and "layerK/bias", and for K-FAC "layerK" with those options.
  void add_to(talweg::Optimizer& optimizer, const std::string& layer_options = "") const;

  /// The outputs for `inputs`, which have the rows of each stream in turn.
  Matrix<T> forward(const Matrix<T>& inputs, Streams streams = Streams::values);

  Matrix<T> output() const;

  /// Where to put the loss's derivative with respect to those outputs.
  Matrix<T> output_cotangent() const;

  /// Fills every layer's cotangent from the output's.
  void propagate();

  /// The same, and every gradient.
  void backward();

  /// Gives K-FAC the inputs and cotangents of some points, with their first `streams` streams as
  /// the locations that share a weight.
  void record(talweg::Optimizer& optimizer, std::int64_t first, std::int64_t count,
              Streams streams = Streams::values, int term = 0) const;

  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
  Activation activation_;
  T y_share_;  ///< of the second derivative in y, in the Laplacian
  Streams streams_ = Streams::values;
  std::int64_t rows_ = 0;
};

/// The first `rows` rows.
template <class T>
Matrix<T> top(const Matrix<T>& matrix, std::int64_t rows) {
  return Matrix<T>(matrix.data(), rows, matrix.extent(1));
}

}  // namespace example
