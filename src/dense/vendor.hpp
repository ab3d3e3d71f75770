#pragma once

// Helpers that the files for the GPU vendors' libraries share.

#include <limits>
#include <optional>

#include "core/errors.hpp"
#include "dense/basics.hpp"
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

/// Identity matrices of that extent, in Worker::spare.
template <class T>
Matrices<T> spare_identity(Worker& worker, const Matrices<T>& like) {
  void* place = worker.spare(Needs::of(like.count * like.size(), sizeof(T)));
  const Matrices<T> identity{like, static_cast<T*>(place), like.size()};
  set_identity(worker, identity);
  return identity;
}

/// How many blocks form a batch depends on the rank count. So a small single matrix takes the
/// algorithm of a batch too, and gets the same rounding.
inline bool takes_batched_routine(const Extent& batch) {
  return batch.count > 1 || std::max(batch.rows, batch.columns) <= batched_side;
}

/// How many of `count` matrices go to one call. `workspace_of` gives a call's bytes for a number of
/// them, or nothing if the library refuses that many.
template <class Query>
Index matrices_per_call(Index count, const Query& workspace_of) {
  while (count > 1 && workspace_of(count).value_or(library_workspace + 1) > library_workspace)
    count = divide_up(count, 2);
  return count;
}

/// oneMKL inverts one matrix at a time. For a batch of small matrices, the portable Cholesky
/// routines take fewer launches.
inline bool prefers_portable_cholesky(const Extent& batch) {
  return batch.count > 1 && batch.rows <= 128;
}

}  // namespace talweg::detail::vendor
