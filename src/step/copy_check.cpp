#include "step/copy_check.hpp"

#include "methods/method.hpp"

namespace talweg::detail {
namespace {

/// Two sums of the same terms agree in at least half of their digits. A number may have been
/// computed in float whatever its type is, which then shows in its last bits.
double rounding_between(double a, double b) {
  const auto is_float = [](double x) {
    return std::abs(x) <= std::numeric_limits<float>::max() && static_cast<float>(x) == x;
  };
  return std::sqrt(is_float(a) && is_float(b) ? std::numeric_limits<float>::epsilon()
                                              : std::numeric_limits<double>::epsilon());
}

}  // namespace

void CopyCheck::run(const Comm& all, const Copies& copies, std::int64_t completed,
                    const Number* numbers, std::size_t count) {
  if (copies.holders == nullptr || copies.holders->size() == 1) return;
  extremes_.assign(2 * count, -HUGE_VAL);
  sizes_.resize(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (!copies.is_read || !numbers[k].own) continue;
    const double own = *numbers[k].own;
    extremes_[2 * k] = std::isfinite(own) ? own : HUGE_VAL;
    extremes_[2 * k + 1] = std::isfinite(own) ? -own : HUGE_VAL;
  }
  copies.holders->all_reduce(extremes_, Reduce::max);

  // Only the numbers whose copies differ are kept, for all ranks to see.
  for (std::size_t k = 0; k < count; ++k) {
    const double most = extremes_[2 * k];
    const double least = -extremes_[2 * k + 1];
    if (!std::isfinite(most)) continue;
    // A number that has fallen to 0 keeps the rounding errors of its terms.
    const double size = std::max({sizes_[k], std::abs(most), std::abs(least)});
    if (most - least > rounding_between(most, least) * size) continue;
    sizes_[k] = size;
    extremes_[2 * k] = extremes_[2 * k + 1] = -HUGE_VAL;
  }
  if (copies.holders->size() < all.size()) all.all_reduce(extremes_, Reduce::max);

  for (std::size_t k = 0; k < count; ++k) {
    const Number& number = numbers[k];
    const double most = extremes_[2 * k];
    if (most == HUGE_VAL && std::isfinite(*number.used)) *number.used = StepReport::unknown;
    if (!std::isfinite(most)) continue;
    refuse_step(ErrorCode::ranks_disagree, completed,
                concat(number.constraint.empty() ? "the objective"
                                                 : "constraint " + quote(number.constraint),
                       " is ", 0 - extremes_[2 * k + 1], " on one rank and ", most,
                       " on another, and each must pass the whole of it. If each passes its own "
                       "term, set objective_reduction=sum"));
  }
}

}  // namespace talweg::detail
