#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// Does for blocks what Fading does for single elements: it sets the subnormal numbers of `states`
/// to 0. A block is left alone while its gradient is so tiny that such numbers may count. Both
/// batches have one row for each block.
template <class T>
void fade_blocks(Worker& worker, Matrices<T> states, Matrices<T> gradients);

}  // namespace talweg::detail
