#include "step/gradient_flow.hpp"

#include <algorithm>

#include "problem/state.hpp"

namespace talweg::detail {
namespace {

/// Sorts the messages into the order in which a backward pass completes them: the parameters that
/// were added last come first.
void sort_for_backward_pass(std::vector<Message>& messages,
                            const std::vector<std::int64_t>& sequences) {
  const auto earliest = [&](const Message& message) {
    std::int64_t sequence = INT64_MAX;
    for (const Part& part : message.parts) sequence = std::min(sequence, sequences[part.item]);
    return sequence;
  };
  std::stable_sort(messages.begin(), messages.end(),
                   [&](const Message& a, const Message& b) { return earliest(a) > earliest(b); });
}

}  // namespace

GradientFlow::GradientFlow(const Context& context, const OptimizerOptions& options)
    : context_(context),
      reduces_(options.gradient_reduction != Reduction::none),
      takes_mean_(options.gradient_reduction == Reduction::mean),
      presence_(context.entries.size()) {
  for (const bool replicated : {true, false}) {
    const Comm& comm = replicated ? context.topology.all_for_gradients()
                                  : context.topology.ensemble_for_gradients();
    if (!reduces_ || comm.size() == 1 || (replicated && context.local)) continue;
    Reducer::Setup setup{context.tensors(&Entry::gradient),
                         {},
                         messages_for(context.entries, replicated, options, comm.size()),
                         options.gpu_aware_mpi,
                         context.overlapping,
                         true};
    for (const Entry* entry : context.entries) setup.donated.push_back(entry->donated);
    if (context.overlapping) sort_for_backward_pass(setup.messages, context.sequences);
    const std::size_t kind = replicated ? 0 : 1;
    const Reducer& reducer = reducers_[kind].emplace(context.executor, comm, std::move(setup));
    if (!takes_mean_ || !options.reproducible) continue;
    std::vector<Tensor> sums;
    for (const auto& [item, interval, data] : reducer.results()) {
      const Tensor& values = context.entries[item]->values;
      sums.push_back(dense_tensor(data, values.type, {interval.size()}, values.memory));
    }
    divisions_[kind].emplace(context.executor, sums);
  }
}

std::vector<std::vector<Patch>> GradientFlow::patches() const {
  std::vector<std::vector<Patch>> all(context_.entries.size());
  for (const auto& reducer : reducers_) {
    if (!reducer) continue;
    for (const auto& [item, interval, data] : reducer->results()) {
      for (Patch& patch : dense_patches(context_.entries[item]->values, interval, data))
        all[item].push_back(std::move(patch));
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Entry& entry = *context_.entries[i];
    if (is_summed(entry)) continue;
    // Without a gradient, the values serve as a placeholder. They are never used as a gradient.
    const Tensor& gradient = entry.gradient ? entry.gradient : entry.values;
    for (const Region& region : owned_regions(entry))
      all[i].push_back({region, slice(gradient, region)});
  }
  return all;
}

bool GradientFlow::contributes(const Entry& entry, double weight) const {
  const bool is_weighted = is_summed(entry) || (context_.local && entry.placement.replicated());
  return entry.has_gradient && (weight > 0 || !is_weighted);
}

bool GradientFlow::was_read(const Entry& entry, double weight) const {
  return contributes(entry, weight) && !(is_summed(entry) && entry.donated);
}

void GradientFlow::expect_weight(double weight) {
  const auto is_absent = [](const Entry* entry) { return !entry->has_gradient; };
  for (auto& reducer : reducers_) {
    if (!reducer || reducer->allows_weights()) continue;
    if (weight != 1 || std::any_of(context_.entries.begin(), context_.entries.end(), is_absent))
      reducer->allow_weights();
  }
}

void GradientFlow::start_early(double weight) {
  const auto is_ready = [&](std::int64_t i) {
    return context_.entries[i]->ready || !context_.entries[i]->has_gradient;
  };
  for (auto& reducer : reducers_) {
    if (reducer) reducer->start_early(is_ready, weights(weight));
  }
}

GradientFlow::Counts GradientFlow::started() const {
  return {reducers_[0] ? reducers_[0]->started() : 0, reducers_[1] ? reducers_[1]->started() : 0};
}

void GradientFlow::abandon() {
  for (std::size_t k = 0; k < reducers_.size(); ++k) {
    if (reducers_[k]) reducers_[k]->abandon(std::exchange(expected_[k], 0));
  }
}

void GradientFlow::run(const StepInputs& inputs, double gradient_scale) {
  find_active(inputs);
  expected_ = {};
  for (auto& reducer : reducers_) {
    if (reducer) reducer->reduce(weights(inputs.weight), inputs.any_ready);
  }
  std::array<double, 2> scales{gradient_scale, gradient_scale};
  if (takes_mean_ && reducers_[0]) scales[0] = take_mean(0, inputs.total_weight, gradient_scale);
  // In a local step, this rank's gradient stands in for the sum over all ranks, so scale it up.
  if (context_.local && reduces_ && !takes_mean_) scales[0] *= inputs.total_weight;
  if (takes_mean_ && reducers_[1]) {
    const double total = context_.topology.ensemble().all_reduced(inputs.weight, Reduce::sum);
    scales[1] = total > 0 ? take_mean(1, total, gradient_scale) : 0;
  }
  for (Entry* entry : context_.entries) {
    const bool readable = is_summed(*entry) || contributes(*entry, inputs.weight);
    entry->step.gradient_scale = readable ? scales[kind(*entry)] : 0;
  }
}

/// Divides the sums by `total_weight` now if the mean must be reproducible. Returns the factor that
/// is left for the methods' kernels to apply.
double GradientFlow::take_mean(std::size_t kind, double total_weight, double gradient_scale) {
  std::optional<Division>& division = divisions_[kind];
  if (!division) return gradient_scale / total_weight;
  division->run(total_weight);
  return gradient_scale;
}

void GradientFlow::find_active(const StepInputs& inputs) {
  const std::vector<Entry*>& entries = context_.entries;
  if (!inputs.any_absent) {
    for (Entry* entry : entries) entry->step.active = true;
    return;
  }
  constexpr std::int32_t present = 1;
  constexpr std::int32_t absent = 2;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::int32_t own = contributes(*entries[i], inputs.weight) ? present : absent;
    presence_[i] = entries[i]->owns_nothing() ? 0 : own;
  }
  context_.comm().all_reduce(presence_, Reduce::bit_or);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = *entries[i];
    entry.step.active = presence_[i] != absent;
    const bool has_twins =
        entry.placement.replicated() ? !context_.local : context_.topology.ensemble().size() > 1;
    if (!reduces_ && has_twins && presence_[i] == present + absent) {
      refuse_step(
          ErrorCode::ranks_disagree, inputs.completed,
          concat(
              "the gradient of ", quote(entry.name),
              " is absent on some ranks only, so gradient_reduction=none would part the replicas"));
    }
  }
}

}  // namespace talweg::detail
