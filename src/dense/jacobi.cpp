#include "dense/jacobi.hpp"

#include <limits>

#include "dense/basics.hpp"
#include "dense/crews.hpp"

namespace talweg::detail {
namespace {

constexpr int most_sweeps = 60;

/// One round of a round-robin ordering, which splits the indices (the players) into disjoint pairs.
/// After `players` − 1 rounds, every two indices have been paired. If the matrix has an odd side,
/// the last player is a dummy.
struct Round {
  int players, number;

  KOKKOS_FUNCTION int first(int pair) const { return (number + pair) % (players - 1); }
  KOKKOS_FUNCTION int second(int pair) const {
    return pair == 0 ? players - 1 : (number + players - 1 - pair) % (players - 1);
  }
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION void rotate(T& x, T& y, T cosine, T sine) {
  const T new_x = cosine * x - sine * y;
  y = sine * x + cosine * y;
  x = new_x;
}

/// The arrays of a batch, and the work on them for one entry, pair or block.
template <class T>
struct Jacobi {
  Matrices<T> a, v;
  Matrices<T> rotations;  ///< row 0 has the cosine for each pair, and row 1 the sine
  Numbers negligible;     ///< an entry whose square is no more than this counts as zero
  Numbers remaining;      ///< 0 once a matrix has converged
  int n, pairs;

  /// Rounding makes the two triangles differ a little, and a rotation may be chosen from either.
  KOKKOS_FUNCTION bool matters(Index b, Index r, Index c) const {
    return c < r && square(a(b, r, c)) > negligible(b) && square(a(b, c, r)) > negligible(b);
  }

  /// Chooses the smaller of the rotations that make A(p, q) zero. A matrix that has converged is
  /// not rotated again, so its result does not depend on the other matrices in its batch.
  KOKKOS_FUNCTION void choose_rotation(Index b, Round round, int pair) const {
    const int p = round.first(pair);
    const int q = round.second(pair);
    double tangent = 0;
    if (q < n && remaining(b) != 0 && square(a(b, p, q)) > negligible(b)) {
      const double cotangent = (double{a(b, q, q)} - a(b, p, p)) / (2.0 * a(b, p, q));
      tangent = (cotangent < 0 ? -1 : 1) / (fabs(cotangent) + sqrt(1 + square(cotangent)));
    }
    const double cosine = 1 / sqrt(1 + square(tangent));
    rotations(b, 0, pair) = static_cast<T>(cosine);
    rotations(b, 1, pair) = static_cast<T>(tangent * cosine);
  }

  /// A ← J·A·Jᵀ and V ← J·V, for the 2×2 block in the rows of pair i and the columns of pair j.
  KOKKOS_FUNCTION void rotate_block(Index b, Round round, int i, int j) const {
    const int rows[2] = {round.first(i), round.second(i)};
    const int columns[2] = {round.first(j), round.second(j)};
    T x[2][2] = {};
    T y[2][2] = {};
    for (int r = 0; r < 2 && rows[r] < n; ++r) {
      for (int c = 0; c < 2 && columns[c] < n; ++c) {
        x[r][c] = a(b, rows[r], columns[c]);
        y[r][c] = v(b, rows[r], columns[c]);
      }
    }
    for (int c = 0; c < 2; ++c) {
      rotate(x[0][c], x[1][c], rotations(b, 0, i), rotations(b, 1, i));
      rotate(y[0][c], y[1][c], rotations(b, 0, i), rotations(b, 1, i));
    }
    for (auto& row : x) rotate(row[0], row[1], rotations(b, 0, j), rotations(b, 1, j));
    if (i == j && rotations(b, 1, i) != 0) x[0][1] = x[1][0] = 0;
    for (int r = 0; r < 2 && rows[r] < n; ++r) {
      for (int c = 0; c < 2 && columns[c] < n; ++c) {
        a(b, rows[r], columns[c]) = x[r][c];
        v(b, rows[r], columns[c]) = y[r][c];
      }
    }
  }

  /// Does all the sweeps of one matrix.
  template <class Crew>
  KOKKOS_FUNCTION void operator()(const Crew& crew, Index b) const {
    for (int sweep = 0;; ++sweep) {
      crew.each(1, [&](int) { remaining(b) = 0; });
      crew.each(n * n, [&](int i) {
        if (matters(b, i / n, i % n)) remaining(b) = 1;
      });
      if (sweep == most_sweeps || remaining(b) == 0) return;
      for (Round round{2 * pairs, 0}; round.number + 1 < round.players; ++round.number) {
        crew.each(pairs, [&](int pair) { choose_rotation(b, round, pair); });
        crew.each(pairs * pairs, [&](int i) { rotate_block(b, round, i / pairs, i % pairs); });
      }
    }
  }
};

/// The same sweeps for matrices that are too large for one crew. Each phase is a launch.
template <class T>
void sweep_by_launches(Worker& worker, const Jacobi<T> jacobi) {
  const Index count = jacobi.a.count;
  for (int sweep = 0;; ++sweep) {
    sum(
        worker, jacobi.remaining, jacobi.a,
        KOKKOS_LAMBDA(Index b, Index r, Index c) { return jacobi.matters(b, r, c) ? 1.0 : 0.0; });
    const double* left = worker.read(jacobi.remaining);
    if (sweep == most_sweeps || *std::max_element(left, left + count) == 0) return;
    for (Round round{2 * jacobi.pairs, 0}; round.number + 1 < round.players; ++round.number) {
      each(
          worker, {count, 1, jacobi.pairs}, KOKKOS_LAMBDA(Index b, Index, Index pair) {
            jacobi.choose_rotation(b, round, static_cast<int>(pair));
          });
      each(
          worker, {count, jacobi.pairs, jacobi.pairs}, KOKKOS_LAMBDA(Index b, Index i, Index j) {
            jacobi.rotate_block(b, round, static_cast<int>(i), static_cast<int>(j));
          });
    }
  }
}

}  // namespace

template <class T>
void jacobi_eigen(Worker& worker, Matrices<T> a, Matrices<T> values) {
  const Worker::Frame frame(worker);
  const int n = static_cast<int>(a.rows);
  const int pairs = (n + 1) / 2;
  const auto vectors = worker.take<T>(a);
  const Numbers negligible = worker.numbers(a.count);
  const Numbers remaining = worker.numbers(a.count);
  const Jacobi<T> jacobi{a, vectors, worker.take<T>({a.count, 2, pairs}), negligible, remaining,
                         n, pairs};
  set_identity(worker, vectors);
  const double share = square(std::numeric_limits<T>::epsilon() / static_cast<double>(n));
  squared_distance(worker, negligible, a, 0);
  scale_and_shift(worker, negligible, negligible, share, 0);
  n <= jacobi_crew_side ? with_crews(worker, a.count, jacobi) : sweep_by_launches(worker, jacobi);
  const T nan = std::numeric_limits<T>::quiet_NaN();
  each(
      worker, values, KOKKOS_LAMBDA(Index b, Index, Index i) {
        values(b, i) = remaining(b) == 0 ? a(b, i, i) : nan;
      });
  sort_rows(worker, a, vectors, values);
}

template void jacobi_eigen(Worker&, Matrices<float>, Matrices<float>);
template void jacobi_eigen(Worker&, Matrices<double>, Matrices<double>);

}  // namespace talweg::detail
