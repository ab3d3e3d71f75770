#pragma once

// A stand-in for a GPU, so that mistakes in GPU code paths show on a host back end. With
// TALWEG_TEST_DEVICE=strict, work waits in a queue until the next fence, and the device's memory is
// unreadable except while that work runs. A missing fence then gives a wrong result, and a read
// from the host gives a segmentation fault.

#include <cstdint>
#include <functional>
#include <memory>

namespace talweg::detail::mock_device {

/// Allocates device memory that is filled with NaNs. As on a GPU, freeing the memory waits for the
/// queued work.
std::shared_ptr<void> allocate(std::int64_t bytes);

/// Allocates host memory. Freeing it waits for the queued work too.
std::shared_ptr<void> allocate_pinned(std::int64_t bytes);

/// While one of these lives, the host may read and write the device's memory, as a GPU-aware MPI
/// does. Work still waits for a fence.
struct Exposure {
  Exposure();
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure();
};

void enqueue(std::function<void()> work);

/// Runs whatever is queued, in order.
void drain();

}  // namespace talweg::detail::mock_device
