#pragma once

#include <complex>

#include "support/algebra.hpp"

namespace test {

/// A small network, with K-FAC as its optimizer. Its derivatives are complex steps, which are exact
/// to rounding. Each rank takes an uneven share of a batch, and on three or more one has none.
class TinyNetwork {
 public:
  /// "dense", "conv" or "repeated", as in reference/make_kfac_references.py, or "linear".
  TinyNetwork(std::string network, std::string loss, const talweg::Options& options,
              const talweg::Communicator& communicator, const std::string& curvature = "auto",
              ScalarType type = ScalarType::float64);
  TinyNetwork(const TinyNetwork&) = delete;
  TinyNetwork& operator=(const TinyNetwork&) = delete;

  static constexpr std::int64_t batch = 6;

  Values get() const;
  void set(const Values& flat) const;

  /// Fills the gradients, records what is wanted, and returns this rank's loss.
  double evaluate(const Values& inputs, const Values& targets);

  /// On a batch that follows from the step count.
  talweg::StepReport step();

  Optimizer optimizer;
  std::string estimator = "exact";

 private:
  using Complex = std::complex<double>;
  using Vector = std::vector<Complex>;

  /// A layer's inputs and outputs for one example.
  struct Trace {
    Vector inputs, outputs;
  };

  /// `nudged` is added to as a layer's output is computed: (layer, index).
  Vector forward(const Vector& parameters, std::int64_t example, std::vector<Trace>& traces,
                 std::pair<int, std::int64_t> nudged = {-1, 0}) const;
  Matrix predictions() const;
  Matrix jacobian(std::int64_t example,
                  int layer) const;  ///< by its outputs, or by all parameters if −1
  double loss() const;
  std::vector<Matrix> cotangents(const std::string& kind) const;
  void record();
  void multiply(const std::map<std::string, talweg::ProductArrays>& arrays) const;

  std::string network_, loss_;
  ScalarType type_;
  std::vector<Shape> weights_, input_shapes_, output_shapes_;
  std::vector<Field> values_, gradients_;
  std::int64_t first_ = 0, count_ = batch;
  Values inputs_, targets_;
};

}  // namespace test
