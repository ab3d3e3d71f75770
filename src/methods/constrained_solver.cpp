#include "methods/constrained_solver.hpp"

#include "methods/search_solver.hpp"

namespace talweg::detail {
namespace {

class ConstrainedStepper final : public Stepper {
 public:
  ConstrainedStepper(const Solver& solver, std::unique_ptr<ConstrainedSearch> search)
      : solver_(solver), search_(std::move(search)) {}

  Request take_evaluation(const StepContext& context) override {
    check_evaluation(context);
    const Recipe& recipe = *context.recipe;
    search_->take_evaluation({recipe.options<ConstrainedOptions>(), recipe.kernel.maximize,
                              recipe.optimizer.gradient_scale},
                             context.report);
    return solver_.request();
  }

  void restore_best() override { search_->restore_best(); }

 private:
  const Solver& solver_;
  std::unique_ptr<ConstrainedSearch> search_;
};

}  // namespace

std::unique_ptr<Stepper> ConstrainedSolver::make_stepper(const Executor& executor,
                                                         const std::vector<Batch>& batches) {
  return std::make_unique<ConstrainedStepper>(*this, make_search(executor, batches));
}

Variant constrained_variant(const std::vector<std::string_view>& own_planes) {
  Variant variant{{"accepted", "gradient", "steepest", "sizes"}, ""};
  variant.state_names.insert(variant.state_names.end(), own_planes.begin(), own_planes.end());
  return variant;
}

Method constrained_method(std::string_view name, std::string_view summary,
                          const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                          std::unique_ptr<Solver> (*make_solver)()) {
  Method method = search_method(name, summary, options, select, make_solver);
  method.takes.weights = method.takes.preconditioner = false;
  method.takes.inequalities = true;
  return method;
}

}  // namespace talweg::detail
