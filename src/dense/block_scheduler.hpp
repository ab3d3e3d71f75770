#pragma once

#include <array>
#include <exception>
#include <functional>
#include <vector>

#include "dense/worker.hpp"

namespace talweg::detail {

/// Runs a fixed list of independent dense linear algebra jobs. On the host, each thread runs its
/// own jobs, and all threads work together only on a job that is too large to balance that way. A
/// GPU runs consecutive jobs of equal size as one batch.
class BlockScheduler {
 public:
  struct Job {
    Needs needs;
    /// Floating-point operations in a light round, and in a heavy round (one that also factorises
    /// matrices).
    double light_cost, heavy_cost;
  };

  /// Performs the jobs [first, first + count) as one batch.
  using Work = std::function<void(Worker&, std::int64_t first, std::int64_t count)>;

  /// Whether `job` may be in the same batch as job − 1.
  using Joins = std::function<bool(std::int64_t job)>;

  BlockScheduler(const Executor& executor, bool portable, std::string label,
                 const std::vector<Job>& jobs);

  /// Runs one round, which calls `work` for every job. `heavy` selects which of the two costs is
  /// used to balance the host threads.
  void run(bool heavy, const Joins& joins, const Work& work);

  /// About how much scratch a BlockScheduler would allocate.
  static std::int64_t scratch_bytes(const Executor& executor, const std::vector<Job>& jobs);

 private:
  /// The Worker and the jobs of one host thread.
  struct Lane {
    Worker worker;
    std::array<std::vector<std::int64_t>, 2> jobs;  ///< in a light round, and in a heavy one
    std::exception_ptr error;
  };

  const Executor& executor_;
  std::vector<std::int64_t> shared_;  ///< the jobs that get the whole executor, in order
  std::vector<Needs> shared_needs_;
  Worker launcher_;  ///< runs the shared jobs
  std::vector<Lane> lanes_;
};

}  // namespace talweg::detail
