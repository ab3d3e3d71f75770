#include "dense/block_scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "core/launch.hpp"

namespace talweg::detail {
namespace {

using Indexes = std::vector<std::int64_t>;
using Jobs = std::vector<BlockScheduler::Job>;

/// A batch on a GPU takes at most this much scratch, unless a single job needs more.
constexpr std::int64_t batch_bytes = std::int64_t{1} << 30;

/// Below this many floating-point operations, running one job on all of a library's threads costs
/// more than it gains.
constexpr double worth_sharing = 5e7;

Indexes costliest_first(const Jobs& jobs, double BlockScheduler::Job::*cost) {
  Indexes order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return jobs[a].*cost > jobs[b].*cost; });
  return order;
}

/// The jobs that each get the whole executor, in index order. On a GPU that is every job. On the
/// host it is the jobs that would keep one thread busy long after the other threads had finished.
Indexes jobs_to_share(const Executor& executor, const Jobs& jobs) {
  const int threads = executor.concurrency();
  double rest = 0;
  for (const BlockScheduler::Job& job : jobs) rest += job.light_cost;
  Indexes shared;
  for (const std::int64_t i : costliest_first(jobs, &BlockScheduler::Job::light_cost)) {
    const double cost = jobs[i].light_cost;
    const bool is_bottleneck =
        cost >= worth_sharing && (threads == 1 || cost > 1.25 * rest / threads);
    if (!is_bottleneck && !executor.is_device()) break;
    shared.push_back(i);
    rest -= cost;
  }
  std::sort(shared.begin(), shared.end());
  return shared;
}

/// The Needs of each shared job, with `count` set to the longest batch that may start at that job.
std::vector<Needs> batch_needs(const Executor& executor, const Jobs& jobs, const Indexes& shared) {
  std::vector<Needs> needs;
  for (const std::int64_t i : shared) needs.push_back(jobs[i].needs);
  for (std::int64_t i = length(needs) - 2; i >= 0 && executor.is_device(); --i) {
    if (needs[i].bytes != needs[i + 1].bytes || needs[i].side != needs[i + 1].side) continue;
    needs[i].count = std::clamp<std::int64_t>(batch_bytes / needs[i].bytes, 1,
                                              std::min(longest_batch, needs[i + 1].count + 1));
  }
  return needs;
}

/// Assigns the jobs that are not shared, costliest first, each to the lane with the least work so
/// far.
std::vector<Indexes> assign_to_lanes(const Executor& executor, const Jobs& jobs,
                                     const Indexes& shared, double BlockScheduler::Job::*cost) {
  std::vector<Indexes> lanes(
      std::min<std::int64_t>(executor.concurrency(), length(jobs) - length(shared)));
  std::vector<double> loads(lanes.size());
  for (const std::int64_t i : costliest_first(jobs, cost)) {
    if (std::binary_search(shared.begin(), shared.end(), i)) continue;
    const auto lightest = std::min_element(loads.begin(), loads.end());
    *lightest += jobs[i].*cost;
    lanes[lightest - loads.begin()].push_back(i);
  }
  return lanes;
}

std::vector<Needs> needs_of(const Jobs& jobs, const std::array<Indexes, 2>& rounds) {
  std::vector<Needs> needs;
  for (const Indexes& round : rounds) {
    for (const std::int64_t i : round) needs.push_back(jobs[i].needs);
  }
  return needs;
}

std::int64_t estimate_scratch(const std::vector<Needs>& needs) {
  std::int64_t most = 0;
  for (const auto& [bytes, side, count] : needs)
    most = std::max(most, count * (bytes + 2 * Needs::of(side * side)));
  return most;
}

struct LaneTask {
  const std::function<void(std::int64_t)>* body;
  void operator()(std::int64_t lane) const { (*body)(lane); }
};

}  // namespace

BlockScheduler::BlockScheduler(const Executor& executor, bool portable, std::string label,
                               const Jobs& jobs)
    : executor_(executor),
      shared_(jobs_to_share(executor, jobs)),
      shared_needs_(batch_needs(executor, jobs, shared_)),
      launcher_(executor, Worker::Mode::launching, portable, std::move(label), shared_needs_) {
  const std::vector<Indexes> light = assign_to_lanes(executor, jobs, shared_, &Job::light_cost);
  const std::vector<Indexes> heavy = assign_to_lanes(executor, jobs, shared_, &Job::heavy_cost);
  for (std::size_t k = 0; k < light.size(); ++k) {
    const std::array own{light[k], heavy[k]};
    lanes_.push_back({Worker(executor, Worker::Mode::one_thread, portable, launcher_.label(),
                             needs_of(jobs, own)),
                      own, nullptr});
  }
}

std::int64_t BlockScheduler::scratch_bytes(const Executor& executor, const Jobs& jobs) {
  const Indexes shared = jobs_to_share(executor, jobs);
  const std::vector<Indexes> light = assign_to_lanes(executor, jobs, shared, &Job::light_cost);
  const std::vector<Indexes> heavy = assign_to_lanes(executor, jobs, shared, &Job::heavy_cost);
  std::int64_t bytes = estimate_scratch(batch_needs(executor, jobs, shared));
  const auto factorises = [](const Job& job) { return job.needs.side > 0; };
  const bool has_library = executor.is_device() && !std::is_same_v<DeviceSpace, HostSpace>;
  if (has_library && std::any_of(jobs.begin(), jobs.end(), factorises)) bytes += library_workspace;
  for (std::size_t k = 0; k < light.size(); ++k)
    bytes += estimate_scratch(needs_of(jobs, {light[k], heavy[k]}));
  return bytes;
}

void BlockScheduler::run(bool heavy, const Joins& joins, const Work& work) {
  // A host library runs at once, and does not wait for queued kernels.
  if (!executor_.is_device()) executor_.fence();
  for (std::int64_t k = 0, count = 0; k < length(shared_); k += count) {
    for (count = 1; count < shared_needs_[k].count && joins(shared_[k + count]);) ++count;
    work(launcher_, shared_[k], count);
  }
  if (lanes_.empty()) return;
  const auto run_lane = [&](std::int64_t k) {
    Lane& lane = lanes_[k];
    try {
      for (const std::int64_t job : lane.jobs[heavy ? 1 : 0]) work(lane.worker, job, 1);
    } catch (...) {
      lane.error = std::current_exception();
    }
  };
  const std::function<void(std::int64_t)> body = std::cref(run_lane);
  launch_tasks(executor_, launcher_.label(), length(lanes_), LaneTask{&body});
  executor_.fence();
  for (Lane& lane : lanes_) {
    if (lane.error) std::rethrow_exception(std::exchange(lane.error, nullptr));
  }
}

}  // namespace talweg::detail
