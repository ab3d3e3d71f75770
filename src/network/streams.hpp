#pragma once

// Derivatives by the inputs travel through a network beside the values, as further streams.

#include <string_view>

#include "core/table.hpp"

namespace talweg::detail {

/// The inputs that a stream is a derivative by, or −1. For a sum of second derivatives, they are
/// those of its first summand.
struct InputStream {
  int first = -1, second = -1;
};

/// The stream `sum` includes the second derivative along the streams `left` and `right`.
struct Summand {
  int sum, left, right;
};

/// The streams as kernels see them: the values, then `firsts` first derivatives, then the second.
struct StreamArrays {
  DevicePointer<const InputStream> streams;
  DevicePointer<const Summand> summands;
  DevicePointer<const int> stream_of_term;
  int count, firsts, summand_count, terms;

  /// The caller's derivative is the stream's over this.
  KOKKOS_FUNCTION double unit(int stream, const double* input_scale) const {
    const InputStream by = streams[stream];
    return (by.first < 0 ? 1 : input_scale[by.first]) *
           (by.second < 0 ? 1 : input_scale[by.second]);
  }
};

/// The streams that a caller's list of terms needs.
class Streams {
 public:
  /// Throws unless `wanted` lists terms of a network with so many inputs.
  Streams(const Executor& executor, std::string_view wanted, int inputs);

  StreamArrays arrays() const;

 private:
  Table<InputStream> streams_;
  Table<Summand> summands_;
  Table<int> stream_of_term_;
  int firsts_ = 0;
};

}  // namespace talweg::detail
