#pragma once

#include "dense/routines.hpp"
#include "methods/companion.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {

enum class DampingForm { pi, even, exact };

struct KfacOptions : OptionStruct {
  static constexpr double default_lr = 1e-2;

  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(default_lr));
  double momentum =
      declare(Option::real("momentum", 0.9, below_one, "The share of the last step in the next"));
  double damping = declare(
      Option::real("damping", 1e-3, positive, "λ; with `adaptive_damping`, where it starts"));
  double l2_reg = declare(Option::real(
      "l2_reg", 0, non_negative, "The weight of ½‖x‖² in your loss, for the curvature to know"));
  DampingForm damping_form =
      declare(Option::choice("damping_form", {"pi", "even", "exact"},
                             "Split between the factors by their size, evenly, or added to their "
                             "eigenvalues' products")
                  .structural());
  double preconditioner_damping_factor =
      declare(Option::real("preconditioner_damping_factor", 1, positive,
                           "Multiplies λ in the inverses, but not in the model"));
  double power =
      declare(Option::real("power", -1, {-2, 0, true, false}, "The power of the damped curvature"));
  double curvature_ema = declare(
      Option::real("curvature_ema", 0.95, zero_to_one, "Decay of the statistics' averages"));
  std::int64_t curvature_period = declare(
      Option::integer("curvature_period", 1, {1}, "Steps from one set of statistics to the next"));
  std::int64_t inverse_period = declare(
      Option::integer("inverse_period", 5, {1}, "Steps from one set of inverses to the next"));
  std::int64_t burn_in_steps = declare(Option::integer(
      "burn_in_steps", 10, non_negative, "Steps at the start that only gather statistics"));
  double norm_constraint = declare(
      Option::real("norm_constraint", automatic, non_negative,
                   "The most that lr²·vᵀg may be; 0 turns it off. `auto` is 0.01·lr², with the "
                   "schedule's lr, or off with `adaptive_lr`"));
  bool adaptive_lr = declare(
      Option::flag("adaptive_lr", false, "Take the learning rate from the quadratic model"));
  bool adaptive_momentum =
      declare(Option::flag("adaptive_momentum", false, "Take the momentum from it"));
  bool adaptive_damping = declare(Option::flag(
      "adaptive_damping", false, "Adapt λ to the ratio of the actual change to the model's"));
  std::int64_t damping_period =
      declare(Option::integer("damping_period", 5, {1}, "Steps from one adaptation to the next"));
  double damping_decay = declare(
      Option::real("damping_decay", 0.9, {0, 1, false}, "The factor on λ for each of those steps"));
  double lower_ratio = declare(Option::real("lower_ratio", 0.25, {}, "Below this, λ grows"));
  double upper_ratio = declare(Option::real("upper_ratio", 0.75, {}, "Above this, λ shrinks"));
  double min_damping = declare(
      Option::real("min_damping", 1e-8, positive, "The least λ that adapting or decay leads to"));
  double max_damping = declare(Option::real("max_damping", 1e30, positive, "The largest"));
  bool damped_prediction =
      declare(Option::flag("damped_prediction", false, "Count λ in the model's predicted change"));
  std::int64_t damping_decay_steps = declare(
      Option::integer("damping_decay_steps", 0, non_negative,
                      "Steps over which λ falls geometrically to `min_damping`; 0 turns it off"));
  bool step_rejection =
      declare(Option::flag("step_rejection", false, "Do not take a step that raises the loss"));
  double rejection_damping_factor = declare(
      Option::real("rejection_damping_factor", 1, {1}, "What that multiplies an adaptive λ by"));
  bool line_search =
      declare(Option::flag("line_search", false, "Scale each step by the best nearby power of ½"));
  std::int64_t max_root_failures = declare(option::max_root_failures());
  ProductPrecision product_precision = declare(option::product_precision(
      "What floats are rounded to in the products that form the statistics, for tensor cores"));
  std::int64_t companion =
      declare(option::companion("adam", "The method of parameters in no layer"));
  double companion_lr_factor = declare(option::companion_lr_factor());

  /// The name of a rule that is on and needs curvature products, or null.
  const char* rule_with_products() const {
    if (adaptive_lr) return "adaptive_lr";
    if (adaptive_momentum) return "adaptive_momentum";
    return adaptive_damping ? "adaptive_damping" : nullptr;
  }

  /// The name of a rule that is on and needs the loss at trial points, or null.
  const char* rule_with_losses() const {
    if (adaptive_damping) return "adaptive_damping";
    if (step_rejection) return "step_rejection";
    return line_search ? "line_search" : nullptr;
  }
};

}  // namespace talweg::detail
