#pragma once

#include <array>
#include <exception>
#include <functional>
#include <vector>

#include "dense/worker.hpp"

namespace talweg::detail {

/// Runs a fixed list of independent dense jobs. On the host, threads take jobs side by side, and
/// share only one that is too large for that. A GPU takes neighbouring equal jobs as one batch.
class BlockScheduler {
 public:
  struct Job {
    Needs needs;
    double light_cost, heavy_cost;  ///< floating-point operations, in each kind of round
  };

  /// Does the jobs [first, first + count).
  using Work = std::function<void(Worker&, std::int64_t first, std::int64_t count)>;

  /// Whether a job may be in one batch with the one before it.
  using Joins = std::function<bool(std::int64_t job)>;

  BlockScheduler(const Executor& executor, bool portable, std::string label, const std::vector<Job>& jobs);

  void run(bool heavy, const Joins& joins, const Work& work);

  /// About how much scratch a BlockScheduler would allocate.
  static std::int64_t scratch_bytes(const Executor& executor, const std::vector<Job>& jobs);

 private:
  struct Lane {
    Worker worker;
    std::array<std::vector<std::int64_t>, 2> jobs;  ///< in a light round, and in a heavy one
    std::exception_ptr error;
  };

  const Executor& executor_;
  std::vector<std::int64_t> shared_;  ///< the jobs that get the whole executor, in order
  std::vector<Needs> shared_needs_;
  Worker launcher_;
  std::vector<Lane> lanes_;
};

}  // namespace talweg::detail
