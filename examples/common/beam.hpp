#pragma once

#include "common/strip.hpp"

namespace example {

/// The right half of a simply supported beam in plane stress, with bilinear square elements and
/// Poisson's ratio 0.3. Its left edge is the line of symmetry, and its lower right corner rests on
/// a roller.
class Beam {
 public:
  explicit Beam(const Strip& strip);

  /// A unit force that pushes down on the top edge, at that node.
  struct Load {
    Strip::Index x;
    Matrix<double> displacement;  ///< from the last solve, which the next one starts from
  };

  Load load_at(Strip::Index x) const { return {x, strip_.node_field("displacement")}; }

  /// Solves by conjugate gradients, for cells with these Young's moduli, whose ghosts must be
  /// filled. Returns the compliance, or NaN if the solve fails, and sets its derivatives by the
  /// moduli.
  double compliance(const Matrix<double>& moduli, const Load& load,
                    const Matrix<double>& derivatives) const;

  /// product ← K·u on the nodes that are free to move. Returns uᵀKu.
  double multiply(const Matrix<double>& moduli, const Matrix<double>& u,
                  const Matrix<double>& product) const;

 private:
  Strip strip_;
  Matrix<double>
      element_;  ///< a unit cell's stiffness; corner (a, b) has rows 4a + 2b and the next
  Matrix<double> residual_, direction_, product_, inverse_diagonal_;
};

}  // namespace example
