#include "solvers/convergence/noise_table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "solvers/convergence/thresholds.hpp"

namespace talweg::detail {
namespace {

/// No two gaps have a simple ratio.
constexpr std::array<double, NoiseTable::most_points> places{1, 1.83, 3.07, 3.79, 5.13, 6.21, 7};

/// The first order that removes a parabola.
constexpr std::int64_t lowest_order = 3;

/// Differences have levelled off if the next order is at most this many times smaller.
constexpr double level_ratio = 4;

/// A table that has not levelled off starts again with this share of its spacing, so many times.
constexpr double narrowing = 0.01;
constexpr std::int64_t most_restarts = 2;

}  // namespace

void NoiseTable::begin(const std::vector<double>& origin, std::int64_t watched, double spacing,
                       double longest, double largest_change) {
  reserve(length(origin));
  std::copy(origin.begin(), origin.end(), values_.begin());
  watched_ = watched;
  largest_change_ = largest_change;
  widest_ = longest / places.back();
  spacing_ = std::min(spacing, widest_);
  points_ = restarts_ = 0;
  is_open_ = true;
}

double NoiseTable::distance(std::int64_t ahead) const { return spacing_ * places[points_ + ahead]; }

void NoiseTable::take(const std::vector<double>& values, const std::vector<double>& enough) {
  if (!std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); })) {
    points_ = 0;
    is_open_ = false;
    return;
  }
  if (points_ == 0 && values[watched_] == values_[watched_] && spacing_ < widest_ &&
      restarts_ == 0) {
    spacing_ = std::min(threshold::clearly * spacing_, widest_);
    return;
  }
  if (points_ == 0 && std::abs(values[watched_] - values_[watched_]) > largest_change_ &&
      restarts_ < most_restarts) {
    spacing_ *= narrowing;
    ++restarts_;
    return;
  }
  std::copy(values.begin(), values.end(), values_.begin() + ++points_ * functions());
  bool is_enough = points_ > lowest_order;
  for (std::int64_t k = 0; k < functions() && is_enough; ++k)
    is_enough = level(k, points_ - 1).size <= enough[k];
  is_open_ = !is_enough && points_ < most_points;
  for (std::int64_t k = 0; k < functions() && !is_open_ && !is_enough && restarts_ < most_restarts;
       ++k) {
    if (deviation(k) <= enough[k] || levelled_order(k) > 0) continue;
    spacing_ *= narrowing;
    points_ = 0;
    ++restarts_;
    is_open_ = true;
  }
}

/// The root mean square of the divided differences of that order, each scaled so that noise of
/// deviation 1 would give it deviation 1.
NoiseTable::Level NoiseTable::level(std::int64_t function, std::int64_t order) const {
  const auto value = [&](std::int64_t point) {
    return values_[(point + 1) * functions() + function];
  };
  double total = 0;
  double last = 0;
  bool has_turned = false;
  for (std::int64_t first = 0; first + order < points_; ++first) {
    double difference = 0;
    double norm = 0;
    for (std::int64_t i = first; i <= first + order; ++i) {
      double weight = 1;
      for (std::int64_t j = first; j <= first + order; ++j)
        weight /= j == i ? 1 : places[i] - places[j];
      difference += weight * (value(i) - value(first));
      norm = std::hypot(norm, weight);
    }
    total = std::hypot(total, difference / norm);
    has_turned = has_turned || std::exchange(last, difference) * difference < 0;
  }
  return {total / std::sqrt(static_cast<double>(points_ - order)), has_turned};
}

/// The lowest order at which the differences look like noise, or 0. The highest order has a single
/// difference, which may be small by chance.
std::int64_t NoiseTable::levelled_order(std::int64_t function) const {
  for (std::int64_t order = lowest_order; order + 1 < points_; ++order) {
    const Level own = level(function, order);
    if (own.has_turned && own.size <= level_ratio * level(function, order + 1).size) return order;
  }
  return 0;
}

double NoiseTable::deviation(std::int64_t function) const {
  if (points_ <= lowest_order) return 0;
  const std::int64_t order = points_ < most_points ? 0 : levelled_order(function);
  return level(function, order > 0 ? order : points_ - 1).size;
}

void NoiseTable::declare(StateRecord& record, const std::string& prefix) {
  record.add_varying(prefix + "values", values_);
  record.add(prefix + "points", points_, most_points);
  record.add(prefix + "restarts", restarts_);
  record.add(prefix + "watched", watched_);
  record.add(prefix + "spacing", spacing_);
  record.add(prefix + "widest", widest_);
  record.add(prefix + "largest_change", largest_change_);
  record.add(prefix + "is_open", is_open_, 1);
}

}  // namespace talweg::detail
