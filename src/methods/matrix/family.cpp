#include "methods/matrix/family.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

RefreshSchedule refresh_schedule(const FamilyOptions& options) {
  const std::int64_t period = options.precondition_frequency;
  const std::int64_t start = options.start_preconditioning_step;
  return {start < 0 ? period : start, period, options.precondition_delay};
}

/// The block's shape after dropping axes of size 1 and merging neighbouring axes, from the last
/// axis backwards. The parameter's shape decides which axes merge. Axes merge only up to the block
/// size `limit`, so a merged axis is never cut.
Shape merged_axes(const Shape& shape, const Shape& extents, std::int64_t limit) {
  std::vector<std::int64_t> merged;
  std::int64_t product = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (merged.empty() || product * shape[axis] > limit) {
      merged.insert(merged.begin(), 1);
      product = 1;
    }
    product *= shape[axis];
    merged.front() *= extents[axis];
  }
  return merged.empty() ? Shape{1} : Shape(merged);
}

std::vector<int> chosen_axes(const Shape& axes, FamilyOptions::Axes choice) {
  using Axes = FamilyOptions::Axes;
  std::vector<int> all(axes.rank());
  std::iota(all.begin(), all.end(), 0);
  if (choice == Axes::all || all.empty()) return all;
  if (choice == Axes::first || choice == Axes::last)
    return {choice == Axes::first ? all.front() : all.back()};
  const auto* found = choice == Axes::shortest ? std::min_element(axes.begin(), axes.end())
                                               : std::max_element(axes.begin(), axes.end());
  return {static_cast<int>(found - axes.begin())};
}

}  // namespace

void check_family(const FamilyOptions& options) {
  if (options.start_preconditioning_step == 0) {
    fail(ErrorCode::invalid_option,
         "option \"start_preconditioning_step\" is 0, but steps count from 1");
  }
  if (options.nesterov && options.momentum == 0) {
    fail(ErrorCode::invalid_option,
         "option \"nesterov\" needs option \"momentum\", such as momentum=0.9");
  }
}

Shape family_edges(const Recipe& recipe, const Shape& shape) {
  return Shape::filled(shape.rank(), recipe.options<FamilyOptions>().block_size);
}

std::string family_conditions(const Recipe& recipe) {
  const auto [first, period, delay] = refresh_schedule(recipe.options<FamilyOptions>());
  if (delay == 0) return "";
  return concat("delayed roots with start_preconditioning_step=", first,
                " and precondition_frequency=", period);
}

BlockForm family_form(const FamilyOptions& options, const Shape& shape, const Shape& extents,
                      ScalarType type, FactorState state, int products) {
  BlockForm form{options.merge_dims ? merged_axes(shape, extents, options.block_size) : extents,
                 options.factor_precision == FamilyOptions::Precision::always_double
                     ? ScalarType::float64
                     : type};
  add_moments(form, options);
  state.slots = refresh_schedule(options).slots();
  add_factors(form, options.max_factor_dim, chosen_axes(form.axes, options.precondition_axes),
              state, products);
  return form;
}

FamilyRule::FamilyRule(const FamilyOptions& options, std::int64_t t)
    : grafting(options, t, refresh_schedule(options).first),
      statistics(options.beta2, t, options.bias_correction),
      factors(FactorUpdate::over(
          refresh_schedule(options).steps_gathered_at(t, options.factor_frequency), options.beta2)),
      refresh(refresh_schedule(options).refresh_at(t)),
      has_refreshed(t > refresh_schedule(options).first + options.precondition_delay) {
  refresh.request.scale = statistics.correction;
  refresh.request.eps = options.eps;
  refresh.request.tolerance = options.refresh_tolerance;
}

}  // namespace talweg::detail
