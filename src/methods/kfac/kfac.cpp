// K-FAC's declaration. The equations are in stepper.cpp, and those of the factors in
// statistics.cpp.

#include "methods/kfac/cotangents.hpp"
#include "methods/kfac/solver.hpp"

namespace talweg::detail {
namespace {

const Variant& select(const Recipe& recipe) {
  const auto& options = recipe.options<KfacOptions>();
  const auto exclude = [](bool both_are_on, std::string_view first, std::string_view second) {
    if (!both_are_on) return;
    fail(ErrorCode::invalid_option, "options ", quote(first), " and ", quote(second),
         " exclude each other; turn one of them off");
  };
  exclude(options.norm_constraint > 0 && options.adaptive_lr, "norm_constraint", "adaptive_lr");
  if (options.adaptive_damping) {
    exclude(options.line_search, "line_search", "adaptive_damping");
    exclude(options.damping_decay_steps > 0, "damping_decay_steps", "adaptive_damping");
    exclude(recipe.optimizer.clip_norm > 0, "clip_norm", "adaptive_damping");
    exclude(recipe.kernel.clip_value > 0, "clip_value", "adaptive_damping");
  }
  if (const char* rule = options.rule_with_losses())
    exclude(recipe.kernel.maximize, "maximize", rule);
  if (options.min_damping > options.max_damping)
    fail(ErrorCode::invalid_option, "option \"min_damping\" is ", options.min_damping,
         ", above \"max_damping\", which is ", options.max_damping, "; change one of them");
  static const Variant variant{{"velocity"}, {}};
  return variant;
}

}  // namespace

Method kfac() {
  Method method{"kfac",
                "Kronecker-factored curvature, from layers' statistics. As `kfac_jax.Optimizer`.",
                table_of<KfacOptions>(), select};
  method.takes.layers = true;
  method.takes.local_steps = false;
  method.make_solver = KfacSolver::make;
  method.other_options = {
      {"Layers", "For `Optimizer::add_layer`.", &table_of<LayerOptions>()},
      {"Cotangents", "For `talweg::fill_cotangents`.", &table_of<CotangentOptions>()}};
  method.companion = named_companion<KfacOptions>;
  method.suits = [](const Recipe&, const Shape&) { return false; };  // until it is put in a layer
  return method;
}

}  // namespace talweg::detail
