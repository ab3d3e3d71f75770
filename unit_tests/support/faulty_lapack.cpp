#include "support/faulty_lapack.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "support/world.hpp"

namespace test {
namespace {

using Fault = FaultyEigensolver::Fault;
Fault faults[2] = {};

template <class T, class... Rest>
void solve(const char* name, const char* job, const char* triangle, const int* n, T* a, int* info,
           Rest... rest) {
  using Solver =
      void(const char*, const char*, const int*, T*, Rest..., int*, std::size_t, std::size_t);
  reinterpret_cast<Solver*>(dlsym(RTLD_NEXT, name))(job, triangle, n, a, rest..., info, 1, 1);
  const Fault fault = faults[sizeof(T) / 8];
  if (fault == Fault::reports_failure) *info = 1;
  if (fault == Fault::returns_nonsense) a[*n * *n - 1] += 0.25;
}

}  // namespace

bool uses_lapack() {
#ifdef TALWEG_ENABLE_LAPACK
  return std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace> &&
         std::getenv("TALWEG_TEST_DEVICE") == nullptr && std::getenv("TALWEG_DENSE") == nullptr;
#else
  return false;
#endif
}

FaultyEigensolver::FaultyEigensolver(Fault in_float, Fault in_double) {
  faults[0] = in_float;
  faults[1] = in_double;
}

FaultyEigensolver::~FaultyEigensolver() { faults[0] = faults[1] = Fault::none; }

}  // namespace test

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define TALWEG_INTERPOSE(T, name)                                                                 \
  extern "C" void name(const char* job, const char* triangle, const int* n, T* a, const int* lda, \
                       T* values, T* work, const int* reals, int* indices, const int* integers,   \
                       int* info, std::size_t, std::size_t) {                                     \
    test::solve(#name, job, triangle, n, a, info, lda, values, work, reals, indices, integers);   \
  }
// NOLINTEND(bugprone-macro-parentheses)
TALWEG_INTERPOSE(float, ssyevd_)
TALWEG_INTERPOSE(double, dsyevd_)
