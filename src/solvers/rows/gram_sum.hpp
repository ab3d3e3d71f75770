#pragma once

#include "solvers/rows/workspace.hpp"

namespace talweg::detail {

/// The matrix S = Σ B·Bᵀ, over blocks B and over ranks. It is held either as S itself or, `by_qr`,
/// as the triangle L of S = L·Lᵀ, which QR factorisations build without ever forming S. That takes
/// several times as long, and loses half as many digits.
struct GramSum {
  RowWorkspace& space;
  Matrix square;
  bool by_qr;

  /// Adds one block, which may be transposed. `square` must start as zeros.
  void add(Matrix block) const;

  /// Sums over ranks, and fills both triangles. The ranks merge their L in a tree (Demmel et al.
  /// 2012, arXiv:0808.2664). Collective.
  void combine() const;

  /// Replaces `square` by the L of S + damping·I. Returns the least share of a diagonal entry that
  /// its pivot has kept, which is about 1 over the condition number, or 0 after a failure. By QR,
  /// it returns 1. Collective.
  double factor(double damping) const;
};

}  // namespace talweg::detail
