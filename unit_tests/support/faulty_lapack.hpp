#pragma once

namespace test {

/// Whether the library's host work goes to BLAS and LAPACK in this run.
bool uses_lapack();

/// While it lives, LAPACK's eigensolvers misbehave.
struct FaultyEigensolver {
  enum class Fault { none, reports_failure, returns_nonsense };

  FaultyEigensolver(Fault in_float, Fault in_double);
  FaultyEigensolver(const FaultyEigensolver&) = delete;
  FaultyEigensolver& operator=(const FaultyEigensolver&) = delete;
  ~FaultyEigensolver();
};

}  // namespace test
