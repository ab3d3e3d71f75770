// K-FAC's options. The equations are in updater.cpp, and those of the factors in statistics.cpp.

#include "methods/companion.hpp"
#include "methods/kfac/updater.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

const Variant& select(const Settings& s) {
  const auto exclude = [&](std::string_view first, std::string_view second) {
    // The functional form has none of the optimizer's options.
    if (s.find(first) == nullptr || !s.flag(first) || !s.flag(second)) return;
    fail(ErrorCode::invalid_option, "options ", quote(first), " and ", quote(second),
         " exclude each other; turn one of them off");
  };
  if (!is_automatic(s.real("norm_constraint"))) exclude("norm_constraint", "adaptive_lr");
  exclude("line_search", "adaptive_damping");
  for (const std::string_view other : {"damping_decay_steps", "clip_norm", "clip_value"})
    exclude(other, "adaptive_damping");
  for (const std::string_view rule : {"adaptive_damping", "step_rejection", "line_search"})
    exclude("maximize", rule);
  if (s.real("min_damping") > s.real("max_damping"))
    fail(ErrorCode::invalid_option, "option \"min_damping\" is ", s.real("min_damping"),
         ", above \"max_damping\", which is ", s.real("max_damping"), "; change one of them");
  static const Variant variant{{"velocity"}, {}, make_kfac_updater};
  return variant;
}

/// The default rate needs the norm constraint. A caller who names a rate gets the plain method.
Assignments implied_options(const Assignments& given) {
  Assignments implied;
  implied.set({"norm_constraint", given.find("lr") != nullptr ? "0" : "auto"});
  return implied;
}

}  // namespace

Method kfac() {
  const OptionTable options{
      option::lr(1e-2),
      Option::real("momentum", 0.9, below_one, "The share of the last step in the next"),
      Option::real("damping", 1e-3, positive, "λ; with `adaptive_damping`, where it starts"),
      Option::real("l2_reg", 0, non_negative,
                   "The weight of ½‖x‖² in your loss, for the curvature to know"),
      Option::choice("damping_form", {"pi", "even", "exact"},
                     "Split between the factors by their size, evenly, or added to their "
                     "eigenvalues' products")
          .structural(),
      Option::real("preconditioner_damping_factor", 1, positive,
                   "Multiplies λ in the inverses, but not in the model"),
      Option::real("power", -1, {-2, 0, true, false}, "The power of the damped curvature"),
      Option::real("curvature_ema", 0.95, zero_to_one, "Decay of the statistics' averages"),
      Option::integer("curvature_period", 1, {1}, "Steps from one set of statistics to the next"),
      Option::integer("inverse_period", 5, {1}, "Steps from one set of inverses to the next"),
      Option::integer("burn_in_steps", 10, non_negative,
                      "Steps at the start that only gather statistics"),
      Option::real("norm_constraint", automatic, non_negative,
                   "The most that lr²·vᵀg may be; 0 parameters it off. `auto` is 1e-6, or off with "
                   "`adaptive_lr`. If you name `lr`, the default is 0"),
      Option::flag("adaptive_lr", false, "Take the learning rate from the quadratic model"),
      Option::flag("adaptive_momentum", false, "Take the momentum from it"),
      Option::flag("adaptive_damping", false,
                   "Adapt λ to the ratio of the actual change to the model's"),
      Option::integer("damping_period", 5, {1}, "Steps from one adaptation to the next"),
      Option::real("damping_decay", 0.9, {0, 1, false}, "The factor on λ for each of those steps"),
      Option::real("lower_ratio", 0.25, {}, "Below this, λ grows"),
      Option::real("upper_ratio", 0.75, {}, "Above this, λ shrinks"),
      Option::real("min_damping", 1e-8, positive, "The least λ that adapting or decay leads to"),
      Option::real("max_damping", 1e30, positive, "The largest"),
      Option::flag("damped_prediction", false, "Count λ in the model's predicted change"),
      Option::integer("damping_decay_steps", 0, non_negative,
                      "Steps over which λ falls geometrically to `min_damping`; 0 parameters it off"),
      Option::flag("step_rejection", false, "Do not take a step that raises the loss"),
      Option::real("rejection_damping_factor", 1, {1}, "What that multiplies an adaptive λ by"),
      Option::flag("line_search", false, "Scale each step by the best nearby power of ½"),
      option::max_root_failures(),
      option::companion("adam", "The method of parameters in no layer"),
      option::companion_lr_factor()};
  Method method{"kfac",
                "Kronecker-factored curvature, from layers' statistics. As `kfac_jax.Optimizer`.",
                options, select};
  method.companion = named_companion;
  method.implied_options = implied_options;
  method.suits = [](const Settings&, const Shape&) { return false; };  // until it is put in a layer
  return method;
}

}  // namespace talweg::detail
