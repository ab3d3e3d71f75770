#include "dense/jacobi.hpp"

#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// One round of a round-robin ordering, which splits the indices (the players) into disjoint pairs.
/// After `players` − 1 rounds, every two indices have been paired. If the matrix has an odd side,
/// the last player is a dummy.
struct Round {
  Index players, number;

  KOKKOS_FUNCTION Index first(Index pair) const { return (number + pair) % (players - 1); }
  KOKKOS_FUNCTION Index second(Index pair) const {
    return pair == 0 ? players - 1 : (number + players - 1 - pair) % (players - 1);
  }
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION void rotate(T& x, T& y, T cosine, T sine) {
  const T new_x = cosine * x - sine * y;
  y = sine * x + cosine * y;
  x = new_x;
}

/// For each pair (p, q), chooses the smaller of the rotations that make A(p, q) zero. Row 0 of
/// `rotations` receives the cosines, and row 1 the sines.
template <class T>
void choose_rotations(Worker& worker, Matrices<T> rotations, Matrices<T> a, Numbers negligible,
                      Round round) {
  each(
      worker, rotations.row(0), KOKKOS_LAMBDA(Index b, Index, Index pair) {
        const Index p = round.first(pair);
        const Index q = round.second(pair);
        double tangent = 0;
        if (q < a.rows && square(a(b, p, q)) > negligible(b)) {
          const double cotangent = (double{a(b, q, q)} - a(b, p, p)) / (2.0 * a(b, p, q));
          tangent = (cotangent < 0 ? -1 : 1) / (fabs(cotangent) + sqrt(1 + square(cotangent)));
        }
        const double cosine = 1 / sqrt(1 + square(tangent));
        rotations(b, 0, pair) = static_cast<T>(cosine);
        rotations(b, 1, pair) = static_cast<T>(tangent * cosine);
      });
}

/// A ← J·A·Jᵀ and V ← J·V. Each thread updates the 2×2 block in the rows of one pair and the
/// columns of another.
template <class T>
void apply_rotations(Worker& worker, Matrices<T> rotations, Matrices<T> a, Matrices<T> v,
                     Round round) {
  const Index n = a.rows;
  each(
      worker, {a.count, rotations.columns, rotations.columns},
      KOKKOS_LAMBDA(Index b, Index i, Index j) {
        const Index rows[2] = {round.first(i), round.second(i)};
        const Index columns[2] = {round.first(j), round.second(j)};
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
      });
}

/// Counts the entries below the diagonal of each matrix that are not yet negligible.
template <class T>
void count_remaining(Worker& worker, Numbers remaining, Matrices<T> a, Numbers negligible) {
  sum(
      worker, remaining, a, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        // Rounding makes the two triangles differ a little, and a rotation may be chosen from
        // either triangle.
        const bool matters =
            square(a(b, r, c)) > negligible(b) && square(a(b, c, r)) > negligible(b);
        return c < r && matters ? 1.0 : 0.0;
      });
}

}  // namespace

template <class T>
void jacobi_eigen(Worker& worker, Matrices<T> a, Matrices<T> values) {
  const Worker::Frame frame(worker);
  const Index n = a.rows;
  const Index players = n + n % 2;
  const auto vectors = worker.take<T>(a);
  const auto rotations = worker.take<T>({a.count, 2, players / 2});
  const Numbers negligible = worker.numbers(a.count);
  const Numbers remaining = worker.numbers(a.count);
  set_identity(worker, vectors);

  // A matrix that has converged is not rotated again, so its result is bitwise independent of the
  // other matrices in its batch.
  const double share = square(std::numeric_limits<T>::epsilon() / static_cast<double>(n));
  squared_distance(worker, negligible, a, 0);
  scale_and_shift(worker, negligible, negligible, share, 0);
  constexpr int most_sweeps = 60;
  for (int sweep = 0;; ++sweep) {
    count_remaining(worker, remaining, a, negligible);
    const double* left = worker.read(remaining);
    if (sweep == most_sweeps || *std::max_element(left, left + a.count) == 0) break;
    each(
        worker, once_each(a), KOKKOS_LAMBDA(Index b, Index, Index) {
          if (remaining(b) == 0) negligible(b) *= 1e30;
        });
    for (Round round{players, 0}; round.number + 1 < players; ++round.number) {
      choose_rotations(worker, rotations, a, negligible, round);
      apply_rotations(worker, rotations, a, vectors, round);
    }
  }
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
