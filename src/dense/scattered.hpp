#pragma once

// Makes a batch of arrays that lie anywhere in memory. `place_of(b)` runs on the host, and gives
// the address of array b. A batch of several works on copies, and a batch of one on the array
// itself.

#include "dense/worker.hpp"

namespace talweg::detail {

/// Copies each array into its matrix, or the other way if `inwards` is false.
template <class T>
void copy_scattered(Worker& worker, Matrices<T> batch, Matrices<T*> places, bool inwards);

template <class T, class PlaceOf>
void move_scattered(Worker& worker, Matrices<T> batch, const PlaceOf& place_of, bool inwards) {
  const Worker::Frame frame(worker);
  const auto places = worker.take<T*>({batch.count, 1, 1});
  worker.write(places, [&](std::int64_t b) { return static_cast<T*>(place_of(b)); });
  copy_scattered(worker, batch, places, inwards);
}

/// The arrays as a batch, which is valid until the innermost Frame ends.
template <class T, class PlaceOf>
Matrices<T> gather(Worker& worker, const Extent& extent, const PlaceOf& place_of) {
  if (extent.count == 1) return {extent, static_cast<T*>(place_of(0)), extent.size()};
  const auto batch = worker.take<T>(extent);
  move_scattered(worker, batch, place_of, true);
  return batch;
}

/// Calls `compute(results)`, and leaves those in the arrays. They have the shape of what `gather`
/// has returned, and may take its memory.
template <class T, class PlaceOf, class Compute>
void scatter(Worker& worker, Matrices<T> gathered, const PlaceOf& place_of,
             const Compute& compute) {
  if (gathered.count == 1)
    return compute(Matrices<T>{gathered, static_cast<T*>(place_of(0)), gathered.stride});
  compute(gathered);
  move_scattered(worker, gathered, place_of, false);
}

}  // namespace talweg::detail
