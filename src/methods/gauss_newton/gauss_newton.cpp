// Levenberg-Marquardt, which minimizes ½‖r(x)‖² within bounds. With J the Jacobian of r, a step δ
//   minimizes ‖r + Jδ‖² + λ·‖Dδ‖².
// steps.cpp chooses D, λ and the geodesic corrections, and stepper.cpp what to ask for next.

#include "methods/gauss_newton/prior.hpp"
#include "methods/gauss_newton/solver.hpp"
#include "methods/solver_upgrade.hpp"

namespace talweg::detail {
namespace {

struct Plan {
  Form form;
  bool by_qr, keeps_rows;
};

/// Rows that come in chunks are never all there at once.
Plan plan_for(const GaussNewtonOptions& options, RowCounts counts, bool in_chunks, bool needs_qr) {
  using Factorization = GaussNewtonOptions::Factorization;
  if (in_chunks && (options.form == Form::rows || options.takes_differences())) {
    fail(ErrorCode::invalid_option,
         options.form == Form::rows ? "form=rows needs" : "differences need",
         " all rows at once, so they cannot come through add_rows");
  }
  const bool is_small = counts.columns <= 32;
  const bool takes_parameters = options.form == Form::by_size && (is_small || in_chunks);
  const Form form = choose_form(takes_parameters ? Form::parameters : options.form, counts,
                                options.max_factor_dim, false);
  const bool corrects = is_automatic(options.max_corrections)
                            ? counts.total <= (1 << 23) / (counts.columns + 1)
                            : options.max_corrections > 0;
  return {form,
          options.factorization == Factorization::qr ||
              (options.factorization == Factorization::as_needed && (is_small || needs_qr)),
          !in_chunks && (form == Form::rows || corrects || options.takes_differences())};
}

/// A Jacobian by differences keeps its finished columns, and begins the present one again.
void upgrade_fit(Contents& contents, const Method& method) {
  if (upgrade_solver(contents, method) == 0) return;
  auto& numbers = contents.shared["gauss_newton"].attributes;
  numbers["standing_objective"] = numbers["objective"];
  numbers["accepted_damping"] = numbers["damping"];
  numbers["sides_tried"] = numbers["may_sketch"] = 0.0;
}

const Variant& select(const Recipe& recipe) {
  if (recipe.kernel.maximize)
    fail(ErrorCode::invalid_option,
         "method gauss_newton cannot take option \"maximize\"; leave it out");
  const auto& options = recipe.options<GaussNewtonOptions>();
  if (options.fresh_rows && options.derivatives != GaussNewtonOptions::Derivatives::on_request)
    fail(ErrorCode::invalid_option, "fresh_rows needs derivatives=on_request, because the request ",
         "for derivatives says when rows may change");
  static const Variant variant{{"accepted"}, {}};
  return variant;
}

}  // namespace

std::vector<StateRecord> GaussNewtonSolver::state() {
  StateRecord record{"gauss_newton"};
  fit.declare(record);
  model.declare(record, "model_");
  // Only differences leave it unfinished from one step to the next.
  if (fit.phase != FitState::Phase::differences && !chunks) next = {};
  next.declare(record, "next_");
  return {record};
}

std::unique_ptr<Stepper> GaussNewtonSolver::make_stepper(const Executor& executor,
                                                         const std::vector<Batch>& batches) {
  const Batch& any = batches.front();
  if (!space) space.emplace(executor, *any.comm, any.portable, any.method_name);
  return make_fit_stepper(*this, *any.rows);
}

void GaussNewtonSolver::restart(const Executor&) {
  fit = {};
  chunks.reset();
}

std::string_view GaussNewtonSolver::best_point_array() const {
  return fit.has_accepted && fit.ending == Ending::none ? "accepted" : "";
}

bool GaussNewtonSolver::wants_derivatives(const Recipe& recipe) const {
  const auto& options = recipe.options<GaussNewtonOptions>();
  if (options.derivatives != GaussNewtonOptions::Derivatives::on_request)
    return !options.takes_differences();
  const bool is_trial =
      fit.phase == FitState::Phase::trial || fit.phase == FitState::Phase::checking;
  return !is_trial || fit.ending != Ending::none;
}

void GaussNewtonSolver::begin_next(const GaussNewtonOptions& options, RowCounts counts,
                                   bool in_chunks) {
  const Plan plan = plan_for(options, counts, in_chunks, fit.needs_qr);
  next.begin(*space, plan.form, plan.by_qr, plan.keeps_rows, counts.columns);
}

void GaussNewtonSolver::add_rows(const Executor& executor, const Comm& comm, const Recipe& recipe,
                                 const BoundRows& rows) {
  const auto& options = recipe.options<GaussNewtonOptions>();
  if (Prior::is_among(rows))
    fail(ErrorCode::invalid_argument, "a prior needs all rows at once; with add_rows, pass its ",
         "rows as one more chunk");
  if (!space)
    space.emplace(executor, comm, recipe.optimizer.wants_portable_algebra(), recipe.method->name);
  const bool has_jacobian = wants_derivatives(recipe);
  const RowTotals totals = add_up(*space, rows, options.row_loss(), has_jacobian);
  if (!chunks && (has_jacobian || options.takes_differences()))
    begin_next(options, {rows.count(), rows.count(), rows.columns()}, true);
  if (has_jacobian) {
    if (next.columns != rows.columns())
      fail(ErrorCode::invalid_argument, "a parameter has been added between two chunks of rows");
    next.add(*space, rows, options.row_loss());
    executor.fence();  // the caller is about to overwrite the rows
  }
  if (!chunks) chunks.emplace().in_chunks = 1;
  chunks->add(totals);
}

MemoryEstimate GaussNewtonSolver::estimate_memory(const Executor& executor, const Comm& comm,
                                                  const Recipe& recipe, RowCounts counts) const {
  // Before any rows are bound, it assumes that they will outnumber the unknowns.
  if (counts.total == 0) counts.total = counts.columns;
  const Plan plan =
      plan_for(recipe.options<GaussNewtonOptions>(), counts, chunks.has_value(), fit.needs_qr);
  return {0, bytes_for_rows(executor, comm, plan.form, plan.by_qr, plan.keeps_rows, counts, 2)};
}

Method gauss_newton() {
  Method method{
      "gauss_newton",
      "Levenberg-Marquardt for least squares within bounds, for a whole optimizer. It "
      "takes residuals and their Jacobian. Unless you name `nonfinite`, it is `back_off`.",
      table_of<GaussNewtonOptions>(), select, gradient_limit::none};
  method.takes.clipping = method.takes.schedule = method.takes.local_steps = false;
  method.takes.rows = method.takes.scales = true;
  method.make_solver = []() -> std::unique_ptr<Solver> {
    return std::make_unique<GaussNewtonSolver>();
  };
  method.ends = true;
  method.state_version = 2;
  method.upgrade = upgrade_fit;
  method.implied_options = "nonfinite=back_off";
  return method;
}

}  // namespace talweg::detail
