#include "step/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "comm/agreement.hpp"
#include "core/errors.hpp"
#include "core/phase.hpp"
#include "methods/logarithms.hpp"
#include "problem/state.hpp"

namespace talweg::detail {
namespace {

template <class T>
Projection<T> make_projection(const Executor& executor, const std::vector<Entry*>& entries) {
  Sweep::Builder segments;
  std::int64_t owners = 0;
  for (std::int64_t i = 0; i < length(entries); ++i) {
    const Entry& entry = *entries[i];
    if (!entry.bounds || entry.values.type != scalar_type_of<T>()) continue;
    segments.add(i, {entry.values, entry.bounds->lower, entry.bounds->upper});
    owners = i + 1;
  }
  return {executor, std::move(segments), owners};
}

Logarithms logarithms_in(const Entry& entry, const Region& region) {
  const Logarithms& all = entry.state.logarithms;
  return {slice(all.reference, region), slice(all.unknowns, region), slice(all.accepted, region),
          entry.log_flags ? slice(entry.log_flags, region) : Tensor()};
}

}  // namespace

Pipeline::Pipeline(Context context)
    : context_(std::move(context)),
      flow_(context_, context_.problem.options()),
      constraints_(context_, context_.problem.options()),
      float_bounds_(make_projection<float>(context_.executor, context_.entries)),
      double_bounds_(make_projection<double>(context_.executor, context_.entries)) {
  const Executor& executor = context_.executor;
  const OptimizerOptions& options = context_.problem.options();
  std::vector<Batch> batches = make_batches();
  guard_.emplace(context_, flow_, batches);
  std::vector<Batch> for_solver;
  for (Batch& batch : batches) {
    if (const auto make_updater = batch.parameters.front()->recipe->variant->make_updater) {
      updaters_.push_back(make_updater(executor, batch));
    } else {
      for_solver.push_back(std::move(batch));
    }
  }
  if (!for_solver.empty() && context_.problem.solver()->takes_differences()) {
    for (const Entry* entry : context_.entries) {
      if (entry->placement.replicated() && !entry->state.shard) continue;
      fail(ErrorCode::invalid_argument, "differences need ", quote(entry->name),
           " to be replicated, without shard_state");
    }
  }
  if (!for_solver.empty()) {
    Solver& solver = *context_.problem.solver();
    solver.has_logarithms = std::any_of(context_.entries.begin(), context_.entries.end(),
                                        [](const Entry* entry) { return entry->has_logarithms(); });
    stepper_ = solver.has_logarithms
                   ? make_logarithmic_stepper(executor, solver, std::move(for_solver))
                   : solver.make_stepper(executor, for_solver);
  }
  if (context_.local) averager_.emplace(context_, options);
  for (const Entry* entry : context_.entries) gradient_addresses_.push_back(entry->gradient.data);
  const auto is_sharded = [](const Entry* entry) { return entry->state.shard.has_value(); };
  if (std::any_of(context_.entries.begin(), context_.entries.end(), is_sharded)) {
    publisher_.emplace(executor, context_.comm(), context_.tensors(&Entry::values),
                       messages_for(context_.entries, true, options, context_.comm().size()),
                       options.gpu_aware_mpi);
  }
}

Role Pipeline::role_of(const Entry& entry) const {
  if (entry.state.shard) return Role::counted;
  if (entry.placement.replicated() && context_.local) return Role::local;
  const Comm& twins = entry.placement.replicated() ? context_.comm() : context_.topology.ensemble();
  return twins.rank() == 0 ? Role::counted : Role::repeated;
}

std::vector<Batch> Pipeline::make_batches() const {
  const OptimizerOptions& options = context_.problem.options();
  const std::vector<std::vector<Patch>> gradients = flow_.patches();
  std::vector<Batch> batches;
  std::map<std::pair<const Variant*, ScalarType>, std::size_t> batch_of;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    Entry& entry = *context_.entries[i];
    const Method& method = *entry.step.recipe->method;
    const std::int64_t unknowns = entry.placement.global_shape.count();
    entry.step.largest_gradient = method.largest_gradient.in(entry.values.type, unknowns);
    const auto [place, is_new] =
        batch_of.try_emplace({&entry.variant(), entry.values.type}, batches.size());
    Batch& batch = is_new ? batches.emplace_back() : batches[place->second];
    for (const auto& [region, gradient] : gradients[i]) {
      batch.pieces.push_back({length(batch.parameters), slice(entry.values, region), gradient,
                              state_arrays(entry, region), entry.global_offset(region)});
      Piece& piece = batch.pieces.back();
      if (entry.bounds) piece.lower = slice(entry.bounds->lower, region);
      if (entry.bounds) piece.upper = slice(entry.bounds->upper, region);
      if (entry.weights) piece.weights = slice(entry.weights, region);
      if (entry.scales) piece.scale = slice(entry.scales, region);
      piece.constraint_gradients = constraints_.gradients(i, region);
      if (entry.has_logarithms())
        batch.logarithms[batch.pieces.size() - 1] = logarithms_in(entry, region);
    }
    if (is_new) {
      batch.type = entry.values.type;
      batch.state_arrays = length(entry.variant().state_names);
      batch.summation = options.reproducible ? Summation::exact : Summation::plain;
      batch.method_name = method.name;
      batch.has_weights = context_.any_has(&Entry::weights);
      batch.has_scales = context_.any_has(&Entry::scales);
      batch.has_gradients = context_.any_has(&Entry::gradient);
      batch.comm = &context_.comm();
      if (method.takes.rows) batch.rows = &context_.problem.rows();
      batch.gpu_aware = options.gpu_aware_mpi;
      batch.portable = options.wants_portable_algebra();
    }
    if (entry.state.blocks)
      batch.blocked.push_back({entry.name, entry.state.blocks, context_.holders[i]});
    batch.spans.push_back(state_span(entry));
    batch.spans.back().counted = role_of(entry) == Role::counted;
    batch.unknowns += unknowns;
    batch.shapes.push_back(entry.values.shape);
    batch.parameters.push_back(&entry.step);
    batch.roles.push_back(role_of(entry));
  }
  return batches;
}

template <class Wanted>
void Pipeline::project(const Wanted& wanted) {
  const auto wanted_at = [&](std::int64_t i) { return wanted(*context_.entries[i]); };
  float_bounds_.run(wanted_at);
  double_bounds_.run(wanted_at);
}

void Pipeline::begin_step(const StepInputs& inputs, StepReport& report) {
  Problem& problem = context_.problem;
  const bool sums = problem.options().gradient_reduction == Reduction::sum;
  inputs_ = inputs;
  step_.emplace(StepContext{context_.comm(), inputs.completed, 1, report, &problem.recipe(),
                            inputs.has_objective, inputs.objective_divisor,
                            inputs.weight / (sums ? 1 : inputs.total_weight),
                            problem.callbacks().given()});
}

Request Pipeline::take_evaluation() {
  Problem& problem = context_.problem;
  const OptimizerOptions& options = problem.options();
  const std::vector<Entry*>& entries = context_.entries;
  StepReport& report = step_->report;
  constraints_.reduce_values(inputs_, report.objective);
  const bool takes_rows = problem.method().takes.rows;
  if (takes_rows || (stepper_ && !problem.solver()->wants_derivatives(problem.recipe()))) {
    const Phase phase(Phase::solve);
    if (takes_rows) problem.rows();
    return present(stepper_->take_evaluation(*step_));
  }
  in_phase(Phase::reduce, [&] {
    flow_.run(inputs_, options.gradient_scale);
    if (!problem.constraints().empty()) constraints_.reduce_gradients(inputs_);
  });
  if (inputs_.any_absent) {
    report.absent = std::count_if(entries.begin(), entries.end(),
                                  [](const Entry* entry) { return !entry->step.active; });
  }
  if (!problem.method().ends) {
    report.skipped = !guard_->passes(inputs_, report);
  } else if (std::isfinite(report.objective) && options.nonfinite != NonFinite::skip) {
    guard_->passes(inputs_, report);  // the solver backs off from whatever this does not refuse
  }
  if (report.skipped) return Request::evaluation;
  step_->clip_factor = report.clip_factor;
  in_phase(Phase::prepare, [&] {
    for (const auto& updater : updaters_) updater->prepare(*step_);
  });
  if (!stepper_) return Request::evaluation;
  const Phase phase(Phase::solve);
  return present(stepper_->take_evaluation(*step_));
}

Request Pipeline::take_answer(Request request, double own_objective) {
  const Phase phase(Phase::solve);
  double objective = StepReport::unknown;
  if (request == Request::objective) {
    const double share = inputs_.objective_share;
    objective = context_.comm().all_reduced(share == 0 ? 0 : share * own_objective, Reduce::sum);
  } else if (ProductExchange* exchange = exchange_for(request)) {
    exchange->collect_result(inputs_);
  }
  return present(stepper_->take_answer(*step_, objective));
}

Request Pipeline::present(Request request) {
  if (request == Request::objective)
    project([](const Entry& entry) { return entry.in_layer && entry.step.active; });
  if (ProductExchange* exchange = exchange_for(request)) exchange->show_direction();
  return request;
}

/// Null unless the request is for a product with the solver's state vectors.
ProductExchange* Pipeline::exchange_for(Request request) {
  if (!is_product(request)) return nullptr;
  const auto vectors = context_.problem.solver()->request_vectors(request);
  if (!vectors) return nullptr;
  if (exchanges_.count(request) == 0) {
    std::unique_ptr<ProductExchange> built;
    collectively(context_.comm(), [&] {
      built = std::make_unique<ProductExchange>(context_, context_.problem.options(), *vectors,
                                                request == Request::product);
    });
    exchanges_[request] = std::move(built);
  }
  return exchanges_[request].get();
}

const RequestArrays* Pipeline::arrays_for(Request request) const {
  if (!is_product(request)) return nullptr;
  const auto found = exchanges_.find(request);
  return found != exchanges_.end() ? &found->second->arrays() : stepper_->own_request_arrays();
}

void Pipeline::cancel() {
  stepper_->cancel();
  if (publisher_) publisher_->run();
}

void Pipeline::finish_step(double& period_weight) {
  const std::vector<Entry*>& entries = context_.entries;
  StepReport& report = step_->report;
  std::optional<Phase> phase;
  if (!report.skipped) phase.emplace(Phase::apply);
  if (!report.skipped && (!stepper_ || stepper_->finish(*step_))) {
    for (const auto& updater : updaters_) updater->apply(*step_);
    // A method that owns the optimizer keeps to the bounds by itself.
    if (!context_.problem.method().owns_optimizer())
      project([](const Entry& entry) { return entry.step.active; });
    phase.emplace(Phase::publish);
    if (publisher_) publisher_->run();
    if (averager_) end_local_step(period_weight);
    report.updated = length(entries) - report.absent;
  }
  report.replicas_equal =
      !averager_ ||
      std::none_of(entries.begin(), entries.end(), [](const Entry* entry) { return entry->apart; });
}

void Pipeline::restore_best() {
  if (!stepper_) return;
  stepper_->restore_best();
  if (publisher_) publisher_->run();
}

void Pipeline::wait_for_background() {
  for (const auto& updater : updaters_) updater->wait_for_background();
}

bool Pipeline::follow_gradients() {
  const auto address = [](const void* data) { return reinterpret_cast<std::intptr_t>(data); };
  bool any_has_moved = false;
  for (std::size_t i = 0; i < context_.entries.size(); ++i) {
    Entry& entry = *context_.entries[i];
    const void* before = std::exchange(gradient_addresses_[i], entry.gradient.data);
    entry.step.gradient_shift = address(entry.gradient.data) - address(before);
    any_has_moved = any_has_moved || entry.step.gradient_shift != 0;
  }
  if (!any_has_moved) return true;
  if (stepper_ || context_.comm().size() > 1) return false;
  guard_->follow_gradients();
  for (const auto& updater : updaters_) updater->follow_gradients();
  return true;
}

void Pipeline::end_local_step(double& period_weight) {
  const OptimizerOptions& options = context_.problem.options();
  period_weight += inputs_.weight;
  for (Entry* entry : context_.entries)
    entry->apart |= entry->step.active && entry->placement.replicated();
  if ((inputs_.completed + 1 - options.local_after) % options.period != 0) return;
  averager_->run(period_weight / context_.comm().all_reduced(period_weight, Reduce::sum));
  period_weight = 0;
  project([](const Entry& entry) { return entry.apart; });
  for (Entry* entry : context_.entries) entry->apart = false;
}

}  // namespace talweg::detail
