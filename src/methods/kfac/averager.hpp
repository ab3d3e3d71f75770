#pragma once

#include <optional>

#include "core/table.hpp"
#include "dense/worker.hpp"

namespace talweg::detail {

/// Takes the next moving averages of many factors. Factors of one size share a launch.
class FactorAverager {
 public:
  /// next ← keep·old + take·recorded, on `size` elements. `next` and `recorded` may be one array.
  struct Average {
    void* next;
    const void *old, *recorded;
    double keep, take;
    std::int64_t size;
    std::int64_t layer;  ///< what `first_nonfinite` calls it
  };

  /// `sizes` has the size of every factor that may be added.
  FactorAverager(const Executor& executor, ScalarType type, const std::vector<std::int64_t>& sizes);

  void clear() { count_ = 0; }
  void add(const Average& average) { averages_.edit()[count_++] = average; }

  /// Queues the work that has been added since `clear`.
  void start();

  /// Waits for that work, and returns the first layer with an average that is not finite.
  std::optional<std::int64_t> first_nonfinite() const;

 private:
  ScalarType type_;
  Worker worker_;
  Table<Average> averages_;
  Results<double> checks_;  ///< for each average, NaN if it is not finite
  std::int64_t count_ = 0;
};

}  // namespace talweg::detail
