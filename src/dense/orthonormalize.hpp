#pragma once

#include "core/executor.hpp"

namespace talweg::detail {

/// Makes the rows of a dense row-major matrix orthonormal, in order, and multiplies them by `gain`.
/// Apart from `gain`, the matrix's transpose becomes the Q of a QR factorisation whose R has a
/// positive diagonal. The rows must be linearly independent. The arithmetic is in double, and gives
/// the same bits on any number of threads.
void orthonormalize_rows(const Executor& executor, const Tensor& matrix, double gain);

}  // namespace talweg::detail
