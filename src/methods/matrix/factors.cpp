#include "methods/matrix/factors.hpp"

#include "core/errors.hpp"
#include "dense/axes.hpp"
#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

template <class T>
void take_effect(Worker& worker, Matrices<T> current, Matrices<T> pending, Matrices<T> outcomes) {
  if (!current) return;
  const auto failed = static_cast<T>(static_cast<int>(Outcome::failed));
  each(
      worker, flat(current), KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T arrived = pending(b, i);
        current(b, i) = outcomes(b) == failed ? current(b, i) : arrived;
      });
}

template <class T>
void receive(Worker& worker, const BlockBatch<T>& blocks, const BlockForm::Result& current,
             const BlockForm::Result& pending) {
  const Worker::Frame frame(worker);
  const auto outcomes = blocks.array(pending.outcome);
  take_effect(worker, blocks.array(current.root), blocks.array(pending.root), outcomes);
  take_effect(worker, blocks.array(current.basis), blocks.array(pending.basis), outcomes);
  const Numbers numbers = worker.numbers(outcomes.count);
  assign(worker, numbers, outcomes);
  const double* codes = worker.read(numbers);
  for (Index b = 0; b < outcomes.count; ++b)
    blocks.outcomes[b] = codes[b] == 0   ? Outcome::computed
                         : codes[b] == 1 ? Outcome::skipped
                                         : Outcome::failed;
}

/// Carries variances from the old basis to the new. A new direction's variance is the sum of the
/// old directions' variances, each weighted by the squared cosine between the two directions.
template <class T>
void carry_over(Worker& worker, Matrices<T> variances, const Shape& axes, int axis,
                Matrices<T> old_basis, Matrices<T> new_basis) {
  const auto shares = worker.take<T>(old_basis);
  const auto carried = worker.take<T>(variances);
  multiply(worker, shares, new_basis, old_basis.t());
  each(
      worker, flat(shares),
      KOKKOS_LAMBDA(Index b, Index, Index i) { shares(b, i) *= shares(b, i); });
  multiply_along(worker, carried, variances, axes, axis, shares, false);
  assign(worker, variances, carried);
}

}  // namespace

FactorUpdate FactorUpdate::over(std::int64_t steps, double beta) {
  const auto count = static_cast<double>(steps);
  const double keep = std::pow(beta, count);
  return {keep, beta < 1 ? 1 - keep : count};
}

std::int64_t RefreshSchedule::steps_gathered_at(std::int64_t t, std::int64_t factor_period) const {
  if (t <= first) return 1;
  if (t % period != 0 && t % factor_period != 0) return 0;
  return t - std::max({first, (t - 1) / period * period, (t - 1) / factor_period * factor_period});
}

int RefreshSchedule::slots() const {
  return delay == 0 ? 0
                    : static_cast<int>(divide_up(delay, period) + (first % period != 0 ? 1 : 0));
}

RootRefresh RefreshSchedule::refresh_at(std::int64_t t) const {
  const auto slot_of = [&](std::int64_t start) {
    return starts_at(start) ? static_cast<int>((start / period - first / period) % slots())
                            : RootRefresh::no_slot;
  };
  RootRefresh refresh;
  refresh.at_once = delay == 0 && starts_at(t);
  if (delay > 0) refresh.starting = slot_of(t);
  if (delay > 0) refresh.arriving = slot_of(t - delay);
  return refresh;
}

void add_factors(BlockForm& form, std::int64_t max_factor_dim, const std::vector<int>& axes,
                 FactorState state, int products) {
  using Kind = BlockArray::Kind;
  const std::int64_t size = form.axes.count();
  BlockScheduler::Job& job = form.job;
  job.light_cost = job.heavy_cost = 5e4 + 50 * static_cast<double>(size);
  for (const int axis : axes) {
    const std::int64_t side = form.axes[axis];
    check_size(max_factor_dim, form, side, "choose a smaller block_size");
    const auto add_result = [&](const std::string& prefix) {
      BlockForm::Result result;
      if (state.root) result.root = form.add(concat(prefix, "root", axis), Kind::identity, side);
      if (state.basis) result.basis = form.add(concat(prefix, "basis", axis), Kind::identity, side);
      if (!prefix.empty())
        result.outcome = form.add(concat(prefix, "outcome", axis), Kind::zeros, 1);
      return result;
    };
    BlockForm::Factor factor{
        axis, form.add(concat("factor", axis), Kind::zeros, side), add_result(""), {}};
    for (int slot = 0; slot < state.slots; ++slot)
      factor.pending.push_back(add_result(concat("pending", slot, "_")));
    form.factors.push_back(std::move(factor));

    // Costs are times, in units of one operation of a matrix product. An operation of a
    // factorisation takes about 30 times as long.
    const auto n = static_cast<double>(side);
    const double step = (1 + 2 * products) * n * (static_cast<double>(size) + 8 * n);
    job.light_cost += step;
    job.heavy_cost += step + 30 * n * n * (n + 100);
    job.needs.side = std::max(job.needs.side, side);
  }
  // The root method may change during a run, so reserve scratch for the method that needs the most.
  const std::int64_t refreshing =
      refresh_bytes(state.root ? RootMethod::coupled_newton : RootMethod::qr, job.needs.side);
  const std::int64_t tensors = (2 + axis_temporaries(form.axes)) * Needs::of(size);
  const std::int64_t basis = state.root ? 0 : Needs::of(job.needs.side * job.needs.side);
  job.needs.bytes =
      basis + std::max(refreshing, basis + tensors) + Needs::of(size) + small_needs(1, size);
}

template <class T>
Matrices<T> transform(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> tensor, Along along,
                      const ScratchPair<T>& scratch, int except) {
  for (const BlockForm::Factor& factor : blocks.form.factors) {
    if (factor.axis == except) continue;
    const bool by_root = along == Along::roots;
    const auto matrix = blocks.array(by_root ? factor.current.root : factor.current.basis);
    const auto product = tensor.data == scratch.first.data ? scratch.second : scratch.first;
    multiply_along(worker, product, tensor, blocks.form.axes, factor.axis,
                   matrix.t(along == Along::out_of_bases), by_root);
    tensor = product;
  }
  return tensor;
}

template <class T>
void accumulate_factors(Worker& worker, const BlockBatch<T>& blocks, const FactorUpdate& update,
                        bool whitened) {
  if (update.take == 0) return;
  const Worker::Frame frame(worker);
  const ScratchPair<T> scratch(worker, blocks);
  for (const BlockForm::Factor& factor : blocks.form.factors) {
    const auto g = whitened
                       ? transform(worker, blocks, blocks.work, Along::roots, scratch, factor.axis)
                       : blocks.work;
    gram_along(worker, blocks.array(factor.statistics), g, blocks.form.axes, factor.axis,
               update.take, update.keep);
  }
}

template <class T>
void refresh_roots(Worker& worker, const BlockBatch<T>& blocks, const RootRefresh& refresh,
                   Matrices<T> variances) {
  if (!refresh.takes_effect()) return;
  for (const auto& [axis, statistics, current, pending] : blocks.form.factors) {
    const Worker::Frame frame(worker);
    const auto basis = blocks.array(current.basis);
    const auto old_basis = variances ? worker.take<T>(basis) : Matrices<T>();
    if (variances) assign(worker, old_basis, basis);
    if (refresh.at_once) {
      detail::refresh<T>(worker, {blocks.array(statistics), blocks.array(current.root), basis},
                         refresh.request_for(blocks.form), blocks.outcomes);
    } else {
      receive(worker, blocks, current, pending[refresh.arriving]);
    }
    for (Index b = 0; b < blocks.work.count; ++b) ++blocks.outcome_counts[b][blocks.outcomes[b]];
    if (variances) carry_over(worker, variances, blocks.form.axes, axis, old_basis, basis);
  }
}

template <class T>
void compute_pending(Worker& worker, const BlockBatch<T>& blocks, const RootRefresh& refresh) {
  for (const BlockForm::Factor& factor : blocks.form.factors) {
    const Worker::Frame frame(worker);
    const BlockForm::Result& pending = factor.pending[refresh.starting];
    const Factors<T> factors{blocks.array(factor.statistics), blocks.array(pending.root),
                             blocks.array(pending.basis)};
    if (factors.bases) assign(worker, factors.bases, blocks.array(factor.current.basis));
    detail::refresh(worker, factors, refresh.request_for(blocks.form), blocks.outcomes);
    const Numbers codes = worker.numbers(blocks.work.count);
    worker.write(codes, [&](Index b) { return static_cast<int>(blocks.outcomes[b]); });
    assign(worker, blocks.array(pending.outcome), codes);
  }
}

#define TALWEG_INSTANTIATE(T)                                                                 \
  template Matrices<T> transform(Worker&, const BlockBatch<T>&, Matrices<T>, Along,           \
                                 const ScratchPair<T>&, int);                                 \
  template void accumulate_factors(Worker&, const BlockBatch<T>&, const FactorUpdate&, bool); \
  template void compute_pending(Worker&, const BlockBatch<T>&, const RootRefresh&);           \
  template void refresh_roots(Worker&, const BlockBatch<T>&, const RootRefresh&, Matrices<T>);
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
