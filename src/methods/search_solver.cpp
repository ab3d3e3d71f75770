#include "methods/search_solver.hpp"

namespace talweg::detail {
namespace {

class SearchStepper final : public Stepper {
 public:
  SearchStepper(const Executor& executor, const std::vector<Batch>& batches, SearchSolver& solver,
                SearchState& state)
      : solver_(solver),
        workspace_(executor, batches, state, solver.slots(), solver.longest_queue()),
        model_(solver.make_model(executor, batches, workspace_)),
        search_(workspace_, *model_) {}

  Request take_evaluation(const StepContext& context) override {
    check_evaluation(context);
    return take_answer(context, context.report.objective);
  }

  Request take_answer(const StepContext& context, double objective) override {
    const Recipe& recipe = *context.recipe;
    const auto& options = recipe.options<SearchOptions>();
    const double sign = recipe.kernel.maximize ? -1 : 1;
    search_.take_answer({options, options.preconditioned || context.functions.preconditioner,
                         context.total_weight, sign * recipe.optimizer.gradient_scale},
                        sign * objective, context.report);
    fill_report(context.report, sign);
    return solver_.request();
  }

  void cancel() override { search_.restore_best(); }
  void restore_best() override { search_.restore_best(); }

 private:
  void fill_report(StepReport& report, double sign) const {
    const SearchState& state = workspace_.state;
    report.ending = state.ending;
    report.status = status_of(state.ending);
    report.iterations = state.iterations;
    report.evaluations = state.evaluations;
    report.products = state.products;
    if (state.has_best) {
      report.best_objective = sign * state.best;
      report.projected_gradient = state.projected_gradient;
      if (!report.running()) report.objective = report.best_objective;
    } else if (state.ending == Ending::max_evaluations) {
      report.objective = StepReport::unknown;  // the evaluated point was outside the box
    }
  }

  const SearchSolver& solver_;
  SearchWorkspace workspace_;
  std::unique_ptr<CurvatureModel> model_;
  DescentSearch search_;
};

}  // namespace

std::unique_ptr<Stepper> SearchSolver::make_stepper(const Executor& executor,
                                                    const std::vector<Batch>& batches) {
  return std::make_unique<SearchStepper>(executor, batches, *this, search_);
}

Variant search_variant(const std::vector<std::string_view>& own_vectors) {
  Variant variant{{"accepted", "gradient", "direction", "work"}, "start_size"};
  variant.state_names.insert(variant.state_names.end(), own_vectors.begin(), own_vectors.end());
  return variant;
}

void check_evaluation(const StepContext& context) {
  const std::string_view name = context.recipe->method->name;
  if (!context.has_objective)
    refuse_step(ErrorCode::invalid_argument, context.step,
                concat(name, " needs the objective; call step(objective)"));
  if (context.report.absent > 0)
    refuse_step(
        ErrorCode::invalid_argument, context.step,
        concat(name, " needs every parameter's gradient; to freeze one, give it equal bounds"));
}

void check_search_options(const SearchOptions& options) {
  if (options.sufficient_decrease < options.curvature_condition) return;
  fail(ErrorCode::invalid_option, "option \"sufficient_decrease\" is ", options.sufficient_decrease,
       "; it must be below \"curvature_condition\", which is ", options.curvature_condition);
}

Method search_method(std::string_view name, std::string_view summary,
                     const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                     std::unique_ptr<Solver> (*make_solver)()) {
  Method method{name, summary, options, select, gradient_limit::none};
  // Each of these would change the gradient or the step behind the line search's back.
  method.takes.clipping = method.takes.schedule = method.takes.local_steps = false;
  method.takes.weights = method.takes.scales = method.takes.preconditioner = true;
  method.make_solver = make_solver;
  method.ends = true;
  method.implied_options = "nonfinite=back_off";
  return method;
}

}  // namespace talweg::detail
