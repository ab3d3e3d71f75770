#include "dense/substitution.hpp"

#include "dense/crews.hpp"

namespace talweg::detail {
namespace {

/// Forward and back substitution. Both read L along its rows.
struct Substitution {
  /// A product of two rows is split into this many runs, whatever the size of the crew.
  static constexpr int runs = 8;
  Matrices<double> l, x, parts;

  template <class Crew>
  KOKKOS_FUNCTION void operator()(const Crew& crew, Index b) const {
    const int n = static_cast<int>(l.rows);
    for (int k = 0; k < n; ++k) {
      crew.each(runs, [&](int run) {
        double dot = 0;
        for (int c = k * run / runs; c < k * (run + 1) / runs; ++c) dot += l(b, k, c) * x(b, c);
        parts(b, run) = dot;
      });
      crew.each(1, [&](int) {
        for (int run = 0; run < runs; ++run) x(b, k) -= parts(b, run);
        x(b, k) /= l(b, k, k);
      });
    }
    for (int k = n - 1; k > 0; --k) {
      const double entry = x(b, k) / l(b, k, k);
      crew.each(k, [&](int c) { x(b, c) -= l(b, k, c) * entry; });
    }
    crew.each(n, [&](int k) { x(b, k) /= l(b, k, k); });
  }
};

}  // namespace

void solve_with_factor(Worker& worker, Matrices<double> l, Matrices<double> b) {
  if (l.rows > batched_side && worker.routines<double>().substitute(l, b)) return;
  const Worker::Frame frame(worker);
  with_crews(worker, l.count,
             Substitution{l, b, worker.take<double>({l.count, 1, Substitution::runs})});
}

}  // namespace talweg::detail
