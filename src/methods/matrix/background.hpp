#pragma once

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "methods/matrix/block_rule.hpp"

namespace talweg::detail {

/// Computes the delayed roots of a host executor on a thread of its own, from copies of the
/// factors. A result is written to its block's pending arrays only by `deliver` or `deliver_all`,
/// never by the background thread.
class Background {
 public:
  /// Starts no thread if no block has pending arrays.
  Background(const Executor& executor, bool portable, const std::vector<const Block*>& blocks);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// Waits for the running job, and drops the jobs that have not begun.
  ~Background();

  /// Copies a block's current factors, and queues a job that computes their roots for `slot`.
  void start(std::int64_t block, int slot, const RootRequest& request);

  /// If a job was started for this slot, waits for it and fills the slot's pending arrays.
  void deliver(std::int64_t block, int slot);

  void deliver_all();

  /// Throws if there is a thread, and it has stayed in the parent of this process.
  void refuse_in_forked_child() const;

  /// The memory that the copies of one block's factors need.
  static std::int64_t copy_bytes(const BlockForm& form);

 private:
  struct Job {
    const Block* block;
    int slot;
    Buffer copy;  ///< a copy of each factor's statistics, root and basis
    std::vector<Outcome> outcomes;
    RootRequest request{};
    bool on_its_way = false;
    bool done = false;    ///< guarded by the mutex
    Job* next = nullptr;  ///< the next job in the queue; guarded by the mutex
  };

  void deliver(Job& job);
  void work();
  void compute(Job& job);

  const Executor& executor_;
  std::vector<Job> jobs_;
  std::vector<std::int64_t> first_job_;  ///< for each block, the index of its first job in `jobs_`
  std::optional<Worker> worker_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Job* head_ = nullptr;
  Job* tail_ = nullptr;
  bool ending_ = false;
  std::thread thread_;
  pid_t process_ = ::getpid();
};

}  // namespace talweg::detail
