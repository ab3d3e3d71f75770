#include "kernels/sums.hpp"

#include <algorithm>
#include <cmath>

#include "core/launch.hpp"

namespace talweg::detail {
namespace {

/// A segment has a slot for each tile that it touches.
std::vector<Partials::Group> groups_of(const Sweep& sweep) {
  std::vector<Partials::Group> groups;
  for (std::int64_t s = 0; s < sweep.segment_count(); ++s) {
    groups.push_back({sweep.segment(s).begin / tile_size + s,
                      divide_up(sweep.segment(s + 1).begin, tile_size) + s,
                      sweep.segment(s).owner});
  }
  return groups;
}

struct ClearDigits {
  DevicePointer<ExactSum> totals;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    totals[i / ExactSum::size].digits[i % ExactSum::size] = 0;
  }
};

}  // namespace

Sums::Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width,
           Summation summation)
    : Sums(executor, groups_of(sweep), owners, width, summation) {}

Sums::Sums(const Executor& executor, std::vector<Partials::Group> groups, std::int64_t owners,
           int width, Summation summation)
    : executor_(&executor), width_(width), exact_(summation == Summation::exact) {
  if (exact_) {
    exact_totals_ = {executor, "talweg::sums::exact", owners * width};
  } else {
    partials_ = {executor, Partials::Kind::sum, std::move(groups), owners, width};
  }
}

bool Sums::is_nan(std::int64_t owner) const {
  return exact_ ? exactly(owner).digits[ExactSum::nans] > 0 : std::isnan(of(owner));
}

SumsView Sums::start() {
  static const std::string label = "talweg::sums::clear";
  const DevicePointer<ExactSum> totals(exact_totals_.output());
  if (executor_->is_device()) {
    launch(*executor_, label, exact_totals_.size() * ExactSum::size, ClearDigits{totals});
  } else {
    std::fill_n(exact_totals_.output(), exact_totals_.size(), ExactSum());
  }
  return {exact_, partials_.output(), totals};
}

void Sums::request(int count) {
  exact_ ? exact_totals_.request(exact_totals_.size() - width_ + count) : partials_.request(count);
}

void Sums::wait() { exact_ ? exact_totals_.wait() : partials_.wait(); }

}  // namespace talweg::detail
