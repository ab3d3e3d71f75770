#pragma once

// A fully connected network that any optimizer can train. See docs/networks.md.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <talweg/evaluator.hpp>
#include <talweg/optimizer.hpp>

namespace talweg {

namespace detail {
struct NetworkParts;
}

/// One term of a loss that has several, each with its own points.
struct LossTerm {
  /// Term 0 begins an evaluation, and each later term adds to it.
  int number = 0;

  /// How many points this term has on all ranks together. A loss of one term may leave it at 0.
  std::int64_t all_points = 0;
};

/// A fully connected network whose last layer is linear. A copy refers to the same network.
///
/// Inputs are (points, features) and outputs are (points, outputs), in your own units, in float or
/// double, and in any layout. An axis of length 1 may be left out, except that of the points. Work
/// may still be queued on the execution-space instance when a call returns. Destroy the network
/// before Kokkos::finalize.
class Network {
 public:
  /// Arrays by the names that PyTorch's `nn.Sequential` gives them: "0.weight", "0.bias",
  /// "2.weight" and so on.
  using Arrays = std::map<std::string, Tensor>;

  /// `widths` counts the inputs, the neurons of each hidden layer, and the outputs.
  /// docs/options.md lists the options.
  Network(const Execution& execution, const std::vector<std::int64_t>& widths,
          const Options& options = {});

  /// Measures the mean and the deviation of each input and each target, over all ranks of the
  /// optimizer. The weights then work on standardized values. A network that has been standardized
  /// or trained stays as it is, and the result is then false. Collective.
  bool standardize(const TensorRef& inputs, const TensorRef& targets = {});

  /// Fills `outputs`. With `loss=cross_entropy`, they are logits.
  void predict(const TensorRef& inputs, const TensorRef& outputs) const;

  /// Fills `results`, (points, terms, outputs), with the terms that `wanted` lists, such as
  /// "value d0 d0d1 d0d0+d1d1", where d0 is the derivative by input 0.
  void differentiate(const TensorRef& inputs, std::string_view wanted,
                     const TensorRef& results) const;

  /// The number of terms that `wanted` lists.
  std::int64_t count_terms(std::string_view wanted) const;

  /// The mean loss of these points. It changes nothing.
  double loss(const TensorRef& inputs, const TensorRef& targets) const;

  /// Returns the mean loss of these points, and gives the optimizer all that its next step wants.
  /// Every rank calls it, with any number of points, and passes the result to `step`.
  double backpropagate(const TensorRef& inputs, const TensorRef& targets, LossTerm term = {});

  /// The same with targets, (points, terms, outputs), for the terms that `wanted` lists. A
  /// derivative's error counts as that of the standardized output by the standardized inputs.
  double backpropagate_terms(const TensorRef& inputs, std::string_view wanted,
                             const TensorRef& targets, LossTerm term = {});

  /// The same for the mean of ½‖r‖², where you have computed the residuals r, (points, residuals),
  /// from the terms that `wanted` lists. `slopes`, (points, residuals, terms, outputs), holds their
  /// derivatives by those terms.
  double backpropagate_residuals(const TensorRef& inputs, std::string_view wanted,
                                 const TensorRef& residuals, const TensorRef& slopes,
                                 LossTerm term = {});

  /// For an objective of your own: takes its derivatives by the outputs, and fills the gradients,
  /// or with `add` adds to them. `input_cotangents`, if given, gets its derivatives by the inputs.
  void backward(const TensorRef& inputs, const TensorRef& cotangents,
                const TensorRef& input_cotangents = {}, bool add = false);

  /// The same for an objective of the terms that `wanted` lists, with cotangents of (points, terms,
  /// outputs).
  void backward_terms(const TensorRef& inputs, std::string_view wanted, const TensorRef& cotangents,
                      const TensorRef& input_cotangents = {}, bool add = false);

  /// A handle that evaluates one point inside your own kernel. It throws unless the weights are of
  /// type `Real`, and no width exceeds `Widest`.
  template <class Real = float, int Widest = 64>
  Evaluator<Real, Widest> evaluator() const {
    return Evaluator<Real, Widest>(arrays_for_kernel(scalar_type_of<Real>(), Widest));
  }

  /// Copies of the weights in host memory, with the standardization folded into the first and the
  /// last layer. A plain `nn.Sequential` gives the same outputs with them.
  Arrays state_dict() const;

  /// Makes the network the function that such weights describe. It needs every name, and no other.
  void load_state_dict(const Arrays& arrays);

  /// The arrays that the optimizer updates, which work on standardized values.
  const Arrays& weights() const;

  /// This rank's gradients by those arrays.
  const Arrays& gradients() const;

  /// Whether the loss is the cross-entropy.
  bool classifies() const;

  /// The widths that the network was made with.
  const std::vector<std::int64_t>& widths() const;

 private:
  friend class Optimizer;
  detail::NetworkArrays arrays_for_kernel(ScalarType type, int widest) const;

  std::shared_ptr<detail::NetworkParts> parts_;
};

}  // namespace talweg
