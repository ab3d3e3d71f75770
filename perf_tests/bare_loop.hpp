#pragma once

#include <benchmark/benchmark.h>

#include <array>
#include <utility>

#include "kernels/vector_width.hpp"
#include "workloads.hpp"

namespace perf {

/// Moves the bytes of a step with next to no arithmetic: over flat arrays, it reads a gradient and
/// rewrites a parameter and `States` more, at the widest vectors and with a stretch per thread.
template <int States>
class BareLoop {
 public:
  explicit BareLoop(std::int64_t size) : size_(size), gradient_(filled(size)) {
    // Staggered, as Talweg's state is, so that the streams do not share cache sets.
    for (std::size_t k = 0; k < arrays_.size(); ++k) {
      const auto offset = static_cast<std::int64_t>(k) * 336;
      arrays_[k] = Kokkos::subview(filled(offset + size), std::pair(offset, offset + size));
    }
  }

  /// With `measure`, a pass that only reads everything comes first, as LARS and LAMB need.
  void run(bool measure) const {
    if (measure) pass<false>(std::make_index_sequence<States + 1>());
    pass<true>(std::make_index_sequence<States + 1>());
  }

 private:
  template <bool Write, std::size_t... K>
  void pass(std::index_sequence<K...>) const {
    using Host = Kokkos::DefaultHostExecutionSpace;
    const std::int64_t threads = Host().concurrency();
    Kokkos::parallel_for(label_, Kokkos::RangePolicy<Host>(0, threads), [&](std::int64_t thread) {
      talweg::detail::run_vectorized([&] {
        const float* g = gradient_.data();
        const std::array<float*, States + 1> x{arrays_[K].data()...};
        const std::int64_t begin = size_ * thread / threads / 16 * 16;
        const std::int64_t end =
            thread + 1 == threads ? size_ : size_ * (thread + 1) / threads / 16 * 16;
        int large = 0;
        TALWEG_INDEPENDENT
        for (std::int64_t i = begin; i < end; ++i) {
          if constexpr (Write) {
            const float gradient = g[i];
            ((x[K][i] = gradient - x[K][i]), ...);
          } else {
            large += (g[i] + ... + x[K][i]) > 1 ? 1 : 0;
          }
        }
        benchmark::DoNotOptimize(large);
      });
    });
  }

  const std::string label_ = "perf::bare_loop";
  std::int64_t size_;
  Array gradient_;
  std::array<Array, States + 1> arrays_;
};

}  // namespace perf
