#include "kernels/sums.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

Sums::Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width,
           Summation summation)
    : Sums(executor, sweep.tile_count() + sweep.segment_count(), owners, width, summation) {}

Sums::Sums(const Executor& executor, std::int64_t partials, std::int64_t owners, int width,
           Summation summation)
    : width_(width), exact_(summation == Summation::exact) {
  if (exact_) {
    exact_totals_ = {executor, "talweg::sums::exact", owners * width};
    return;
  }
  partials_ = {executor, "talweg::sums::partials", partials * width};
  totals_.resize(owners * width);
}

bool Sums::is_nan(std::int64_t owner) const {
  return exact_ ? exactly(owner).digits[ExactSum::nans] > 0 : std::isnan(of(owner));
}

SumsView Sums::start() {
  if (exact_) {
    std::fill_n(exact_totals_.edit(), exact_totals_.size(), ExactSum());
    exact_totals_.upload(exact_totals_.size());
  }
  return {exact_, partials_.output(), exact_totals_.output()};
}

void Sums::collect() {
  if (exact_) return exact_totals_.download();
  partials_.download();
  std::fill(totals_.begin(), totals_.end(), 0.0);
  for (std::int64_t first = 0; first < partials_.size(); first += width_) {
    for (int k = 0; k < width_; ++k) totals_[k] += partials_[first + k];
  }
}

void Sums::collect(const Sweep& sweep) {
  if (exact_) return exact_totals_.download();
  partials_.download();
  std::fill(totals_.begin(), totals_.end(), 0.0);
  for (std::int64_t s = 0; s < sweep.segment_count(); ++s) {
    double* total = totals_.data() + std::int64_t{sweep.segment(s).owner} * width_;
    const std::int64_t last_tile = (sweep.segment(s + 1).begin - 1) / tile_size;
    for (std::int64_t tile = sweep.segment(s).begin / tile_size; tile <= last_tile; ++tile) {
      for (int k = 0; k < width_; ++k) total[k] += partials_[(tile + s) * width_ + k];
    }
  }
}

}  // namespace talweg::detail
