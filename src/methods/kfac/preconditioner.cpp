#include "methods/kfac/preconditioner.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

/// The sizes of a term's input factor and output factor. A diagonal has no second one.
std::array<std::int64_t, 2> factor_sizes(const LayerState& layer) {
  if (layer.form == LayerState::Form::diagonal) return {layer.size(), 0};
  return {layer.input_side() * layer.input_side(), layer.output_side() * layer.output_side()};
}

std::vector<std::int64_t> all_factor_sizes(const KfacSolver& solver) {
  std::vector<std::int64_t> sizes;
  for (const auto& [name, layer] : solver.by_name) {
    for (const std::int64_t size : factor_sizes(layer))
      sizes.insert(sizes.end(), layer.terms, size);
  }
  return sizes;
}

}  // namespace

Preconditioner::Preconditioner(const Executor& executor, const Batch& batch, KfacSolver& solver)
    : executor_(executor),
      comm_(*batch.comm),
      solver_(solver),
      type_(batch.type),
      shares_(comm_.size() + 1),
      averager_(executor, type_, all_factor_sizes(solver)) {
  for (auto& [name, layer] : solver.by_name) slots_.push_back({&name, &layer});
  std::stable_sort(slots_.begin(), slots_.end(),
                   [](const Slot& a, const Slot& b) { return a.layer->owner < b.layer->owner; });
  std::int64_t end = 0;
  for (std::int64_t i = 0; i < length(slots_); ++i) {
    Slot& slot = slots_[i];
    const LayerState& layer = *slot.layer;
    slot.offset = std::exchange(end, end + layer.size());
    shares_[layer.owner + 1] += layer.size();
    offsets_[layer.parameters[0]] = slot.offset;
    if (layer.has_bias) offsets_[layer.parameters[1]] = slot.offset + layer.weight_shape.count();
    if (layer.owner != comm_.rank()) continue;
    own_.push_back(i);
    slot.inverses = executor.allocate("talweg::kfac::scratch", type_, layer.inverses.shape);
    fill(executor, slot.inverses, 0);
    if (comm_.size() > 1)
      slot.total = executor.allocate("talweg::kfac::scratch", type_, layer.factors.shape);
  }
  std::partial_sum(shares_.begin(), shares_.end(), shares_.begin());
  std::stable_sort(own_.begin(), own_.end(), [&](std::int64_t a, std::int64_t b) {
    return slots_[a].layer->outline() < slots_[b].layer->outline();
  });
  std::vector<BlockScheduler::Job> jobs;
  for (const std::int64_t i : own_) jobs.push_back(job_of(*slots_[i].layer));
  jobs_.resize(own_.size());
  outcomes_.resize(own_.size());
  scheduler_.emplace(executor, batch.portable, "talweg::kfac::precondition", jobs);
  counts_.resize(6 * slots_.size());
  failed_.resize(slots_.size());
  if (comm_.size() == 1 || batch.gpu_aware) return;
  std::int64_t longest = 0;
  for (const Slot& slot : slots_) longest = std::max(longest, slot.layer->factors.size());
  factor_staging_ = {executor, 2 * longest * size_of(type_)};
  vector_staging_ = {executor, size() * size_of(type_)};
}

const std::string& Preconditioner::first_failed() const {
  return *slots_[std::find(failed_.begin(), failed_.end(), 1) - failed_.begin()].name;
}

/// sums ← old + rate·(share·sums − old), where sums that nothing was recorded into count as zero.
void Preconditioner::average_term(std::int64_t index, int term, double share, double rate) {
  const LayerState& layer = *slots_[index].layer;
  const bool has_begun[] = {layer.recorded[term].has_inputs, layer.recorded[term].has_cotangents};
  const auto sizes = factor_sizes(layer);
  for (int side = 0; side < (sizes[1] > 0 ? 2 : 1); ++side) {
    const std::int64_t first = term * layer.term_size() + side * sizes[0];
    void* sums = advance(layer.sums.data, type_, first);
    void* old = advance(layer.factors.data, type_, first);
    averager_.add({sums, old, has_begun[side] ? sums : old, 1 - rate,
                   has_begun[side] ? rate * share : 0, sizes[side], index});
  }
}

void Preconditioner::absorb(const StepContext& context, double decay) {
  bool is_wanted = false;
  auto count = counts_.begin();
  for (Slot& slot : slots_) {
    slot.absorbed = slot.refreshing = false;
    slot.averages = slot.layer->averages;
    slot.statistics_due = solver_.is_due(*slot.layer, context.recipe->options<KfacOptions>());
    slot.inverses_due = slot.layer->inverses_overdue;
    is_wanted = is_wanted || (slot.statistics_due && slot.is_active());
    for (const LayerState::Recorded& recorded : slot.layer->recorded) {
      for (const std::int64_t number : {recorded.calls, recorded.examples, recorded.locations})
        *count++ = number;
    }
  }
  is_unchecked_ = is_wanted;
  if (!is_wanted) return;
  comm_.all_reduce(counts_, Reduce::sum);

  averager_.clear();
  for (std::int64_t i = 0; i < length(slots_); ++i) {
    Slot& slot = slots_[i];
    slot.absorbed = slot.statistics_due && slot.is_active();
    for (int term = 0; term < slot.layer->terms && slot.absorbed; ++term) {
      const std::int64_t* counts = &counts_[6 * i + 3 * term];
      if (counts[0] == 0) {
        refuse_step(ErrorCode::invalid_argument, context.step,
                    concat("no rank has recorded statistics for ",
                           slot.layer->terms > 1 ? concat("term ", term, " of ") : "", "layer ",
                           quote(*slot.name), "; call record whenever wants_statistics() is true"));
      }
      const auto examples = static_cast<double>(counts[1]);
      LayerState::Term& average = slot.averages[term];
      if (examples > 0) average.weight = decay * average.weight + 1;
      const double rate = examples > 0 ? 1 / average.weight : 0;
      if (examples > 0)
        average.repeats += rate * (static_cast<double>(counts[2]) / examples - average.repeats);
      average_term(i, term, examples > 0 ? 1 / examples : 0, rate);
    }
  }
  averager_.start();
}

bool Preconditioner::check_averages(const StepContext& context) {
  if (!std::exchange(is_unchecked_, false)) return true;
  const std::int64_t own = averager_.first_nonfinite().value_or(length(slots_));
  const std::int64_t first = comm_.all_reduced(own, Reduce::min);
  if (first == length(slots_)) return true;
  if (context.recipe->optimizer.nonfinite == NonFinite::skip) return false;
  refuse_step(
      ErrorCode::nonfinite_gradient, context.step,
      concat("the statistics of layer ", quote(*slots_[first].name), " hold NaN or Inf on rank ",
             comm_.all_reduced(own == first ? comm_.rank() : comm_.size(), Reduce::min)));
}

LayerJob Preconditioner::job_for(const Slot& slot, void* g, void* v) const {
  return {slot.layer,
          &slot.averages,
          (slot.total ? slot.total : slot.own_factors()).data,
          slot.refreshing ? slot.inverses.data : nullptr,
          advance(g, type_, slot.offset),
          advance(v, type_, slot.offset)};
}

bool Preconditioner::joins(std::int64_t own) const {
  const Slot& slot = slots_[own_[own]];
  const Slot& before = slots_[own_[own - 1]];
  return slot.layer->outline() == before.layer->outline() && slot.refreshing == before.refreshing &&
         slot.is_active() == before.is_active();
}

bool Preconditioner::plan_refresh(bool is_period) {
  bool any_refreshing = false;
  for (Slot& slot : slots_) {
    // A diagonal block is applied straight from its factors, so it has no inverse to refresh.
    slot.inverses_due =
        slot.layer->form != LayerState::Form::diagonal && (slot.inverses_due || is_period);
    slot.refreshing = slot.inverses_due && slot.is_active();
    any_refreshing = any_refreshing || slot.refreshing;
  }
  return any_refreshing;
}

std::array<std::int64_t, 2> Preconditioner::apply(const StepContext& context,
                                                  const Damping& damping, void* g, void* v) {
  bool any_refreshing = false;
  for (const Slot& slot : slots_) {
    const bool is_diagonal = slot.layer->form == LayerState::Form::diagonal;
    any_refreshing = any_refreshing || slot.refreshing;
    if (comm_.size() > 1 && (slot.refreshing || (is_diagonal && slot.is_active())))
      sum_to_rank(slot.layer->owner, executor_, comm_, slot.own_factors(), slot.total.data,
                  factor_staging_);
  }
  for (std::size_t k = 0; k < own_.size(); ++k) jobs_[k] = job_for(slots_[own_[k]], g, v);
  const auto work = [&](Worker& worker, std::int64_t first, std::int64_t count) {
    const auto run = type_ == ScalarType::float32 ? precondition<float> : precondition<double>;
    if (slots_[own_[first]].is_active())
      run(worker, {&jobs_[first], &outcomes_[first], count}, damping);
  };
  scheduler_->run(
      any_refreshing, [this](std::int64_t own) { return joins(own); }, std::cref(work));
  std::fill(failed_.begin(), failed_.end(), 0);
  for (std::size_t k = 0; k < own_.size(); ++k) failed_[own_[k]] = jobs_[k].has_failed ? 1 : 0;
  if (comm_.size() > 1) gather_shares(executor_, comm_, v, shares_, type_, vector_staging_);
  if (any_refreshing) comm_.all_reduce(failed_, Reduce::max);

  std::array<std::int64_t, 2> outcomes{};
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    outcomes[failed_[i]] += slots_[i].refreshing ? 1 : 0;
    if (failed_[i] == 0) continue;
    slots_[i].refreshing = false;
    if (slots_[i].layer->has_inverses) continue;
    refuse_step(ErrorCode::factorization_failed, context.step,
                concat("the curvature of layer ", quote(*slots_[i].name),
                       " cannot be inverted; raise \"damping\""));
  }
  return outcomes;
}

void Preconditioner::commit() {
  for (Slot& slot : slots_) {
    LayerState& layer = *slot.layer;
    if (slot.absorbed) std::swap(layer.factors, layer.sums);
    if (slot.refreshing && layer.inverses) std::swap(layer.inverses, slot.inverses);
    layer.has_inverses = layer.has_inverses || slot.refreshing;
    layer.averages = slot.averages;
    // The averages are still blank if every batch so far has been empty on every rank.
    const bool is_blank = layer.averages[0].weight == 0 && layer.averages[1].weight == 0;
    layer.statistics_overdue = is_blank || (slot.statistics_due && !slot.absorbed);
    layer.inverses_overdue =
        is_blank || !layer.has_inverses || (slot.inverses_due && !slot.is_active());
  }
}

}  // namespace talweg::detail
