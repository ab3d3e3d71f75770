#pragma once

// The matrix products of a network on one host thread. A BLAS would first copy operands that are
// already in the cache, and in the right order.

#include <cstdint>

namespace talweg::detail {

/// Points go through a network in strips of this many. Each neuron has a row with a number for each
/// point, so every loop runs along the points, and no width needs padding.
template <class T>
inline constexpr int strip_points = 256 / sizeof(T);

/// to[r] ← bias[r] + Σₖ weights[r·row_stride + k·depth_stride]·from[k], on whole rows of a strip.
template <class T>
struct StripProduct {
  T* to;
  const T *weights, *bias, *from;  ///< the bias may be null
  int rows, depth;
  int row_stride, depth_stride;
};

/// Rows of several blocks, each as long as a strip.
template <class T>
struct StripRows {
  const T* first;  ///< or null, for one row of ones
  int count;
  std::int64_t stride;  ///< from one block to the next
};

/// sums[r·pitch + c] += Σ left[r]·right[c], over the points of all blocks.
template <class T>
struct StripDots {
  T* sums;
  int pitch;
  StripRows<T> left, right;
  int blocks;
  bool is_lower = false;  ///< then the sums above the diagonal are unspecified
};

template <class T>
void multiply_on_host(const StripProduct<T>& product);

template <class T>
void add_dots_on_host(const StripDots<T>& dots);

}  // namespace talweg::detail
