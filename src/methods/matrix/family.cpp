#include "methods/matrix/family.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

RefreshSchedule refresh_schedule(const Settings& s) {
  const std::int64_t period = s.integer("precondition_frequency");
  const std::int64_t start = s.integer("start_preconditioning_step");
  return {start < 0 ? period : start, period, s.integer("precondition_delay")};
}

/// The block's axes once those of size 1 are dropped and neighbours are merged, from the last back.
/// The parameter's shape decides. No merged axis is longer than a block, so none is cut.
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

std::vector<int> chosen_axes(const Shape& axes, std::string_view choice) {
  std::vector<int> all(axes.rank());
  std::iota(all.begin(), all.end(), 0);
  if (choice == "all" || all.empty()) return all;
  if (choice == "first" || choice == "last") return {choice == "first" ? all.front() : all.back()};
  const auto* found = choice == "shortest" ? std::min_element(axes.begin(), axes.end())
                                           : std::max_element(axes.begin(), axes.end());
  return {static_cast<int>(found - axes.begin())};
}

}  // namespace

OptionTable family_options(const FamilyDefaults& defaults) {
  constexpr Range up_to_one{0, 1, false};
  Option graft = Option::choice("graft", {"none", "sgd", "adagrad", "rmsprop", "adam"},
                                "The method that gives each block's step its length");
  graft.fallback = graft.parse(defaults.graft);
  return {
      option::lr(1e-3),
      option::beta1(),
      Option::real("beta2", defaults.beta2, up_to_one, "Decay of the factors; 1 sums them"),
      Option::real("eps", defaults.eps, positive, "Added to each factor's diagonal"),
      Option::flag("bias_correction", true, "Correct the averages for their start at zero"),
      option::weight_decay(),
      option::decoupled_weight_decay(true),
      option::momentum(),
      Option::real("dampening", 0, below_one, "The share of a direction that momentum leaves out"),
      option::nesterov(),
      graft.structural(),
      Option::real("graft_beta2", 0.999, up_to_one, "Decay of the graft's second moment"),
      Option::real("graft_eps", 1e-8, positive, "Keeps the graft's denominator from zero"),
      Option::integer("block_size", 1024, {1}, "Every axis is cut this often").structural(),
      Option::flag("merge_dims", false, "First merge neighbouring axes, up to `block_size`")
          .structural(),
      Option::choice("precondition_axes", {"all", "first", "last", "shortest", "longest"},
                     "Which of a block's axes have a factor")
          .structural(),
      Option::choice("factor_precision", {"parameter", "double"},
                     "The type of a block's state and arithmetic")
          .structural(),
      Option::integer("precondition_frequency", 10, {1}, "Steps from one refresh to the next"),
      Option::integer("start_preconditioning_step", -1, {-1},
                      "The step of the first refresh; -1 means `precondition_frequency`"),
      Option::real(
          "refresh_tolerance", 0, below_one,
          "Keep a basis that leaves at most this share of a factor's norm off the diagonal"),
      option::precondition_delay(),
      option::max_root_failures(),
      option::max_factor_dim()};
}

void check_family(const Settings& s) {
  if (s.integer("start_preconditioning_step") == 0) {
    fail(ErrorCode::invalid_option,
         "option \"start_preconditioning_step\" is 0, but steps count from 1");
  }
  if (s.flag("nesterov") && s.real("momentum") == 0) {
    fail(ErrorCode::invalid_option,
         "option \"nesterov\" needs option \"momentum\", such as momentum=0.9");
  }
}

Shape family_edges(const Settings& settings, const Shape& shape) {
  return Shape::filled(shape.rank(), settings.integer("block_size"));
}

std::string family_conditions(const Settings& settings) {
  const auto [first, period, delay] = refresh_schedule(settings);
  if (delay == 0) return "";
  return concat("delayed roots with start_preconditioning_step=", first,
                " and precondition_frequency=", period);
}

BlockForm family_form(const Settings& s, const Shape& shape, const Shape& extents, ScalarType type,
                      FactorState state, int products) {
  BlockForm form{
      s.flag("merge_dims") ? merged_axes(shape, extents, s.integer("block_size")) : extents,
      s.choice("factor_precision") == "double" ? ScalarType::float64 : type};
  add_moments(form, s);
  state.slots = refresh_schedule(s).slots();
  add_factors(form, s, chosen_axes(form.axes, s.choice("precondition_axes")), state, products);
  return form;
}

FamilyRule::FamilyRule(const Settings& s, std::int64_t t)
    : grafting(s, t, refresh_schedule(s).first),
      statistics(s.real("beta2"), t, s.flag("bias_correction")),
      refresh(refresh_schedule(s).refresh_at(t)) {
  refresh.request.scale = statistics.correction;
  refresh.request.eps = s.real("eps");
  refresh.request.tolerance = s.real("refresh_tolerance");
}

}  // namespace talweg::detail
