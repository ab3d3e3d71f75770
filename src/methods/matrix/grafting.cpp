#include "methods/matrix/grafting.hpp"

#include <cmath>
#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "methods/coefficients.hpp"

namespace talweg::detail {
namespace {

using Graft = FamilyOptions::Graft;

double unbiasing(double beta, std::int64_t t) {
  return 1 / gathered_weight(beta, static_cast<double>(t));
}

}  // namespace

SecondMoment::SecondMoment(double beta, std::int64_t t, bool corrects)
    : keep(beta),
      take(newest_weight(beta)),
      correction(corrects && beta < 1 ? unbiasing(beta, t) : 1) {}

Grafting::Grafting(const FamilyOptions& options, std::int64_t t, std::int64_t start)
    : beta1(options.beta1),
      correction(options.bias_correction ? unbiasing(beta1, t) : 1),
      second(options.graft == Graft::adagrad ? 1 : options.graft_beta2, t,
             options.graft == Graft::adam),
      eps(options.graft_eps),
      rescales(options.graft != Graft::none),
      leads(rescales && t < start) {}

void add_moments(BlockForm& form, const FamilyOptions& options) {
  form.add("exp_avg", BlockArray::Kind::elements);
  if (options.graft != Graft::none && options.graft != Graft::sgd)
    form.add("graft_sq", BlockArray::Kind::elements);
}

template <class T>
Numbers update_moments(Worker& worker, const BlockBatch<T>& blocks, const Grafting& grafting) {
  const Numbers norms = worker.numbers(blocks.work.count);
  const auto work = blocks.work;
  const auto m = blocks.array("exp_avg");
  const auto v = blocks.array("graft_sq");
  const Average<T> average(grafting.beta1);
  const auto m_correction = static_cast<T>(grafting.correction);
  if (!v) {
    sum(
        worker, norms, work, KOKKOS_LAMBDA(Index b, Index, Index i) {
          const T mean = average(m(b, i), work(b, i));
          m(b, i) = mean;
          work(b, i) = m_correction * mean;
          return square(m_correction * mean);
        });
    return grafting.rescales ? norms : Numbers();
  }
  const auto keep = static_cast<T>(grafting.second.keep);
  const auto take = static_cast<T>(grafting.second.take);
  const auto v_correction = static_cast<T>(std::sqrt(grafting.second.correction));
  const auto eps = static_cast<T>(grafting.eps);
  const bool leads = grafting.leads;
  sum(
      worker, norms, work, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T g = work(b, i);
        const T mean = average(m(b, i), g);
        const T second = keep * v(b, i) + take * g * g;
        const T f = m_correction * mean;
        const T direction = f / (v_correction * sqrt(second) + eps);
        m(b, i) = mean;
        v(b, i) = second;
        work(b, i) = leads ? direction : f;
        return square(direction);
      });
  return norms;
}

template <class T>
void set_direction(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> direction,
                   Numbers squared_norms) {
  const Worker::Frame frame(worker);
  const auto work = blocks.work;
  const Numbers own = worker.numbers(work.count);
  const auto ratios = worker.take<T>(own);
  const double largest = std::numeric_limits<T>::max();
  const bool rescales = static_cast<bool>(squared_norms);
  squared_distance(worker, own, direction, 0);
  each(
      worker, own, KOKKOS_LAMBDA(Index b, Index, Index) {
        const double norm = sqrt(own(b));
        const double ratio = rescales ? sqrt(squared_norms(b)) / (norm + 1e-16) : 1;
        const bool fits = norm <= largest && ratio <= largest;
        ratios(b) = static_cast<T>(fits ? ratio : 0);
        own(b) = fits ? 0 : 1;
      });
  each(
      worker, work, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T entry = direction(b, i);
        work(b, i) = ratios(b) * (ratios(b) == 0 ? T(0) : entry);
      });
  if (!blocks.counts_overflows) return;
  const double* overflows = worker.read(own);
  for (Index b = 0; b < work.count; ++b)
    blocks.outcome_counts[b].overflows() += static_cast<std::int64_t>(overflows[b]);
}

#define TALWEG_INSTANTIATE(T)                                                      \
  template Numbers update_moments(Worker&, const BlockBatch<T>&, const Grafting&); \
  template void set_direction(Worker&, const BlockBatch<T>&, Matrices<T>, Numbers);
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
