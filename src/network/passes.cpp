#include "network/passes.hpp"

#include <algorithm>

#include "network/kernel.hpp"

namespace talweg::detail {
namespace {

/// A host thread is worth waking for so many multiplications.
constexpr std::int64_t least_work = 1 << 18;

/// A device gets as many teams as fit into that memory, up to this many.
constexpr std::int64_t most_teams = 1024;
constexpr std::int64_t device_scratch_bytes = std::int64_t{1} << 28;

/// Adds the other workers' sums to the first one's.
template <class T>
struct AddWorkers {
  T* total;
  const T* second;
  std::int64_t others, stride;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    for (std::int64_t k = 0; k < others; ++k) total[i] += second[k * stride + i];
  }

  void on_host(std::int64_t first, std::int64_t end) const {
    for (std::int64_t k = 0; k < others; ++k) {
      run_vectorized([to = total, from = second + k * stride, first, end] {
        TALWEG_INDEPENDENT
        for (std::int64_t i = first; i < end; ++i) to[i] += from[i];
      });
    }
  }
};

template <class T>
void add_workers(const Executor& executor, const NetworkKernel<T>& kernel, T* total,
                 const T* second, std::int64_t count) {
  static const std::string label = "talweg::network::add_workers";
  const AddWorkers<T> add{total, second, kernel.workers - 1, kernel.worker_size()};
  if (executor.is_device()) return launch(executor, label, count, add);
  const std::int64_t tasks =
      std::min(divide_up(count * kernel.workers, least_work), kernel.workers);
  launch_tasks(executor, label, tasks, [=](std::int64_t task) {
    add.on_host(count * task / tasks, count * (task + 1) / tasks);
  });
}

}  // namespace

void Passes::run(const Job& job) {
  model_.type() == ScalarType::float32 ? run_as<float>(job) : run_as<double>(job);
}

template <class T>
void Passes::run_as(const Job& job) {
  static const std::string label = "talweg::network::pass";
  const Executor& executor = model_.executor();
  const StripLayout layout{job.streams.count, job.goes_back(), model_.neurons(), model_.widest()};
  const int tile = job.wants_gradient && job.streams.count == 1 ? 2 : 1;
  NetworkKernel<T> kernel{model_.arrays(),
                          job,
                          layout,
                          tile,
                          job.wants_gradient ? model_.weight_count() : 0,
                          job.wants_factors ? model_.factor_count() : 0};
  const std::int64_t worker_bytes = bytes_of<T>(kernel.worker_size());
  const std::int64_t strips = divide_up(job.count, strip_points<T>);
  const std::int64_t most = executor.is_device() ? most_teams : executor.concurrency();
  const std::int64_t work =
      job.count * job.streams.count * model_.weight_count() * (job.goes_back() ? 3 : 1);
  const std::int64_t worthwhile =
      executor.is_device() ? device_scratch_bytes / worker_bytes : work / least_work;
  workers_ = kernel.workers = std::clamp<std::int64_t>(std::min(strips, worthwhile), 1, most);
  if (losses_.size() == 0) losses_ = {executor, "talweg::network::losses", most};
  if (const std::int64_t size = workers_ * kernel.worker_size(); size > scratch_.size()) {
    executor.fence();  // queued kernels may still use the old memory
    scratch_ = executor.allocate("talweg::network::scratch", model_.type(), {size});
  }
  kernel.scratch = static_cast<T*>(scratch_.data);
  kernel.gradient = static_cast<T*>(model_.all_gradients().data);
  kernel.losses = losses_.output();
  if (executor.is_device()) {
    launch_teams(executor, label, workers_, kernel);
  } else {
    launch_tasks(executor, label, workers_,
                 [kernel](std::int64_t worker) { kernel.work(HostCrew(), worker); });
  }
  factors_ = kernel.factors_of(0);
  if (workers_ == 1) return;
  add_workers(executor, kernel, kernel.gradient_of(0), kernel.gradient_of(1), kernel.weight_count);
  add_workers(executor, kernel, kernel.factors_of(0), kernel.factors_of(1), kernel.factor_count);
}

double Passes::loss() {
  losses_.request(workers_);
  losses_.wait();
  double total = 0;
  for (std::int64_t worker = 0; worker < workers_; ++worker) total += losses_[worker];
  return total;
}

}  // namespace talweg::detail
