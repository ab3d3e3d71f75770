#include "solvers/search/box_quadratic.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/vector_width.hpp"

namespace talweg::detail {
namespace {

/// The lanes make it vectorise, with the same bits at any width.
double dot_in_lanes(const double* a, const double* b, std::size_t count) {
  constexpr std::size_t width = 16;
  double total = 0;
  std::size_t i = 0;
  if (count >= width) {
    double lanes[width] = {};
    for (; i + width <= count; i += width) {
      TALWEG_OVER_LANES
      for (std::size_t j = 0; j < width; ++j) lanes[j] += a[i + j] * b[i + j];
    }
    for (std::size_t j = 0; j < width / 4; ++j)
      total += (lanes[j] + lanes[j + 8]) + (lanes[j + 4] + lanes[j + 12]);
  }
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

void subtract_multiple(double* from, double factor, const double* values, std::size_t count) {
  TALWEG_INDEPENDENT
  for (std::size_t i = 0; i < count; ++i) from[i] -= factor * values[i];
}

}  // namespace

BoxQuadratic::BoxQuadratic(int capacity) {
  const auto size = static_cast<std::size_t>(capacity);
  for (std::vector<double>* vector :
       {&gradient, &diagonal, &lower, &upper, &tolerance, &slopes_, &move_, &cosines_, &sines_})
    vector->resize(size);
  factor_.resize(size * size);
  is_free_.resize(size);
  free_.reserve(size);
  candidates_.reserve(size);
}

void BoxQuadratic::solve(const double* matrix, std::size_t pitch, int count,
                         std::vector<double>& step) {
  matrix_ = matrix;
  pitch_ = pitch;
  count_ = count;
  free_.clear();
  std::fill_n(step.begin(), count, 0.0);
  std::fill_n(is_free_.begin(), count, 0);
  std::copy_n(gradient.begin(), count, slopes_.begin());
  run_vectorized([&] {
    for (int i = 0; i < count; ++i) {
      if (lower[i] < 0 && upper[i] > 0) release(i);
    }
    // Rounding may make it cycle, and any point on the way is an ascent.
    for (int round = 0; round < 6 * count + 10; ++round) {
      if (move_free_entries(step) && !release_steepest(step)) return;
    }
  });
}

void BoxQuadratic::substitute_forward(double* values, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    values[i] = (values[i] - dot_in_lanes(factor_row(i), values, i)) / factor_row(i)[i];
}

/// No pivot of A + D can be below D, whatever rounding says.
void BoxQuadratic::release(int entry) {
  const std::size_t place = free_.size();
  const double* own = matrix_ + entry * pitch_;
  double* row = factor_row(place);
  for (std::size_t j = 0; j < place; ++j) row[j] = own[free_[j]];
  substitute_forward(row, place);
  const double rest = own[entry] - dot_in_lanes(row, row, place);
  row[place] = std::sqrt(diagonal[entry] + std::fmax(rest, 0.0));
  free_.push_back(entry);
  is_free_[entry] = 1;
}

/// Drops that row of the factor, and rotates the later ones back into a triangle.
void BoxQuadratic::hold(std::size_t place) {
  is_free_[free_[place]] = 0;
  free_.erase(free_.begin() + static_cast<std::ptrdiff_t>(place));
  for (std::size_t i = place; i < free_.size(); ++i) {
    const double* from = factor_row(i + 1);
    double* to = factor_row(i);
    std::copy_n(from, place, to);
    double carried = from[place];
    for (std::size_t k = place; k < i; ++k) {
      to[k] = cosines_[k] * carried + sines_[k] * from[k + 1];
      carried = cosines_[k] * from[k + 1] - sines_[k] * carried;
    }
    to[i] = std::hypot(carried, from[i + 1]);
    cosines_[i] = carried / to[i];
    sines_[i] = from[i + 1] / to[i];
  }
}

/// Goes to the maximum over the free entries and returns true, or holds the first that meets the
/// box. It keeps only the free entries' slopes up to date.
bool BoxQuadratic::move_free_entries(std::vector<double>& step) {
  const std::size_t count = free_.size();
  for (std::size_t k = 0; k < count; ++k) move_[k] = slopes_[free_[k]];
  substitute_forward(move_.data(), count);
  for (std::size_t k = count; k-- > 0;) {
    move_[k] /= factor_row(k)[k];
    subtract_multiple(move_.data(), move_[k], factor_row(k), k);
  }
  const auto end_of = [&](std::size_t k) {
    return move_[k] > 0 ? upper[free_[k]] : lower[free_[k]];
  };
  double share = 1;
  std::size_t blocking = count;
  for (std::size_t k = 0; k < count; ++k) {
    const double own = (end_of(k) - step[free_[k]]) / move_[k];
    if (move_[k] == 0 || !(own < share)) continue;
    share = own;
    blocking = k;
  }
  for (std::size_t k = 0; k < count; ++k) {
    const int i = free_[k];
    step[i] =
        k == blocking ? end_of(k) : std::clamp(step[i] + share * move_[k], lower[i], upper[i]);
    slopes_[i] *= 1 - share;
  }
  if (blocking < count) hold(blocking);
  return blocking == count;
}

/// Releases a few of the held entries that would gain most. Returns false if none would.
bool BoxQuadratic::release_steepest(const std::vector<double>& step) {
  std::copy_n(gradient.begin(), count_, slopes_.begin());
  for (int i = 0; i < count_; ++i) {
    if (step[i] == 0) continue;
    subtract_multiple(slopes_.data(), step[i], matrix_ + i * pitch_, count_);
    slopes_[i] -= diagonal[i] * step[i];
  }
  candidates_.clear();
  for (int i = 0; i < count_; ++i) {
    const bool has_room = slopes_[i] > 0 ? step[i] < upper[i] : step[i] > lower[i];
    if (is_free_[i] == 0 && has_room && std::abs(slopes_[i]) > tolerance[i])
      candidates_.push_back(i);
  }
  const auto is_steeper = [&](int a, int b) {
    return std::pair(std::abs(slopes_[a]), a) > std::pair(std::abs(slopes_[b]), b);
  };
  const auto last = candidates_.begin() + static_cast<std::ptrdiff_t>((candidates_.size() + 7) / 8);
  std::partial_sort(candidates_.begin(), last, candidates_.end(), is_steeper);
  std::for_each(candidates_.begin(), last, [&](int entry) { release(entry); });
  return !candidates_.empty();
}

}  // namespace talweg::detail
