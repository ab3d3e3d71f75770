// The dense routines from BLAS and LAPACK. Those libraries are column-major, so they see each of
// our row-major matrices as its transpose.

#include <algorithm>
#include <cstddef>
#include <limits>

#include <talweg/config.h>

#include "dense/kokkos_kernels.hpp"
#include "dense/worker.hpp"

// Fortran passes the length of each string after the other arguments.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define TALWEG_DECLARE(T, gemm, gemv, trsv, syrk, syevd, geqrf, orgqr, potrf, potri)               \
  void gemm(const char*, const char*, const int*, const int*, const int*, const T*, const T*,      \
            const int*, const T*, const int*, const T*, T*, const int*, std::size_t, std::size_t); \
  void gemv(const char*, const int*, const int*, const T*, const T*, const int*, const T*,         \
            const int*, const T*, T*, const int*, std::size_t);                                    \
  void trsv(const char*, const char*, const char*, const int*, const T*, const int*, T*,           \
            const int*, std::size_t, std::size_t, std::size_t);                                    \
  void syrk(const char*, const char*, const int*, const int*, const T*, const T*, const int*,      \
            const T*, T*, const int*, std::size_t, std::size_t);                                   \
  void syevd(const char*, const char*, const int*, T*, const int*, T*, T*, const int*, int*,       \
             const int*, int*, std::size_t, std::size_t);                                          \
  void geqrf(const int*, const int*, T*, const int*, T*, T*, const int*, int*);                    \
  void orgqr(const int*, const int*, const int*, T*, const int*, const T*, T*, const int*, int*);  \
  void potrf(const char*, const int*, T*, const int*, int*, std::size_t);                          \
  void potri(const char*, const int*, T*, const int*, int*, std::size_t);
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
TALWEG_DECLARE(float, sgemm_, sgemv_, strsv_, ssyrk_, ssyevd_, sgeqrf_, sorgqr_, spotrf_, spotri_)
TALWEG_DECLARE(double, dgemm_, dgemv_, dtrsv_, dsyrk_, dsyevd_, dgeqrf_, dorgqr_, dpotrf_, dpotri_)
}

namespace talweg::detail {
namespace {

template <class T>
class Lapack final : public Routines<T> {
  using M = Matrices<T>;

 public:
  void product([[maybe_unused]] Worker& worker, M c, M a, M b, T alpha, T beta) override {
#ifdef TALWEG_ENABLE_KOKKOS_KERNELS
    const bool may_call_kokkos = worker.launcher() != nullptr && !worker.launcher()->is_alone();
    if (may_call_kokkos && kernels_product(c, a, b, alpha, beta)) return;
#endif
    const int m = c.columns;
    const int n = c.rows;
    const int k = a.depth();
    const int lda = a.columns;
    const int ldb = b.columns;
    for (std::int64_t i = 0; i < c.count; ++i) {
      pick(sgemm_, dgemm_)(b.transposed ? "T" : "N", a.transposed ? "T" : "N", &m, &n, &k, &alpha,
                           b.at(i), &ldb, a.at(i), &lda, &beta, c.at(i), &m, 1, 1);
    }
  }

  void row_product(Worker&, M y, M x, M a, T beta) override {
    const int m = a.columns;
    const int n = a.rows;
    const int step = 1;
    const T one = 1;
    pick(sgemv_, dgemv_)(a.transposed ? "T" : "N", &m, &n, &one, a.data, &m, x.data, &step, &beta,
                         y.data, &step, 1);
  }

  void gram(Worker&, M c, M a, T alpha, T beta) override {
    const int n = c.rows;
    const int k = a.depth();
    const int lda = a.columns;
    for (std::int64_t i = 0; i < c.count; ++i) {
      pick(ssyrk_, dsyrk_)("U", a.transposed ? "N" : "T", &n, &k, &alpha, a.at(i), &lda, &beta,
                           c.at(i), &n, 1, 1);
    }
  }

  void eigen(Worker& worker, M a, M values) override {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const int reals = real_work(n);
    const int integers = integer_work(n);
    T* work = worker.take<T>({1, 1, reals}).data;
    int* indices = worker.take<int>({1, 1, integers}).data;
    for (std::int64_t i = 0; i < a.count; ++i) {
      int info = 0;
      pick(ssyevd_, dsyevd_)("V", "L", &n, a.at(i), &n, values.at(i), work, &reals, indices,
                             &integers, &info, 1, 1);
      if (info != 0) values(i) = nan;
    }
  }

  // `info` is not checked, because geqrf and orgqr report only invalid arguments.
  void orthonormalize(Worker& worker, M a) override {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const int reals = panel * n;
    T* scales = worker.take<T>({1, 1, n}).data;
    T* work = worker.take<T>({1, 1, reals}).data;
    for (std::int64_t i = 0; i < a.count; ++i) {
      int info = 0;
      pick(sgeqrf_, dgeqrf_)(&n, &n, a.at(i), &n, scales, work, &reals, &info);
      pick(sorgqr_, dorgqr_)(&n, &n, &n, a.at(i), &n, scales, work, &reals, &info);
    }
  }

  void triangularize(Worker& worker, M a) override {
    const int n = a.rows;
    const int length = a.columns;
    const int reals = panel * n;
    T* scales = static_cast<T*>(worker.spare(Needs::of(n + reals, sizeof(T))));
    int info = 0;
    pick(sgeqrf_, dgeqrf_)(&length, &n, a.data, &length, scales, scales + n, &reals, &info);
  }

  void cholesky(Worker&, M a) override { on_triangles(pick(spotrf_, dpotrf_), a); }
  void invert_cholesky(Worker&, M l) override { on_triangles(pick(spotri_, dpotri_), l); }

  bool substitute(M l, M b) override {
    const int n = l.rows;
    const int step = 1;
    for (std::int64_t i = 0; i < l.count; ++i) {
      for (const char* pass : {"T", "N"})
        pick(strsv_, dtrsv_)("U", pass, "N", &n, l.at(i), &n, b.at(i), &step, 1, 1, 1);
    }
    return true;
  }

  std::int64_t workspace(std::int64_t, std::int64_t side) override {
    return Needs::of(real_work(side), sizeof(T)) + Needs::of(integer_work(side));
  }

 private:
  static constexpr T nan = std::numeric_limits<T>::quiet_NaN();
  static constexpr int panel = 64;  ///< the panel width that the workspace allows for

  // The documented minimum workspace of syevd, plus room for the blocked algorithms. A workspace
  // query would return the size as a T, and a float may round it down.
  static std::int64_t real_work(std::int64_t n) {
    return 1 + 6 * n + 2 * n * n + panel * (n + panel + 1);
  }
  static std::int64_t integer_work(std::int64_t n) { return 3 + 5 * n; }

  template <class Call>
  static void on_triangles(Call* call, M a) {
    const int n = a.rows;
    for (std::int64_t i = 0; i < a.count; ++i) {
      int info = 0;
      call("U", &n, a.at(i), &n, &info, 1);
      if (info != 0) a(i, a.size() - 1) = nan;
    }
  }

  template <class Single, class Double>
  static auto pick([[maybe_unused]] Single* float_routine,
                   [[maybe_unused]] Double* double_routine) {
    if constexpr (std::is_same_v<T, float>) {
      return float_routine;
    } else {
      return double_routine;
    }
  }
};

}  // namespace

template <class T>
std::unique_ptr<Routines<T>> lapack_routines() {
  return std::make_unique<Lapack<T>>();
}

template std::unique_ptr<Routines<float>> lapack_routines();
template std::unique_ptr<Routines<double>> lapack_routines();

}  // namespace talweg::detail
