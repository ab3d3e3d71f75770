#pragma once

#include "algebra/batch.hpp"

namespace talweg::detail {

/// Converts one piece of a parameter between the caller's units and a solver's unknowns. No call is
/// collective, and only the constructor allocates.
class LogarithmicPiece {
 public:
  /// Points `piece` at the arrays that the solver is to see. With `needs_scales`, an entry that is
  /// not logarithmic and has no scale gets its size at the start as one.
  LogarithmicPiece(const Executor& executor, Piece& piece, Logarithms arrays,
                   const ParameterStep& step, bool needs_scales);

  const ParameterStep& step() const { return *step_; }
  const Piece& converted() const { return converted_; }

  /// Converts the bounds and the scales, and before the first step takes the start as the
  /// reference. Throws if an entry has no logarithm.
  void set_up() const;

  /// A prior's means as unknowns. Throws if one has no logarithm.
  Tensor convert_prior(const Tensor& means, const Tensor& deviations) const;

  /// Follows any entry that the caller has changed.
  void read_point() const;
  void read_gradients() const;
  void write_point() const;

  /// Multiplies a state vector by the derivatives of the caller's entries, or divides it by them.
  void scale_state(std::int64_t vector, bool divides) const;

  /// Those derivatives at the accepted point.
  std::vector<double> accepted_slopes() const;

  /// What kernels capture.
  struct View;

 private:
  View view() const;
  Tensor new_array() const;

  const Executor* executor_;
  const ParameterStep* step_;
  Piece callers_, converted_;
  Logarithms arrays_;
  bool needs_scales_;
};

}  // namespace talweg::detail
