#include "methods/kfac/averager.hpp"

#include <map>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

using FactorAverages = DevicePointer<const FactorAverager::Average>;

template <class T>
void take_averages(Worker& worker, FactorAverages averages, Index first, Index size,
                   Numbers checks) {
  sum(
      worker, checks, {checks.count, 1, size}, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const FactorAverager::Average& own = averages[first + b];
        const T next = static_cast<T>(own.keep) * static_cast<const T*>(own.old)[i] +
                       static_cast<T>(own.take) * static_cast<const T*>(own.recorded)[i];
        static_cast<T*>(own.next)[i] = next;
        return double{0 * next};
      });
}

std::vector<Needs> needs_of_sizes(const std::vector<std::int64_t>& sizes) {
  std::map<std::int64_t, std::int64_t> counts;
  for (const std::int64_t size : sizes) ++counts[size];
  std::vector<Needs> needs;
  for (const auto& [size, count] : counts) needs.push_back({small_needs(1, size), 0, count});
  return needs;
}

}  // namespace

FactorAverager::FactorAverager(const Executor& executor, ScalarType type,
                               const std::vector<std::int64_t>& sizes)
    : type_(type),
      worker_(executor, Worker::Mode::launching, true, "talweg::kfac::average",
              needs_of_sizes(sizes)),
      averages_(executor, "talweg::kfac::averages", length(sizes)),
      checks_(executor, "talweg::kfac::checks", length(sizes)) {}

void FactorAverager::start() {
  Average* averages = averages_.edit();
  std::sort(averages, averages + count_,
            [](const Average& a, const Average& b) { return a.size < b.size; });
  averages_.send(count_);
  const auto run = type_ == ScalarType::float32 ? take_averages<float> : take_averages<double>;
  for (Index first = 0, end = 0; first < count_; first = end) {
    while (end < count_ && averages[end].size == averages[first].size) ++end;
    run(worker_, averages_.input(), first, averages[first].size,
        {{end - first, 1, 1}, checks_.output() + first, 1});
  }
  checks_.request(count_);
}

std::optional<std::int64_t> FactorAverager::first_nonfinite() const {
  checks_.wait();
  std::optional<std::int64_t> first;
  for (Index i = 0; i < count_; ++i) {
    const std::int64_t layer = averages_[i].layer;
    if (checks_[i] != 0) first = std::min(first.value_or(layer), layer);
  }
  return first;
}

}  // namespace talweg::detail
