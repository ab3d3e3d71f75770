#include "methods/kfac/inverses.hpp"

#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "dense/scattered.hpp"
#include "dense/spectra.hpp"

namespace talweg::detail {
namespace {

/// A pair of the input side's matrices and the output side's.
template <class T>
using Sides = std::array<Matrices<T>, 2>;

/// The matrices with which each of the `arrays` begins, be it a term's factors or the inverses.
template <class T>
Sides<T> matrices_in(const LayerState& layer, Matrices<T> arrays) {
  const Index in = layer.input_side();
  const Index out = layer.output_side();
  return {arrays.as(in, in), {{arrays.count, out, out}, arrays.data + in * in, arrays.stride}};
}

/// The two rows of values for each side, which follow the matrices of the inverses.
template <class T>
Sides<T> values_in(const LayerState& layer, Matrices<T> inverses) {
  const Index in = layer.input_side();
  T* rest = inverses.data + layer.term_size();
  return {Matrices<T>{{inverses.count, 2, in}, rest, inverses.stride},
          {{inverses.count, 2, layer.output_side()}, rest + 2 * in, inverses.stride}};
}

bool has_spectra(const LayerState& layer, const Damping& damping) {
  return layer.terms == 2 || damping.form == DampingForm::exact;
}

/// Splits the damping γ between the factors as (A + π√γ·I) ⊗ (G + √γ/π·I), where π² is the ratio of
/// their mean diagonals. If one factor is a scalar, the other takes all the damping, which is then
/// exact. For each layer, the result has a row for each side, with a scale and a ridge.
template <class T>
Numbers split_damping(Worker& worker, const LayerBatch& batch, const Sides<T>& factors, int term,
                      const Damping& damping) {
  const Numbers split = worker.take<double>({batch.count, 2, 2});
  const Worker::Frame frame(worker);
  const Numbers repeats = worker.numbers(batch.count);
  worker.write(repeats, [&](Index b) { return (*batch.jobs[b].averages)[term].repeats; });
  const bool is_full = batch.jobs->layer->form == LayerState::Form::full;
  const double gamma = damping.form == DampingForm::exact ? 0 : damping.gamma;
  const double root = std::sqrt(gamma);
  each(
      worker, split, KOKKOS_LAMBDA(Index b, Index side, Index is_ridge) {
        split(b, side, is_ridge) = is_ridge == 1 ? root : side == 0 ? 1 / repeats(b) : 1;
      });
  if (damping.form == DampingForm::exact || (damping.form == DampingForm::even && !is_full))
    return split;

  const Numbers a_traces = traces(worker, factors[0]);
  const Numbers g_traces = traces(worker, factors[1]);
  const auto in = static_cast<double>(factors[0].rows);
  const auto out = static_cast<double>(factors[1].rows);
  each(
      worker, once_each(split), KOKKOS_LAMBDA(Index b, Index, Index) {
        const double a_size = a_traces(b) / in / repeats(b);
        const double g_size = g_traces(b) / out;
        if (a_size == 0 || g_size == 0) {
          split(b, 0, 0) = split(b, 1, 0) = 0;
          return;
        }
        const double pi = sqrt(a_size / g_size);
        split(b, 0, 1) = out == 1 ? gamma / g_size : in == 1 ? 0 : root * pi;
        split(b, 1, 1) = out == 1 ? 0 : in == 1 ? gamma / a_size : root / pi;
      });
  return split;
}

template <class T>
void take_powers(Worker& worker, const LayerBatch& batch, const Factors<T>& factors, double power) {
  RootRequest request{power == -1 ? RootMethod::cholesky : RootMethod::eigen};
  request.exponent = -power;
  refresh(worker, factors, request, batch.outcomes);
  request.method = RootMethod::eigen;
  for (Index b = 0; b < batch.count; ++b) {
    Outcome& outcome = batch.outcomes[b];
    if (outcome == Outcome::failed && power == -1)
      refresh(worker, factors.part(b, 1), request, &outcome);
    if (outcome == Outcome::failed) batch.jobs[b].has_failed = true;
  }
}

template <class T>
void invert_factors(Worker& worker, const LayerBatch& batch, const Damping& damping) {
  const Worker::Frame frame(worker);
  const LayerState& layer = *batch.jobs->layer;
  const auto arrays = gather<T>(worker, {batch.count, 1, layer.term_size()},
                                [&](Index b) { return batch.jobs[b].factors; });
  const Sides<T> factors = matrices_in(layer, arrays);
  const Numbers split = split_damping(worker, batch, factors, 0, damping);
  const auto invert = [&](Matrices<T> results) {
    const Sides<T> inverses = matrices_in(layer, results);
    for (const int side : {0, 1})
      take_powers<T>(worker, batch, {factors[side], inverses[side], {}, split.row(side)},
                     damping.power);
  };
  scatter(
      worker, arrays, [&](Index b) { return batch.jobs[b].next_inverses; }, invert);
}

/// For a batch of one layer.
template <class T>
void find_spectra(Worker& worker, const LayerBatch& batch, const Damping& damping) {
  const Worker::Frame frame(worker);
  LayerJob& job = *batch.jobs;
  const LayerState& layer = *job.layer;
  const Matrices<T> terms{
      {layer.terms, 1, layer.term_size()}, static_cast<T*>(job.factors), layer.term_size()};
  std::array<std::array<Damped<T>, 2>, 2> damped{};
  for (int term = 0; term < layer.terms; ++term) {
    const Sides<T> factors = matrices_in(layer, terms.part(term, 1));
    const double* split = worker.read(split_damping(worker, batch, factors, term, damping));
    damped[term] = {{{factors[0], split[0], split[1]}, {factors[1], split[2], split[3]}}};
  }
  const Matrices<T> inverses{{1, 1, layer.inverse_size()}, static_cast<T*>(job.next_inverses)};
  const auto diagonalize_side = [&](int side) {
    return diagonalize(worker, matrices_in(layer, inverses)[side], values_in(layer, inverses)[side],
                       damped[0][side], damped[1][side]);
  };
  job.has_failed = !diagonalize_side(0) || !diagonalize_side(1);
}

/// Copies the flat weight and bias into the layer's matrix, or back if `into_matrix` is false.
template <class T>
void rearrange(Worker& worker, const LayerState& layer, Matrices<T> matrix, Matrices<T> parameters,
               bool into_matrix) {
  const Index inputs = layer.columns - (layer.has_bias ? 1 : 0);
  const Index columns = layer.columns;
  const Index bias = layer.rows * inputs;
  each(
      worker, {matrix.count, layer.rows, inputs}, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        T& entry = matrix(b, r * columns + c);
        into_matrix ? entry = parameters(b, r * inputs + c) : parameters(b, r * inputs + c) = entry;
      });
  if (!layer.has_bias) return;
  each(
      worker, {matrix.count, 1, layer.rows}, KOKKOS_LAMBDA(Index b, Index, Index r) {
        T& entry = matrix(b, r * columns + inputs);
        into_matrix ? entry = parameters(b, bias + r) : parameters(b, bias + r) = entry;
      });
}

KOKKOS_FORCEINLINE_FUNCTION double raised(double value, double power) {
  return power == -1 ? 1 / value : pow(value, power);
}

template <class T>
void weigh_by_diagonal(Worker& worker, Matrices<T> m, Matrices<T> diagonal, double gamma,
                       double power) {
  each(
      worker, flat(m), KOKKOS_LAMBDA(Index b, Index, Index i) {
        m(b, i) = static_cast<T>(m(b, i) * raised(diagonal(b, i) + gamma, power));
      });
}

template <class T>
void weigh_by_spectra(Worker& worker, Matrices<T> m, Matrices<T> in, Matrices<T> out, double gamma,
                      double power) {
  each(
      worker, m, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const double value =
            double{out(b, 0, r)} * in(b, 0, c) + double{out(b, 1, r)} * in(b, 1, c);
        m(b, r, c) = static_cast<T>(m(b, r, c) * raised(value + gamma, power));
      });
}

/// M ← (block + γ·I)^power·M, where M has the weight's and the bias's gradients.
template <class T>
void apply_blocks(Worker& worker, const LayerBatch& batch, Matrices<T> m, const Damping& damping) {
  const LayerState& layer = *batch.jobs->layer;
  if (layer.form == LayerState::Form::diagonal) {
    const auto diagonals = gather<T>(worker, m, [&](Index b) { return batch.jobs[b].factors; });
    return weigh_by_diagonal(worker, m, diagonals, damping.gamma, damping.power);
  }
  const auto inverses = gather<T>(worker, {m.count, 1, layer.inverse_size()}, [&](Index b) {
    const LayerJob& job = batch.jobs[b];
    const bool is_renewed = job.next_inverses != nullptr && !job.has_failed;
    return is_renewed ? job.next_inverses : job.layer->inverses.data;
  });
  const auto [in, out] = matrices_in(layer, inverses);
  const auto half = worker.take<T>(m);
  const bool by_spectra = has_spectra(layer, damping);
  if (by_spectra) {
    const Sides<T> values = values_in(layer, inverses);
    multiply(worker, half, out, m);
    multiply(worker, m, half, in.t());
    weigh_by_spectra(worker, m, values[0], values[1], layer.terms == 1 ? damping.gamma : 0,
                     damping.power);
  }
  multiply(worker, half, out.t(by_spectra), m);
  multiply(worker, m, half, in);
}

}  // namespace

template <class T>
void precondition(Worker& worker, const LayerBatch& batch, const Damping& damping) {
  const LayerState& layer = *batch.jobs->layer;
  if (batch.jobs->next_inverses != nullptr && has_spectra(layer, damping)) {
    for (Index b = 0; b < batch.count; ++b)
      find_spectra<T>(worker, {batch.jobs + b, batch.outcomes + b, 1}, damping);
  } else if (batch.jobs->next_inverses != nullptr) {
    invert_factors<T>(worker, batch, damping);
  }
  const Worker::Frame frame(worker);
  const auto g =
      gather<T>(worker, {batch.count, 1, layer.size()}, [&](Index b) { return batch.jobs[b].g; });
  const auto m = worker.take<T>({batch.count, layer.output_side(), layer.input_side()});
  rearrange(worker, layer, m, g, true);
  apply_blocks(worker, batch, m, damping);
  scatter(
      worker, g, [&](Index b) { return batch.jobs[b].v; },
      [&](Matrices<T> v) { rearrange(worker, layer, m, v, false); });
}

template void precondition<float>(Worker&, const LayerBatch&, const Damping&);
template void precondition<double>(Worker&, const LayerBatch&, const Damping&);

}  // namespace talweg::detail
