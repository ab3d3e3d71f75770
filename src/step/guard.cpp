#include "step/guard.hpp"

#include <cmath>

#include "core/phase.hpp"
#include "kernels/inspect.hpp"

namespace talweg::detail {

bool Guard::can_back_off() const {
  const Solver* solver = context_.problem.solver();
  return solver != nullptr && !solver->best_point_array().empty();
}

bool Guard::passes(const StepInputs& inputs, StepReport& report) {
  const OptimizerOptions& options = context_.problem.options();
  const NonFinite policy = options.nonfinite;
  const double limit = options.clip_norm;
  if (policy == NonFinite::ignore && limit == 0) return true;
  const Phase phase(Phase::guard);
  const GradientNorm::Norm norm = norm_.measure(context_.comm());
  report.gradient_norm = norm.value();
  const bool is_clipped = limit > 0 && report.gradient_norm > limit;
  if (is_clipped) report.clip_factor = norm.factor_to(limit);
  if (policy == NonFinite::ignore) return true;

  const bool may_pass =
      policy == NonFinite::skip || (policy == NonFinite::back_off && can_back_off());
  if (std::isnan(report.gradient_norm)) {
    if (!may_pass) refuse_nonfinite(inputs);
    return false;
  }
  if (!norm_.overflows(context_.comm(), is_clipped ? limit : report.gradient_norm,
                       report.clip_factor))
    return true;
  if (!may_pass) refuse_overflow(inputs);
  return false;
}

const Entry& Guard::first_culprit() const {
  const std::vector<Entry*>& entries = context_.entries;
  const std::set<const ParameterStep*> culprits = norm_.culprits();
  const auto first = std::find_if(entries.begin(), entries.end(), [&](const Entry* entry) {
    return culprits.count(&entry->step) > 0;
  });
  return *entries[context_.comm().all_reduced<std::int64_t>(first - entries.begin(), Reduce::min)];
}

void Guard::refuse_overflow(const StepInputs& inputs) const {
  const Entry& entry = first_culprit();
  const Method& method = *entry.step.recipe->method;
  refuse_step(
      ErrorCode::nonfinite_gradient, inputs.completed,
      concat("the gradient of ", quote(entry.name), " has an entry above ",
             entry.step.largest_gradient, ", which would overflow the ", entry.values.type,
             " state of ", method.name, "; if it is right, set clip_norm or gradient_scale"));
}

void Guard::refuse_nonfinite(const StepInputs& inputs) const {
  const Comm& comm = context_.comm();
  const Entry& entry = first_culprit();

  // A sum over ranks spreads the value, so each rank looks at what it put in.
  Finiteness found = flow_.was_read(entry, inputs.weight)
                         ? finiteness(context_.executor, entry.gradient)
                         : Finiteness::finite;
  const int rank =
      comm.all_reduced(found == Finiteness::finite ? comm.size() : comm.rank(), Reduce::min);
  std::string problem = "NaN or Inf once it is scaled and summed over ranks";
  if (rank < comm.size()) {
    comm.broadcast(&found, sizeof found, rank);
    problem = concat(found == Finiteness::has_nan ? "NaN" : "Inf", " on rank ", rank);
  }
  refuse_step(
      ErrorCode::nonfinite_gradient, inputs.completed,
      concat("the gradient of ", quote(entry.name), " holds ", problem,
             can_back_off() ? "; with nonfinite=back_off, the search backs off instead" : ""));
}

}  // namespace talweg::detail
