#pragma once

// Helpers that the files for the GPU vendors' libraries share.

#include <limits>

#include "core/errors.hpp"
#include "dense/loops.hpp"

namespace talweg::detail::vendor {

/// Throws unless `status` is 0, which means success in all of these libraries.
template <class Status>
void check(Status status, std::string_view call) {
  if (status != 0)
    fail(ErrorCode::internal, call, " failed with status ", static_cast<int>(status));
}

template <class Handle, class Status>
std::shared_ptr<std::remove_pointer_t<Handle>> create(Status (*make)(Handle*),
                                                      Status (*destroy)(Handle),
                                                      std::string_view call) {
  Handle handle = nullptr;
  check(make(&handle), call);
  return {handle, destroy};
}

/// For each matrix whose `info` reports a failure, sets element `where` of its result to NaN. This
/// runs on the device, and so needs no copy to the host.
template <class T>
void mark_failures(Worker& worker, Matrices<int> info, Matrices<T> result, Index where) {
  const T nan = std::numeric_limits<T>::quiet_NaN();
  each(
      worker, info, KOKKOS_LAMBDA(Index b, Index, Index) {
        if (info(b) != 0) result(b, where) = nan;
      });
}

/// Two algorithms give a singular matrix different bases, and how many blocks form a batch depends
/// on the rank count. So up to this side, a single matrix takes the algorithm of a batch too.
inline constexpr Index batched_side = 256;

inline bool takes_batched_routine(const Extent& batch) {
  return batch.count > 1 || std::max(batch.rows, batch.columns) <= batched_side;
}

/// The longest side that a batched routine can get, if no matrix has one above `side`.
inline Index longest_batched_side(Index count, Index side) {
  return count > 1 ? side : std::min(side, batched_side);
}

/// oneMKL inverts one matrix at a time. For a batch of small matrices, the portable Cholesky
/// routines take fewer launches.
inline bool prefers_portable_cholesky(const Extent& batch) {
  return batch.count > 1 && batch.rows <= 128;
}

}  // namespace talweg::detail::vendor
