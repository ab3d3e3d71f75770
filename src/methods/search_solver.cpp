#include "methods/search_solver.hpp"

namespace talweg::detail {
namespace {

class SearchStepper final : public Stepper {
 public:
  SearchStepper(const Solver& solver, const Search::Setup& setup, std::unique_ptr<Search> search)
      : solver_(solver),
        constraints_(setup.constraints),
        has_gradient_(setup.has_gradient),
        search_(std::move(search)) {}

  Request take_evaluation(const StepContext& context) override {
    check_evaluation(context);
    return take_answer(context, context.report.objective);
  }

  Request take_answer(const StepContext& context, double objective) override {
    const Recipe& recipe = *context.recipe;
    search_->take_answer(
        {recipe.options<SearchOptions>(), recipe.kernel.maximize, recipe.optimizer.gradient_scale,
         context.total_weight, context.functions.preconditioner, solver_.has_logarithms},
        objective, context.report);
    return solver_.request();
  }

  void cancel() override { search_->restore_best(); }
  void restore_best() override { search_->restore_best(); }

  void foresee(const Recipe& recipe, const std::function<bool()>& visit) override {
    search_->foresee(recipe.options<SearchOptions>(), visit);
  }

 private:
  void check_evaluation(const StepContext& context) const {
    const auto refuse = [&](std::string_view why) {
      refuse_step(ErrorCode::invalid_argument, context.step,
                  concat(context.recipe->method->name, why));
    };
    if (!context.has_objective) refuse(" needs the objective; call step(objective)");
    if (context.recipe->kernel.maximize &&
        !is_automatic(context.recipe->options<SearchOptions>().target_misfit))
      refuse(" cannot maximize a misfit; leave out maximize or target_misfit");
    if (context.report.absent > 0 && has_gradient_) {
      refuse(
          " needs every parameter's gradient; to freeze one, give it equal bounds. Without any "
          "gradient, set derivatives=central_differences");
    }
    const auto has_array = [](const BoundConstraint& one) { return one.has_array; };
    if (solver_.takes_differences() && has_gradient_ &&
        std::all_of(constraints_.begin(), constraints_.end(), has_array))
      refuse(" takes differences only of functions without a gradient array, and all have one");
  }

  const Solver& solver_;
  const BoundConstraints& constraints_;
  const bool has_gradient_;
  std::unique_ptr<Search> search_;
};

}  // namespace

void SearchSolver::allocate(const Executor&, const Comm&, const Recipe& recipe) {
  takes_differences_ = recipe.options<SearchOptions>().takes_differences();
  search_.allocate(1 + length(*constraints_));
  allocate_own(recipe);
}

std::vector<StateRecord> SearchSolver::state() {
  std::vector<StateRecord> records(1);
  search_.declare(records[0]);
  declare(records[0]);
  return records;
}

std::unique_ptr<Stepper> SearchSolver::make_stepper(const Executor& executor,
                                                    const std::vector<Batch>& batches) {
  const Search::Setup setup{executor, batches, *constraints_, search_,
                            batches.front().has_gradients || !takes_differences_};
  return std::make_unique<SearchStepper>(*this, setup, make_search(setup));
}

void SearchSolver::restart(const Executor&) {
  search_ = {};
  reset();
}

Method search_method(std::string_view name, std::string_view summary,
                     const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                     std::unique_ptr<Solver> (*make_solver)()) {
  Method method{name, summary, options, select, gradient_limit::none};
  // Each of these would change the gradient or the step behind the search's back.
  method.takes.clipping = method.takes.schedule = method.takes.local_steps = false;
  method.takes.scales = true;
  method.make_solver = make_solver;
  method.ends = true;
  method.implied_options = "nonfinite=back_off";
  return method;
}

}  // namespace talweg::detail
