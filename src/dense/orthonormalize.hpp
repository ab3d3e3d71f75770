#pragma once

#include "core/executor.hpp"

namespace talweg::detail {

/// Makes the rows of a dense row-major matrix orthonormal, in order, and multiplies them by `gain`.
/// Its transpose becomes the Q of a QR factorisation whose R has a positive diagonal. The rows must
/// be independent. It works in double, and gives the same bits on any number of threads.
void orthonormalize_rows(const Executor& executor, const Tensor& matrix, double gain);

}  // namespace talweg::detail
