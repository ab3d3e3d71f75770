#include "methods/kfac/preconditioner.hpp"

#include <cmath>
#include <numeric>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// sums ← old + rate·(share·sums − old), where `sums` counts as zero unless `begun`. `check`
/// becomes NaN if an entry of the result is not finite.
template <class T>
void average_into(Worker& worker, Matrices<T> sums, Matrices<T> old, bool begun, double share,
                  double rate, Numbers check) {
  const Worker::Frame frame(worker);
  const Numbers own = worker.numbers(1);
  const auto keep = static_cast<T>(1 - rate);
  const auto take = static_cast<T>(rate * share);
  sum(
      worker, own, flat(sums), KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T recorded = sums(b, i);
        const T next = keep * old(b, i) + take * (begun ? recorded : T(0));
        sums(b, i) = next;
        return double{0 * next};
      });
  each(
      worker, own, KOKKOS_LAMBDA(Index, Index, Index) { check(0) += own(0); });
}

template <class T>
void average_term(Worker& worker, const LayerState& layer, int term, double share, double rate,
                  Numbers check) {
  const auto sums = layer.term_in<T>(layer.sums, term);
  const auto old = layer.term_in<T>(layer.factors, term);
  average_into(worker, sums[0], old[0], layer.recorded[term].has_inputs, share, rate, check);
  if (sums[1])
    average_into(worker, sums[1], old[1], layer.recorded[term].has_cotangents, share, rate, check);
}

void clear(Worker& worker, Numbers numbers) {
  each(
      worker, numbers, KOKKOS_LAMBDA(Index b, Index, Index) { numbers(b) = 0; });
}

Needs small_work(const KfacSolver& solver) {
  std::int64_t longest = 0;
  for (const auto& [name, layer] : solver.by_name) longest = std::max(longest, layer.term_size());
  return {small_needs(1, longest), 0, length(solver.by_name)};
}

}  // namespace

Preconditioner::Preconditioner(const Executor& executor, const Batch& batch, KfacSolver& solver)
    : executor_(executor),
      comm_(*batch.comm),
      solver_(solver),
      type_(batch.type),
      shares_(comm_.size() + 1),
      worker_(executor, Worker::Mode::launching, batch.portable, "talweg::kfac::average",
              {small_work(solver)}),
      checks_(executor, "talweg::kfac::checks", length(solver.by_name)) {
  for (auto& [name, layer] : solver.by_name) slots_.push_back({&name, &layer});
  std::stable_sort(slots_.begin(), slots_.end(),
                   [](const Slot& a, const Slot& b) { return a.layer->owner < b.layer->owner; });
  std::vector<BlockScheduler::Job> jobs;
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
    jobs.push_back(job_of(layer));
    slot.inverses = executor.allocate("talweg::kfac::scratch", type_, layer.inverses.shape);
    fill(executor, slot.inverses, 0);
    if (comm_.size() > 1)
      slot.total = executor.allocate("talweg::kfac::scratch", type_, layer.factors.shape);
  }
  std::partial_sum(shares_.begin(), shares_.end(), shares_.begin());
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

  const Numbers checks{{checks_.size(), 1, 1}, checks_.output(), 1};
  clear(worker_, checks);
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
      const auto run = type_ == ScalarType::float32 ? average_term<float> : average_term<double>;
      run(worker_, *slot.layer, term, examples > 0 ? 1 / examples : 0, rate, checks.part(i, 1));
    }
  }
  checks_.request(checks.count);
}

bool Preconditioner::check_averages(const StepContext& context) {
  if (!std::exchange(is_unchecked_, false)) return true;
  checks_.wait();
  std::int64_t own = 0;
  while (own < checks_.size() && checks_[own] == 0) ++own;
  const std::int64_t first = comm_.all_reduced(own, Reduce::min);
  if (first == checks_.size()) return true;
  if (context.recipe->optimizer.nonfinite == NonFinite::skip) return false;
  refuse_step(
      ErrorCode::nonfinite_gradient, context.step,
      concat("the statistics of layer ", quote(*slots_[first].name), " hold NaN or Inf on rank ",
             comm_.all_reduced(own == first ? comm_.rank() : comm_.size(), Reduce::min)));
}

template <class T>
void Preconditioner::work(Worker& worker, std::int64_t index, const Damping& damping, T* g, T* v) {
  const Slot& slot = slots_[index];
  const LayerState& layer = *slot.layer;
  if (!slot.is_active()) return;
  const Tensor& factors = slot.total ? slot.total : slot.own_factors();
  if (slot.refreshing &&
      !invert_block<T>(worker, layer, slot.averages, factors, slot.inverses, damping))
    failed_[index] = 1;
  const Tensor& block = layer.form == LayerState::Form::diagonal ? factors
                        : slot.refreshing && failed_[index] == 0 ? slot.inverses
                                                                 : layer.inverses;
  precondition(worker, layer, block, damping, g + slot.offset, v + slot.offset);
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
  std::fill(failed_.begin(), failed_.end(), 0);
  const auto job = [&](Worker& worker, std::int64_t first, std::int64_t) {
    with_real_type(type_, [&](auto zero) {
      using T = decltype(zero);
      this->work(worker, own_[first], damping, static_cast<T*>(g), static_cast<T*>(v));
    });
  };
  scheduler_->run(
      any_refreshing, [](std::int64_t) { return false; }, std::cref(job));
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
