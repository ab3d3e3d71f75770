#include "step/constraint_flow.hpp"

#include <cmath>

namespace talweg::detail {

ConstraintFlow::ConstraintFlow(const Context& context, const OptimizerOptions& options)
    : context_(context),
      takes_mean_(options.gradient_reduction == Reduction::mean),
      totals_(3 * context.problem.constraints().size()),
      numbers_(context.problem.constraints().size()) {
  for (const Entry* entry : context.entries) gradients_.push_back(entry->constraint_arrays);
  for (std::int64_t k = 0; k < length(context.problem.constraints()); ++k)
    has_array_.push_back(context.problem.has_array_for(k) ? 1 : 0);
  if (options.gradient_reduction == Reduction::none) return;
  for (const bool replicated : {true, false}) {
    for (const ScalarType type : {ScalarType::float32, ScalarType::float64})
      plan_sum(replicated, type, options);
  }
}

void ConstraintFlow::plan_sum(bool replicated, ScalarType type, const OptimizerOptions& options) {
  const Comm& comm = replicated ? context_.comm() : context_.topology.ensemble();
  const BoundConstraints& constraints = context_.problem.constraints();
  std::vector<std::pair<const Tensor*, Tensor*>> members;  // a parameter, and a gradient by it
  std::int64_t size = 0;
  for (std::size_t i = 0; i < gradients_.size(); ++i) {
    const Entry& entry = *context_.entries[i];
    if (entry.placement.replicated() != replicated || entry.values.type != type) continue;
    for (std::size_t k = 0; k < constraints.size(); ++k) {
      if (constraints[k].is_linear) continue;
      members.emplace_back(&entry.values, &gradients_[i][k]);
      size += entry.values.size();
    }
  }
  if (comm.size() == 1 || size == 0) return;

  const Tensor all = context_.executor.allocate("talweg::constraint_gradients", type, {size});
  Sweep::Builder copies;
  void* next = all.data;
  for (const auto& [values, gradient] : members) {
    Tensor sum = dense_tensor(next, type, values->shape, values->memory);
    sum.owner = all.owner;
    next = advance(next, type, sum.size());
    // The second owner's factor is 0, which writes zeros whatever it is given.
    *gradient ? copies.add(0, {sum, *gradient}) : copies.add(1, {sum, *values});
    *gradient = sum;
  }
  Sum& sum = sums_.emplace_back();
  sum.is_replicated = replicated;
  sum.pack = {context_.executor, "talweg::constraints::pack", type, std::move(copies), 2};
  sum.reducer.emplace(context_.executor, comm,
                      Reducer::Setup{{all},
                                     {true},
                                     plan_messages({{type, size}}, {options.bucket_bytes}),
                                     options.gpu_aware_mpi,
                                     false});
}

std::vector<Tensor> ConstraintFlow::gradients(std::size_t entry, const Region& region) const {
  std::vector<Tensor> parts;
  for (const Tensor& whole : gradients_[entry])
    parts.push_back(whole ? slice(whole, region) : whole);
  return parts;
}

void ConstraintFlow::reduce_values(const StepInputs& inputs, double objective) {
  BoundConstraints& constraints = context_.problem.constraints();
  const std::size_t count = constraints.size();
  if (count == 0) return;
  const double share = inputs.objective_share;
  for (std::size_t k = 0; k < count; ++k) {
    const std::optional<double>& own = constraints[k].own_value;
    totals_[k] = share == 0 ? 0 : share * own.value_or(StepReport::unknown);
    totals_[count + k] = share == 0 || own ? 0 : 1;
    totals_[2 * count + k] = has_array_[k];
  }
  context_.comm().all_reduce(totals_, Reduce::sum);
  for (std::size_t k = 0; k < count; ++k) {
    BoundConstraint& constraint = constraints[k];
    constraint.value = totals_[k];
    const auto refuse = [&](std::string_view why) {
      refuse_step(ErrorCode::invalid_argument, inputs.completed,
                  concat("constraint ", quote(constraint.name), why));
    };
    constraint.has_array = totals_[2 * count + k] > 0;
    if (!constraint.has_array && !context_.problem.solver()->takes_differences())
      refuse(" has neither a gradient nor coefficients for any parameter");
    const bool is_unused = constraint.has_array && context_.problem.solver()->is_differencing();
    if (!constraint.is_linear && !is_unused && totals_[count + k] > 0 && std::isfinite(objective))
      refuse(" has no value; give it before each step, on every rank");
    numbers_[k] = {constraint.name, constraint.own_value, &constraint.value};
  }
  if (std::isfinite(objective))
    copy_check_.run(context_.comm(), inputs.copies, inputs.completed, numbers_.data(), count);
}

void ConstraintFlow::reduce_gradients(const StepInputs& inputs) {
  const Comm& ensemble = context_.topology.ensemble();
  const double ensemble_weight =
      takes_mean_ && ensemble.size() > 1 ? ensemble.all_reduced(inputs.weight, Reduce::sum) : 1;
  for (Sum& sum : sums_) {
    const double total = sum.is_replicated ? inputs.total_weight : ensemble_weight;
    const double share = takes_mean_ && total > 0 ? inputs.weight / total : inputs.weight;
    sum.pack.scale([=](std::int64_t owner) { return Scaling{owner == 0 ? share : 0}; });
    sum.pack.run();
    sum.reducer->reduce([](std::int64_t) { return 1.0; }, false);
  }
}

}  // namespace talweg::detail
