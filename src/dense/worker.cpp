#include "dense/worker.hpp"

#include <cstdlib>

#include <talweg/config.h>

#include "core/errors.hpp"
#include "core/launch.hpp"

namespace talweg::detail {
namespace {

bool portable_requested() {
  const char* value = std::getenv("TALWEG_DENSE");
  return value != nullptr && std::string_view(value) == "portable";
}

template <class T>
std::unique_ptr<Routines<T>> choose_routines([[maybe_unused]] const Worker& worker, bool portable) {
  if (portable || portable_requested()) return portable_routines<T>();
#ifdef TALWEG_ENABLE_LAPACK
  if (!worker.on_device()) return lapack_routines<T>();
#endif
#if defined(KOKKOS_ENABLE_CUDA) || defined(TALWEG_ENABLE_ROCSOLVER) || defined(TALWEG_ENABLE_ONEMKL)
  if (worker.on_device()) return gpu_routines<T>(*worker.launcher());
#endif
  return portable_routines<T>();
}

struct Stretch {
  const std::function<void(std::int64_t, std::int64_t)>* body;
  std::int64_t units, tasks;

  void operator()(std::int64_t task) const {
    (*body)(units * task / tasks, units * (task + 1) / tasks);
  }
};

}  // namespace

Worker::Worker(const Executor& executor, Mode mode, bool portable, std::string label,
               const std::vector<Needs>& needs)
    : launcher_(mode == Mode::launching ? &executor : nullptr), label_(std::move(label)) {
  routines_ = {choose_routines<float>(*this, portable), choose_routines<double>(*this, portable)};
  for (const auto& [bytes, side, count] : needs) {
    const std::int64_t workspace = side == 0 ? 0
                                             : std::max(routines<float>().workspace(count, side),
                                                        routines<double>().workspace(count, side));
    capacity_ = std::max(capacity_, count * bytes + workspace);
    host_numbers_.resize(std::max(length(host_numbers_), count));
  }
  const bool needs_host_scratch = executor.is_device() && launcher_ == nullptr;
  scratch_ = needs_host_scratch ? allocate_on_host(capacity_)
                                : executor.allocate("talweg::dense::scratch", capacity_);
}

void* Worker::take_bytes(std::int64_t bytes) {
  if (bytes > capacity_ - used_) fail(ErrorCode::internal, label_, " outgrew its scratch memory");
  used_ += bytes;
  return static_cast<std::byte*>(scratch_.get()) + used_ - bytes;
}

void* Worker::spare(std::int64_t bytes) {
  if (bytes > spare_bytes_) {
    spare_ =
        on_device() ? launcher_->allocate("talweg::dense::spare", bytes) : allocate_on_host(bytes);
    spare_bytes_ = bytes;
  }
  return spare_.get();
}

const double* Worker::read(const Numbers& numbers) {
  if (on_device()) {
    const std::int64_t count = numbers.count * numbers.size();
    host_numbers_.resize(std::max(length(host_numbers_), count));
    launcher_->download(host_numbers_.data(), numbers.data, count * 8);
    return host_numbers_.data();
  }
  if (launcher_ != nullptr) launcher_->fence();
  return numbers.data;
}

void Worker::spread(std::int64_t units,
                    const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (launcher_ == nullptr) return body(0, units);
  const std::int64_t tasks = std::min<std::int64_t>(units, launcher_->concurrency());
  launch_tasks(*launcher_, label_, tasks, Stretch{&body, units, tasks});
  launcher_->fence();
}

}  // namespace talweg::detail
