#include "methods/kfac/inverses.hpp"

#include <cmath>

#include "dense/loops.hpp"
#include "dense/roots.hpp"
#include "dense/spectra.hpp"

namespace talweg::detail {
namespace {

/// A view of LayerState::inverses. In each pair, index 0 is the input side and 1 the output side.
template <class T>
struct Inverses {
  std::array<Matrices<T>, 2> matrices, values;

  Inverses(const LayerState& layer, const Tensor& array) : matrices(layer.term_in<T>(array, 0)) {
    T* rest = static_cast<T*>(array.data) + layer.term_size();
    values = {Matrices<T>{{1, 2, layer.input_side()}, rest},
              {{1, 2, layer.output_side()}, rest + 2 * layer.input_side()}};
  }
};

bool has_spectra(const LayerState& layer, const Damping& damping) {
  return layer.terms == 2 || damping.form == DampingForm::exact;
}

/// Splits the damping γ between the factors as (A + π√γ·I) ⊗ (G + √γ/π·I), where π² is the ratio of
/// their mean diagonals. If one factor is a scalar, the other takes all the damping, which is then
/// exact.
template <class T>
std::array<Damped<T>, 2> split_damping(Worker& worker, const LayerState& layer,
                                       const Tensor& factors, int term, double repeats,
                                       const Damping& damping) {
  const auto [a, g] = layer.term_in<T>(factors, term);
  const double root = std::sqrt(damping.gamma);
  if (damping.form == DampingForm::exact) return {{{a, 1 / repeats}, {g}}};
  if (damping.form == DampingForm::even && layer.form != LayerState::Form::full)
    return {{{a, 1 / repeats, root}, {g, 1, root}}};
  const double a_size = mean_diagonal(worker, a) / repeats;
  const double g_size = mean_diagonal(worker, g);
  if (a_size == 0 || g_size == 0) return {{{a, 0, root}, {g, 0, root}}};
  const double pi = std::sqrt(a_size / g_size);
  const double a_ridge = g.rows == 1 ? damping.gamma / g_size : a.rows == 1 ? 0 : root * pi;
  const double g_ridge = g.rows == 1 ? 0 : a.rows == 1 ? damping.gamma / a_size : root / pi;
  return {{{a, 1 / repeats, a_ridge}, {g, 1, g_ridge}}};
}

template <class T>
bool take_power(Worker& worker, Matrices<T> result, const Damped<T>& factor, double power) {
  Outcome outcome = Outcome::failed;
  for (const RootMethod method : {RootMethod::cholesky, RootMethod::eigen}) {
    if (outcome == Outcome::failed && (method == RootMethod::eigen || power == -1))
      refresh<T>(worker, {factor.statistics, result, {}},
                 {method, factor.scale, factor.ridge, -power}, &outcome);
  }
  return outcome != Outcome::failed;
}

/// Copies the flat weight and bias into the layer's matrix, or back if `into_matrix` is false.
template <class T>
void rearrange(Worker& worker, const LayerState& layer, Matrices<T> matrix, T* parameters,
               bool into_matrix) {
  const Index inputs = layer.columns - (layer.has_bias ? 1 : 0);
  const Index columns = layer.columns;
  T* bias = parameters + layer.rows * inputs;
  each(
      worker, {1, layer.rows, inputs}, KOKKOS_LAMBDA(Index, Index r, Index c) {
        T& entry = matrix(0, r * columns + c);
        into_matrix ? entry = parameters[r * inputs + c] : parameters[r * inputs + c] = entry;
      });
  if (!layer.has_bias) return;
  each(
      worker, {1, 1, layer.rows}, KOKKOS_LAMBDA(Index, Index, Index r) {
        T& entry = matrix(0, r * columns + inputs);
        into_matrix ? entry = bias[r] : bias[r] = entry;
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

}  // namespace

template <class T>
bool invert_block(Worker& worker, const LayerState& layer,
                  const std::array<LayerState::Term, 2>& averages, const Tensor& factors,
                  const Tensor& inverses, const Damping& damping) {
  const Inverses<T> result(layer, inverses);
  std::array<std::array<Damped<T>, 2>, 2> terms{};
  for (int term = 0; term < layer.terms; ++term)
    terms[term] = split_damping<T>(worker, layer, factors, term, averages[term].repeats, damping);
  const auto invert_side = [&](int side) {
    return has_spectra(layer, damping)
               ? diagonalize(worker, result.matrices[side], result.values[side], terms[0][side],
                             terms[1][side])
               : take_power(worker, result.matrices[side], terms[0][side], damping.power);
  };
  return invert_side(0) && invert_side(1);
}

template <class T>
void precondition(Worker& worker, const LayerState& layer, const Tensor& block,
                  const Damping& damping, T* g, T* v) {
  const Worker::Frame frame(worker);
  const auto m = worker.take<T>({1, layer.output_side(), layer.input_side()});
  const auto half = worker.take<T>(m);
  rearrange(worker, layer, m, g, true);
  if (layer.form == LayerState::Form::diagonal) {
    weigh_by_diagonal(worker, m, layer.term_in<T>(block, 0)[0], damping.gamma, damping.power);
  } else {
    const Inverses<T> inverses(layer, block);
    const auto [in, out] = inverses.matrices;
    const bool by_spectra = has_spectra(layer, damping);
    if (by_spectra) {
      multiply(worker, half, out, m);
      multiply(worker, m, half, in.t());
      weigh_by_spectra(worker, m, inverses.values[0], inverses.values[1],
                       layer.terms == 1 ? damping.gamma : 0, damping.power);
    }
    multiply(worker, half, out.t(by_spectra), m);
    multiply(worker, m, half, in);
  }
  rearrange(worker, layer, m, v, false);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define TALWEG_INSTANTIATE(T)                                                          \
  template bool invert_block<T>(Worker&, const LayerState&,                            \
                                const std::array<LayerState::Term, 2>&, const Tensor&, \
                                const Tensor&, const Damping&);                        \
  template void precondition(Worker&, const LayerState&, const Tensor&, const Damping&, T*, T*);
// NOLINTEND(bugprone-macro-parentheses)
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
