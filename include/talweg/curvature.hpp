#pragma once

// What K-FAC, L-BFGS and Newton take from the caller. See docs/kfac.md and docs/newton.md.

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <talweg/execution.hpp>
#include <talweg/kokkos.hpp>
#include <talweg/options.hpp>
#include <talweg/random.hpp>

namespace talweg {

namespace detail {
class Engine;
}

/// Which part of a layer's statistics a call of Layer::record brings.
struct Pass {
  /// 0 brings new examples. A later pass brings other cotangents of the same examples, as each
  /// column of the exact Gauss-Newton matrix does.
  int number = 0;

  /// With `terms=2`, which term of the loss these examples belong to: 0 or 1.
  int term = 0;
};

/// A handle on a layer, valid while its optimizer lives.
class Layer {
 public:
  /// Adds some examples to this step's statistics: the layer's inputs, and the cotangents of its
  /// outputs under each example's own loss. The first axis counts examples, and may be empty. It is
  /// not collective, keeps no pointer, and does nothing unless Optimizer::wants_statistics.
  void record(const Tensor& inputs, const Tensor& cotangents, Pass pass = {}) const;

  /// The layer's name.
  const std::string& name() const { return name_; }

 private:
  friend class Optimizer;
  Layer(detail::Engine& engine, std::string name) : engine_(&engine), name_(std::move(name)) {}

  detail::Engine* engine_;
  std::string name_;
};

/// A parameter's part in a product that the caller computes. Both arrays are Talweg's own, and
/// have the shape of this rank's array, without gaps. For K-FAC they are row-major. For a solver,
/// their axes are in the parameter's own order in memory.
struct ProductArrays {
  Tensor direction;  ///< to read
  Tensor product;    ///< to fill
};

/// Multiplies a direction by a matrix, and gets the arrays of each parameter by name. K-FAC passes
/// only the parameters in layers. A product with the curvature is this rank's part, scaled as its
/// gradient is.
using CurvatureProduct = std::function<void(const std::map<std::string, ProductArrays>&)>;

/// This rank's objective on the step's batch, at the parameters' present values. It must leave the
/// gradients alone.
using LossFunction = std::function<double()>;

/// Turns predictions, (examples, outputs), into the cotangents to back-propagate for K-FAC's
/// statistics, and returns how many passes the estimator has. docs/options.md lists the options.
/// A draw depends only on the seed and on its example's index, which for row 0 is `first_example`.
/// Only `estimator=empirical` needs `targets`: reals like the predictions, or one integer class for
/// each example.
int fill_cotangents(const Execution& execution, const Tensor& cotangents, const Tensor& predictions,
                    const Options& options, Seed seed = {}, std::int64_t first_example = 0,
                    const Tensor& targets = {});

}  // namespace talweg
