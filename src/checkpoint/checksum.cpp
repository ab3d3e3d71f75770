#include "checkpoint/checksum.hpp"

#include <array>
#include <numeric>

#include "core/hash.hpp"
#include "core/launch.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {
namespace {

template <class Word>
struct Terms {
  const std::byte* bytes;
  Interval run;
  std::int64_t tasks;
  std::uint64_t* sums;

  void operator()(std::int64_t task) const {
    run_vectorized([own = *this, task] {
      std::uint64_t sum = 0;
      const std::int64_t end = own.run.size() * (task + 1) / own.tasks;
      for (std::int64_t i = own.run.size() * task / own.tasks; i < end; ++i) {
        Word word = 0;
        std::memcpy(&word, own.bytes + i * sizeof word, sizeof word);
        sum += checksum_term(word, own.run.begin + i);
      }
      own.sums[task] = sum;
    });
  }
};

}  // namespace

std::uint64_t checksum_of(const Executor* executor, ScalarType type, Interval run,
                          const void* elements) {
  static const std::string label = "talweg::checkpoint::checksum";
  std::array<std::uint64_t, 16> sums{};
  const bool has_threads = executor != nullptr && !executor->is_device() && run.size() >= 1 << 16;
  const std::int64_t tasks =
      has_threads ? std::min<std::int64_t>(executor->concurrency(), sums.size()) : 1;
  with_word_type(type, [&](auto word) {
    const Terms<decltype(word)> terms{static_cast<const std::byte*>(elements), run, tasks,
                                      sums.data()};
    if (tasks == 1) return terms(0);
    launch_tasks(*executor, label, tasks, terms);
    executor->fence();
  });
  return std::accumulate(sums.begin(), sums.end(), std::uint64_t{0});
}

}  // namespace talweg::detail
