#include "dense/roots.hpp"

#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "dense/root_iterations.hpp"

namespace talweg::detail {
namespace {

constexpr double largest = std::numeric_limits<double>::max();

bool iterates(RootMethod method) {
  return method == RootMethod::coupled_newton || method == RootMethod::denman_beavers;
}

/// Calls `visit(first, count)` for each run of consecutive outcomes that equal `wanted`.
template <class Visit>
void for_runs(const Outcome* outcomes, Index count, Outcome wanted, const Visit& visit) {
  for (Index first = 0; first < count; ++first) {
    Index end = first;
    while (end < count && outcomes[end] == wanted) ++end;
    if (end > first) visit(first, end - first);
    first = end;
  }
}

/// The working arrays for one attempt at the roots or bases of a batch, in precision C. `errors`
/// sums each matrix's squared residuals, each divided by its limit. A matrix passes if its error is
/// at most 1, so a NaN fails.
template <class C>
struct Attempt {
  Matrices<C> a;  ///< A/‖A‖
  Numbers norms, errors;
  Numbers dampings;  ///< the scale and the eps of each matrix
  Matrices<C> basis, values;

  Attempt part(Index first, Index count) const {
    return {a.part(first, count),        norms.part(first, count), errors.part(first, count),
            dampings.part(first, count), basis.part(first, count), values.part(first, count)};
  }
};

Numbers dampings_of(Worker& worker, Index count, const RootRequest& request) {
  const Numbers dampings = worker.take<double>({count, 1, 2});
  const double scale = request.scale;
  const double eps = request.eps;
  each(
      worker, dampings,
      KOKKOS_LAMBDA(Index b, Index, Index i) { dampings(b, i) = i == 0 ? scale : eps; });
  return dampings;
}

/// Starts an attempt: forms A = scale·S + eps·I, and stores ‖A‖ and A/‖A‖. The ridge eps is raised
/// to at least least_ridge·‖A‖. An A that is not finite is marked as failed and replaced by I, so
/// that no library sees a NaN. So is one whose error is not 0 to begin with.
template <class T, class C>
void load(Worker& worker, Attempt<C> to, Matrices<T> s, double least_ridge) {
  sum(
      worker, to.norms, s, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const double scale = to.dampings(b, 0);
        const double eps = to.dampings(b, 1);
        const double entry = square(scale * s(b, r, c) + (r == c ? eps : 0));
        return c > r ? 0 : c < r ? 2 * entry : entry;
      });
  each(
      worker, to.norms, KOKKOS_LAMBDA(Index b, Index, Index) {
        to.errors(b) = to.norms(b) <= largest ? to.errors(b) : 2;
        to.norms(b) = at_least(sqrt(to.norms(b)), to.dampings(b, 1));
      });
  each(
      worker, s, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const double scale = to.dampings(b, 0);
        const double eps = to.dampings(b, 1);
        const double shrink = 1 / to.norms(b);
        const double ridge = r == c ? at_least(eps * shrink, least_ridge) : 0;
        const double entry = scale * shrink * (c > r ? s(b, c, r) : s(b, r, c)) + ridge;
        to.a(b, r, c) = static_cast<C>(to.errors(b) == 0 ? entry : r == c ? 1 : 0);
      });
}

/// errors += weight·(squares − target)², or weight·squares if there is no target.
void add_errors(Worker& worker, Numbers errors, Numbers squares, double weight, double target = 0) {
  each(
      worker, errors, KOKKOS_LAMBDA(Index b, Index, Index) {
        errors(b) += weight * (target == 0 ? squares(b) : square(squares(b) - target));
      });
}

/// Adds to the errors the residual of U·Uᵀ = I and, if `is_exact` says that the rows of U are
/// eigenvectors, the residual of U·A = Λ·U. Both are tested only on the sum of the rows, which
/// takes n² work instead of n³.
template <class C>
void check_basis(Worker& worker, Attempt<C> attempt, bool is_exact) {
  const Worker::Frame frame(worker);
  const Index count = attempt.a.count;
  const auto n = static_cast<double>(attempt.a.rows);
  const double weight = 1 / (n * std::numeric_limits<C>::epsilon());
  const auto probes = worker.take<C>({count, 2, attempt.a.rows});
  const auto images = worker.take<C>(probes);
  const Numbers squares = worker.numbers(count);
  each(
      worker, probes, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        probes(b, r, c) = r == 0 ? 1 : attempt.values(b, c);
      });
  multiply(worker, images, probes, attempt.basis);
  squared_distance(worker, squares, images.row(0), 0);
  add_errors(worker, attempt.errors, squares, weight / n, n);
  if (!is_exact) return;
  multiply(worker, images.row(1), images.row(0), attempt.a, 1, -1);
  squared_distance(worker, squares, images.row(1), 0);
  add_errors(worker, attempt.errors, squares, weight);
}

/// One step of orthogonal iteration. The new basis U is the rows of U·A, made orthonormal and
/// sorted by their Rayleigh quotients.
template <class C>
void take_qr_step(Worker& worker, Attempt<C> attempt, bool strongest_first) {
  const Worker::Frame frame(worker);
  const Index n = attempt.a.rows;
  const auto q = worker.take<C>(attempt.a);
  const auto images = attempt.basis;
  each(
      worker, {q.count, strongest_first ? n / 2 : 0, n}, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const C weak = attempt.basis(b, r, c);
        attempt.basis(b, r, c) = attempt.basis(b, n - 1 - r, c);
        attempt.basis(b, n - 1 - r, c) = weak;
      });
  multiply(worker, q, attempt.basis, attempt.a);
  worker.routines<C>().orthonormalize(worker, q);
  multiply(worker, images, q, attempt.a);
  const Numbers quotients = worker.numbers(q.count * n);
  sum(
      worker, quotients, {q.count * n, 1, n}, KOKKOS_LAMBDA(Index row, Index, Index c) {
        return double{q(row / n, row % n, c)} * images(row / n, row % n, c);
      });
  assign(worker, attempt.values, Numbers{attempt.values, quotients.data, n});
  sort_rows(worker, attempt.basis, q, attempt.values);
}

/// Marks as skipped the factors that the old basis U still diagonalises to within `tolerance`, and
/// takes their eigenvalues from the diagonal of U·A·Uᵀ.
template <class C>
void find_skips(Worker& worker, Attempt<C> attempt, double tolerance, Outcome* outcomes) {
  const Worker::Frame frame(worker);
  const auto half = worker.take<C>(attempt.a);
  const auto rotated = worker.take<C>(attempt.a);
  const Numbers off_diagonal = worker.numbers(half.count);
  multiply(worker, half, attempt.basis, attempt.a);
  multiply(worker, rotated, half, attempt.basis.t());
  sum(
      worker, off_diagonal, rotated,
      KOKKOS_LAMBDA(Index b, Index r, Index c) { return r == c ? 0 : square(rotated(b, r, c)); });
  each(
      worker, attempt.values,
      KOKKOS_LAMBDA(Index b, Index, Index i) { attempt.values(b, i) = rotated(b, i, i); });
  const double* squares = worker.read(off_diagonal);
  for (Index b = 0; b < half.count; ++b) {
    if (squares[b] <= tolerance * tolerance) outcomes[b] = Outcome::skipped;
  }
}

/// root ← Uᵀ·Λ^(−exponent)·U, with each eigenvalue at least eps.
template <class C>
void form_root(Worker& worker, Matrices<C> root, Attempt<C> attempt, const RootRequest& request) {
  const Worker::Frame frame(worker);
  const double power = -request.exponent / 2;
  const bool limits_rounding_noise = request.limits_rounding_noise;
  const auto values = attempt.values;
  const Numbers floors = worker.numbers(values.count);
  each(
      worker, floors, KOKKOS_LAMBDA(Index b, Index, Index) {
        double noise = 0;
        for (Index i = 0; i < values.columns && limits_rounding_noise; ++i)
          noise = at_least<double>(-values(b, i), noise);
        floors(b) = at_least(noise * attempt.norms(b), attempt.dampings(b, 1));
      });
  each(
      worker, values, KOKKOS_LAMBDA(Index b, Index, Index i) {
        values(b, i) =
            static_cast<C>(pow(at_least(values(b, i) * attempt.norms(b), floors(b)), power));
      });
  const auto weighted = attempt.a;
  each(
      worker, weighted, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        weighted(b, r, c) = values(b, r) * attempt.basis(b, r, c);
      });
  full_gram(worker, root, weighted.t());
}

/// X ← A⁻¹ by a Cholesky factorisation, and residuals ← ‖1ᵀ·X·A − 1ᵀ‖²/n.
template <class C>
void invert(Worker& worker, Matrices<C> x, Matrices<C> a, Numbers residuals) {
  const Worker::Frame frame(worker);
  assign(worker, x, a);
  worker.routines<C>().cholesky(worker, x);
  worker.routines<C>().invert_cholesky(worker, x);
  mirror(worker, x);
  const auto ones = worker.take<C>(a.row(0));
  const auto image = worker.take<C>(ones);
  each(
      worker, ones, KOKKOS_LAMBDA(Index b, Index, Index i) { ones(b, i) = 1; });
  const double share = 1 / std::sqrt(static_cast<double>(a.rows));
  multiply(worker, image, ones, x);
  multiply(worker, ones, image, a, share, -share);
  squared_distance(worker, residuals, ones, 0);
}

/// Computes the root by Cholesky inversion or by an iteration, neither of which needs a basis.
template <class C>
void take_root_directly(Worker& worker, Matrices<C> root, Attempt<C> attempt,
                        const RootRequest& request) {
  const Worker::Frame frame(worker);
  const Numbers numbers = worker.numbers(root.count);
  const double exponent = request.exponent;
  if (request.method == RootMethod::cholesky) {
    invert(worker, root, attempt.a, numbers);
  } else {
    iterate_root(worker, root, attempt.a, as_fraction(exponent, longest_root).value(),
                 request.method == RootMethod::denman_beavers, numbers);
  }
  constexpr double limit = 1e-2;
  add_errors(worker, attempt.errors, numbers, 1 / (limit * limit));
  each(
      worker, numbers,
      KOKKOS_LAMBDA(Index b, Index, Index) { numbers(b) = pow(attempt.norms(b), -exponent); });
  each(
      worker, flat(root), KOKKOS_LAMBDA(Index b, Index, Index i) {
        root(b, i) = static_cast<C>(numbers(b) * root(b, i));
      });
}

/// Copies the matrices that passed their checks, and leaves the others in `to` unchanged.
template <class T, class C>
void commit(Worker& worker, Matrices<T> to, Matrices<C> from, Numbers errors) {
  each(
      worker, flat(to), KOKKOS_LAMBDA(Index b, Index, Index i) {
        const auto renewed = static_cast<T>(from(b, i));
        to(b, i) = errors(b) <= 1 ? renewed : to(b, i);
      });
}

/// If there are `earlier` outcomes, it leaves alone the factors that did not fail then.
template <class T, class C>
void attempt_in(Worker& worker, const Factors<T>& factors, const RootRequest& request,
                double least_ridge, Outcome* outcomes, const Outcome* earlier = nullptr) {
  const Worker::Frame frame(worker);
  const Extent extent = factors.statistics;
  const Index count = extent.count;
  const Numbers dampings =
      factors.dampings ? factors.dampings : dampings_of(worker, count, request);
  Attempt<C> attempt{
      worker.take<C>(extent), worker.numbers(count), worker.numbers(count), dampings, {}, {}};
  const auto root = factors.roots ? worker.take<C>(extent) : Matrices<C>();
  worker.write(attempt.errors, [&](Index b) {
    return earlier != nullptr && earlier[b] != Outcome::failed ? 2 : 0;
  });
  load(worker, attempt, factors.statistics, least_ridge);
  std::fill_n(outcomes, count, Outcome::computed);

  if (iterates(request.method) || request.method == RootMethod::cholesky) {
    take_root_directly(worker, root, attempt, request);
  } else {
    attempt.basis = worker.take<C>(extent);
    attempt.values = worker.take<C>({count, 1, extent.rows});
    const bool by_qr = request.method == RootMethod::qr;
    if (by_qr || request.tolerance > 0) assign(worker, attempt.basis, factors.bases);
    if (request.tolerance > 0) find_skips(worker, attempt, request.tolerance, outcomes);
    for_runs(outcomes, count, Outcome::computed, [&](Index first, Index run) {
      const Attempt<C> part = attempt.part(first, run);
      if (by_qr) {
        take_qr_step(worker, part, request.strongest_first);
      } else {
        assign(worker, part.basis, part.a);
        worker.routines<C>().eigen(worker, part.basis, part.values);
      }
      check_basis(worker, part, !by_qr);
    });
    if (root) form_root(worker, root, attempt, request);
  }

  if (root) {  // the root must not overflow T
    const Numbers squares = worker.numbers(count);
    squared_distance(worker, squares, root, 0);
    add_errors(worker, attempt.errors, squares, 1 / square(std::numeric_limits<T>::max()));
    commit(worker, factors.roots, root, attempt.errors);
  }
  if (factors.bases) commit(worker, factors.bases, attempt.basis, attempt.errors);
  const double* errors = worker.read(attempt.errors);
  for (Index b = 0; b < count; ++b) outcomes[b] = errors[b] <= 1 ? outcomes[b] : Outcome::failed;
}

/// Attempts the failed factors again in double, as one batch from the first to the last of them.
template <class T>
void retry(Worker& worker, const Factors<T>& factors, const RootRequest& request, double ridge,
           Outcome* outcomes) {
  Index end = factors.statistics.count;
  while (end > 0 && outcomes[end - 1] != Outcome::failed) --end;
  if (end == 0) return;
  Outcome* own = std::find(outcomes, outcomes + end, Outcome::failed);
  const Index count = outcomes + end - own;
  const Factors<T> part = factors.part(end - count, count);
  if (count == 1) return attempt_in<T, double>(worker, part, request, ridge, own);
  std::vector<Outcome> again(count);
  attempt_in<T, double>(worker, part, request, ridge, again.data(), own);
  for (Index b = 0; b < count; ++b) own[b] = own[b] == Outcome::failed ? again[b] : own[b];
}

}  // namespace

template <class T>
void refresh(Worker& worker, const Factors<T>& factors, const RootRequest& request,
             Outcome* outcomes) {
  const Worker::PrecisionScope full(worker, ProductPrecision::full);
  const bool in_double = request.in_double || std::is_same_v<T, double>;
  (in_double ? attempt_in<T, double> : attempt_in<T, T>)(worker, factors, request, 0, outcomes,
                                                         nullptr);
  if (!iterates(request.method)) {
    if (!in_double) retry(worker, factors, request, 0, outcomes);
    return;
  }
  // Rounding leaves a singular S slightly indefinite, which makes the iterations diverge. So the
  // failed matrices are retried with larger and larger ridges.
  const double rounding = 16 * std::numeric_limits<T>::epsilon();
  for (const double growth : {1e0, 1e2, 1e4, 1e6, 1e8}) {
    if (growth * rounding < 0.1) retry(worker, factors, request, growth * rounding, outcomes);
  }
}

std::int64_t refresh_bytes(RootMethod method, std::int64_t side) {
  const int matrices = iterates(method) ? 2 + iteration_temporaries : 5;
  return matrices * Needs::of(side * side) + small_needs(side, side * side);
}

template void refresh(Worker&, const Factors<float>&, const RootRequest&, Outcome*);
template void refresh(Worker&, const Factors<double>&, const RootRequest&, Outcome*);

}  // namespace talweg::detail
