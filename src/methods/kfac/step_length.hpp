#pragma once

// How K-FAC's adaptive rules choose the two coefficients of a step.

#include <algorithm>
#include <array>
#include <optional>

#include "methods/kfac/step_vectors.hpp"

namespace talweg::detail {

/// A quadratic form on the span of v and the previous δ.
struct Quadratic {
  double vv = 0, vp = 0, pp = 0;

  double of(StepVectors::Step s) const {
    return s.a * s.a * vv + 2 * s.a * s.b * vp + s.b * s.b * pp;
  }
  Quadratic plus(double weight, const Quadratic& other) const {
    return {vv + weight * other.vv, vp + weight * other.vp, pp + weight * other.pp};
  }
};

/// Minimises gᵀδ + ½·form(δ) over the coefficients that are free.
inline StepVectors::Step minimise(StepVectors::Step step, bool a_is_free, bool b_is_free,
                                  const Quadratic& form, StepVectors::Step slope) {
  const double determinant = form.vv * form.pp - form.vp * form.vp;
  if (a_is_free && b_is_free && determinant > 1e-14 * form.vv * form.pp) {
    return {(form.vp * slope.b - form.pp * slope.a) / determinant,
            (form.vp * slope.a - form.vv * slope.b) / determinant};
  }
  if (b_is_free) step.b = a_is_free || form.pp == 0 ? 0 : -(slope.b + form.vp * step.a) / form.pp;
  if (a_is_free) step.a = form.vv == 0 ? 0 : -(slope.a + form.vp * step.b) / form.vv;
  return step;
}

/// Looks for the power of ½ on a step that gives a lower loss than its neighbours do.
class HalvingSearch {
 public:
  static constexpr std::int64_t most_halvings = 30;

  /// It starts from the result of the last search.
  HalvingSearch(std::int64_t first_guess, double loss_without_step)
      : first_guess_(std::clamp<std::int64_t>(first_guess, 0, most_halvings)),
        loss_without_step_(loss_without_step) {}

  /// Walks as far as the known losses allow. Returns false if it needs the loss at halvings().
  bool advance() {
    std::optional<std::int64_t> missing;
    const auto loss = [&](std::int64_t k) {
      if (!losses_[k] && !missing) missing = k;
      return losses_[k].value_or(StepReport::unknown);
    };
    std::int64_t k = first_guess_;
    while (!(loss(k) < loss_without_step_) && k < most_halvings) ++k;
    while (k > 0 && loss(k - 1) < loss(k)) --k;
    while (k < most_halvings && loss(k + 1) < loss(k)) ++k;
    halvings_ = missing.value_or(k);
    return !missing;
  }

  std::int64_t halvings() const { return halvings_; }
  void take_loss(double loss) { losses_[halvings_] = loss; }

  /// Once it is done: whether its result lowers the loss at all.
  bool has_found() const { return *losses_[halvings_] < loss_without_step_; }

 private:
  std::int64_t first_guess_, halvings_ = 0;
  double loss_without_step_;
  std::array<std::optional<double>, most_halvings + 1> losses_{};
};

}  // namespace talweg::detail
