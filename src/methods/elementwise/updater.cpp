#include "methods/elementwise/updater.hpp"

#include "core/text.hpp"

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

std::string kernel_label(const Batch& batch, std::string_view phase) {
  return concat("talweg::", batch.turns.front()->recipe->method->name, "::", phase);
}

}  // namespace talweg::detail
