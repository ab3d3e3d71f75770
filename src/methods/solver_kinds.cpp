#include "methods/solver_kinds.hpp"

#include "methods/solver_upgrade.hpp"

namespace talweg::detail {

Variant descent_variant(const std::vector<std::string_view>& own_vectors) {
  Variant variant{{"accepted", "gradient", "direction", "sizes", "work"}, "start_size"};
  variant.state_names.insert(variant.state_names.end(), own_vectors.begin(), own_vectors.end());
  return variant;
}

Method descent_method(std::string_view name, std::string_view summary,
                      const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                      std::unique_ptr<Solver> (*make_solver)()) {
  Method method = search_method(name, summary, options, select, make_solver);
  method.takes.weights = method.takes.preconditioner = true;
  method.state_version = 3;
  method.upgrade = upgrade_descent;
  return method;
}

Variant constrained_variant(std::string_view direction,
                            const std::vector<std::string_view>& own_vectors) {
  Variant variant{{"accepted", "gradient", direction, "sizes", "best", "best_gradient"},
                  "start_size"};
  variant.state_names.insert(variant.state_names.end(), own_vectors.begin(), own_vectors.end());
  return variant;
}

Method constrained_method(std::string_view name, std::string_view summary,
                          const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                          std::unique_ptr<Solver> (*make_solver)()) {
  Method method = search_method(name, summary, options, select, make_solver);
  method.takes.inequalities = true;
  method.state_version = 2;
  method.upgrade = upgrade_constrained;
  return method;
}

}  // namespace talweg::detail
