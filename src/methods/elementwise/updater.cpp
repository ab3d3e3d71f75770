#include "methods/elementwise/updater.hpp"

namespace talweg::detail {

Sweep elementwise_sweep(const Executor& executor, const Batch& batch) {
  Sweep::Builder segments;
  for (const Piece& piece : batch.pieces) {
    std::vector<Tensor> operands{piece.values, piece.gradient};
    operands.insert(operands.end(), piece.state.begin(), piece.state.end());
    segments.add(piece.owner, operands);
  }
  return {executor, std::move(segments)};
}

}  // namespace talweg::detail
