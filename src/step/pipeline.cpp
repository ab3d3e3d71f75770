#include "step/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "core/phase.hpp"
#include "kernels/inspect.hpp"
#include "optimizer/searching.hpp"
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

}  // namespace

Pipeline::Pipeline(Context context, const Settings& settings)
    : context_(std::move(context)),
      flow_(context_, settings),
      float_bounds_(make_projection<float>(context_.executor, context_.entries)),
      double_bounds_(make_projection<double>(context_.executor, context_.entries)) {
  const Executor& executor = context_.executor;
  const std::vector<Batch> batches = make_batches(settings);
  norm_.emplace(executor, batches);
  if (is_searching(settings) && !batches.empty()) {
    auto made = std::make_unique<LbfgsUpdater>(executor, batches, context_.parameters.search(),
                                               context_.parameters.preconditioner(),
                                               preconditioner_arrays(context_.entries));
    search_ = made.get();
    updaters_.push_back(std::move(made));
  }
  for (std::size_t i = 0; i < batches.size() && search_ == nullptr; ++i)
    updaters_.push_back(
        batches[i].parameters.front()->recipe->variant->make_updater(executor, batches[i]));
  if (context_.local) averager_.emplace(context_, settings);
  const auto is_sharded = [](const Entry* entry) { return entry->state.shard.has_value(); };
  if (std::any_of(context_.entries.begin(), context_.entries.end(), is_sharded)) {
    publisher_.emplace(executor, context_.comm(), context_.tensors(&Entry::values),
                       messages_for(context_.entries, true, settings, context_.comm().size()),
                       settings.flag("gpu_aware_mpi"));
  }
}

Role Pipeline::role_of(const Entry& entry) const {
  if (entry.state.shard) return Role::counted;
  if (entry.placement.replicated() && context_.local) return Role::local;
  const Comm& twins = entry.placement.replicated() ? context_.comm() : context_.topology.ensemble();
  return twins.rank() == 0 ? Role::counted : Role::repeated;
}

std::vector<Batch> Pipeline::make_batches(const Settings& settings) const {
  const std::vector<std::vector<Patch>> gradients = flow_.patches();
  std::vector<Batch> batches;
  std::map<std::pair<const Variant*, ScalarType>, std::size_t> batch_of;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    Entry& entry = *context_.entries[i];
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
    }
    if (is_new) {
      batch.type = entry.values.type;
      batch.summation = settings.flag("reproducible") ? Summation::exact : Summation::plain;
      batch.curvature = &context_.parameters.curvature();
      batch.has_weights = context_.any_has(&Entry::weights);
      batch.has_scales = context_.any_has(&Entry::scales);
      batch.comm = &context_.comm();
      batch.gpu_aware = settings.flag("gpu_aware_mpi");
      batch.portable = settings.choice("dense_library") == "portable";
    }
    if (entry.state.blocks)
      batch.blocked.push_back({entry.name, entry.state.blocks, context_.holders[i]});
    batch.spans.push_back(state_span(entry));
    batch.spans.back().counted = role_of(entry) == Role::counted;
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

void Pipeline::run(const Settings& settings, const StepInputs& inputs, double& period_weight,
                   StepReport& report) {
  const std::vector<Entry*>& entries = context_.entries;
  in_phase(Phase::reduce, [&] { flow_.run(inputs, settings.real("gradient_scale")); });
  if (inputs.any_absent) {
    report.absent = std::count_if(entries.begin(), entries.end(),
                                  [](const Entry* entry) { return !entry->step.active; });
  }
  if (search_ == nullptr) {
    report.skipped = !guard(settings, inputs, report);
  } else if (std::isfinite(report.objective) && settings.choice("nonfinite") != "skip") {
    guard(settings, inputs, report);  // the search backs off from what this does not refuse
  }
  if (!report.skipped) update(settings, inputs, period_weight, report);
  report.replicas_equal =
      !averager_ ||
      std::none_of(entries.begin(), entries.end(), [](const Entry* entry) { return entry->apart; });
}

void Pipeline::update(const Settings& settings, const StepInputs& inputs, double& period_weight,
                      StepReport& report) {
  const auto project_trial = [this] {
    project([](const Entry& entry) { return entry.in_layer && entry.step.active; });
  };
  const double gradient_share =
      inputs.weight / (settings.choice("gradient_reduction") == "sum" ? 1 : inputs.total_weight);
  const StepContext step{
      context_.comm(), inputs.completed,     report.clip_factor,       report,
      &settings,       inputs.has_objective, inputs.objective_divisor, inputs.objective_share,
      gradient_share,  project_trial};
  in_phase(Phase::prepare, [&] {
    for (const auto& updater : updaters_) updater->prepare(step);
  });
  if (report.skipped) return;
  std::optional<Phase> phase(Phase::apply);
  for (const auto& updater : updaters_) {
    if (updater->holds_others()) return updater->apply(step);
  }
  for (const auto& updater : updaters_) updater->apply(step);
  if (search_ == nullptr) project([](const Entry& entry) { return entry.step.active; });
  phase.emplace(Phase::publish);
  if (publisher_) publisher_->run();
  if (averager_) end_local_step(settings, inputs, period_weight);
  report.updated = length(context_.entries) - report.absent;
}

void Pipeline::restore_best() {
  if (search_ == nullptr) return;
  search_->restore_best();
  if (publisher_) publisher_->run();
}

void Pipeline::settle() {
  for (const auto& updater : updaters_) updater->settle();
}

void Pipeline::end_local_step(const Settings& settings, const StepInputs& inputs,
                              double& period_weight) {
  period_weight += inputs.weight;
  for (Entry* entry : context_.entries)
    entry->apart |= entry->step.active && entry->placement.replicated();
  if ((inputs.completed + 1 - settings.integer("local_after")) % settings.integer("period") != 0)
    return;
  averager_->run(period_weight / context_.comm().all_reduced(period_weight, Reduce::sum));
  period_weight = 0;
  project([](const Entry& entry) { return entry.apart; });
  for (Entry* entry : context_.entries) entry->apart = false;
}

bool Pipeline::guard(const Settings& settings, const StepInputs& inputs, StepReport& report) {
  const std::string_view policy = settings.choice("nonfinite");
  const double limit = settings.real("clip_norm");
  if (policy == "ignore" && limit == 0) return true;
  const Phase phase(Phase::guard);
  const GradientNorm::Norm norm = norm_->measure(context_.comm());
  report.gradient_norm = norm.value();
  const bool is_clipped = limit > 0 && report.gradient_norm > limit;
  if (is_clipped) report.clip_factor = norm.factor_to(limit);
  if (policy == "ignore") return true;

  const bool may_pass = policy == "skip" || (policy == "back_off" && search_ != nullptr &&
                                             context_.parameters.search().is_searching);
  if (std::isnan(report.gradient_norm)) {
    if (!may_pass) refuse_nonfinite(inputs);
    return false;
  }
  if (!norm_->overflows(context_.comm(), is_clipped ? limit : report.gradient_norm,
                        report.clip_factor))
    return true;
  if (!may_pass) refuse_overflow(inputs);
  return false;
}

const Entry& Pipeline::first_culprit() const {
  const std::vector<Entry*>& entries = context_.entries;
  const std::set<const ParameterStep*> culprits = norm_->culprits();
  const auto first = std::find_if(entries.begin(), entries.end(), [&](const Entry* entry) {
    return culprits.count(&entry->step) > 0;
  });
  return *entries[context_.comm().all_reduced<std::int64_t>(first - entries.begin(), Reduce::min)];
}

void Pipeline::refuse_overflow(const StepInputs& inputs) const {
  const Entry& entry = first_culprit();
  const Method& method = *entry.step.recipe->method;
  refuse_step(ErrorCode::nonfinite_gradient, inputs.completed,
              concat("the gradient of ", quote(entry.name), " has an entry above ",
                     method.largest_gradient.in(entry.values.type), ", which would overflow the ",
                     entry.values.type, " state of ", method.name,
                     "; if it is right, set clip_norm or gradient_scale"));
}

void Pipeline::refuse_nonfinite(const StepInputs& inputs) const {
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
  refuse_step(ErrorCode::nonfinite_gradient, inputs.completed,
              concat("the gradient of ", quote(entry.name), " holds ", problem,
                     context_.parameters.search().is_searching
                         ? "; with nonfinite=back_off, lbfgs backs off instead"
                         : ""));
}

}  // namespace talweg::detail
