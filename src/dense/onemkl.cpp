// The dense routines from oneMKL. Its LAPACK is column-major, so it sees each of our row-major
// matrices as its transpose.

#include <oneapi/mkl/blas.hpp>
#include <oneapi/mkl/lapack.hpp>

#include "dense/householder.hpp"
#include "dense/jacobi.hpp"
#include "dense/vendor.hpp"

namespace talweg::detail {
namespace {

namespace mkl = oneapi::mkl;

template <class T>
void set_to_nan(Worker& worker, T* place) {
  const T nan = std::numeric_limits<T>::quiet_NaN();
  each(
      worker, {1, 1, 1}, KOKKOS_LAMBDA(Index, Index, Index) { *place = nan; });
}

template <class T>
class OneMkl final : public Routines<T> {
  using M = Matrices<T>;

 public:
  explicit OneMkl(sycl::queue queue)
      : queue_(std::move(queue)), portable_(portable_routines<T>()) {}

  void product(Worker&, M c, M a, M b, T alpha, T beta) override {
    gemm(c, a, b, alpha, beta, mkl::blas::compute_mode::standard);
  }

  // Without the flag `prefer_alternate`, oneMKL may keep to full precision where that is faster.
  bool reduced_product(Worker&, M c, M a, M b, T alpha, T beta,
                       ProductPrecision precision) override {
    using Mode = mkl::blas::compute_mode;
    if (!queue_.get_device().is_gpu()) return false;
    gemm(c, a, b, alpha, beta,
         precision == ProductPrecision::tf32 ? Mode::float_to_tf32 : Mode::float_to_bf16);
    return true;
  }

  void gram(Worker& worker, M c, M a, T alpha, T beta) override {
    if (vendor::takes_batched_routine(a))
      return product(worker, c, a, a.t(!a.transposed), alpha, beta);
    mkl::blas::column_major::syrk(queue_, upper, operation(!a.transposed), c.rows, a.depth(), alpha,
                                  a.data, a.columns, beta, c.data, c.rows);
  }

  // oneMKL has no batched eigensolver, and its syevd waits for each matrix.
  void eigen(Worker& worker, M a, M values) override {
    const Index n = a.rows;
    if (n <= jacobi_crew_side) return jacobi_eigen(worker, a, values);
    const Index size = mkl::lapack::syevd_scratchpad_size<T>(queue_, mkl::job::vec, upper, n, n);
    T* work = spare(worker, size);
    for (Index i = 0; i < a.count; ++i) {
      attempt(worker, values.at(i), [&] {
        mkl::lapack::syevd(queue_, mkl::job::vec, upper, n, a.at(i), n, values.at(i), work, size);
      });
    }
  }

  void orthonormalize(Worker& worker, M a) override {
    if (a.rows <= batched_side) return orthonormalize_by_householder(worker, a);
    const Worker::Frame frame(worker);
    const Index n = a.rows;
    const Index size = std::max(mkl::lapack::geqrf_scratchpad_size<T>(queue_, n, n, n),
                                mkl::lapack::orgqr_scratchpad_size<T>(queue_, n, n, n, n));
    T* work = spare(worker, size);
    T* scales = worker.take<T>({1, 1, n}).data;
    for (Index i = 0; i < a.count; ++i) {
      mkl::lapack::geqrf(queue_, n, n, a.at(i), n, scales, work, size);
      mkl::lapack::orgqr(queue_, n, n, n, a.at(i), n, scales, work, size);
    }
  }

  void triangularize(Worker& worker, M a) override {
    const Index size = mkl::lapack::geqrf_scratchpad_size<T>(queue_, a.columns, a.rows, a.columns);
    T* work = spare(worker, size + a.rows);
    mkl::lapack::geqrf(queue_, a.columns, a.rows, a.data, a.columns, work + size, work, size);
  }

  void cholesky(Worker& worker, M a) override {
    if (vendor::prefers_portable_cholesky(a)) return portable_->cholesky(worker, a);
    const Index n = a.rows;
    const Index size = mkl::lapack::potrf_scratchpad_size<T>(queue_, upper, n, n);
    T* work = spare(worker, size);
    for (Index i = 0; i < a.count; ++i) {
      attempt(worker, a.at(i) + a.size() - 1,
              [&] { mkl::lapack::potrf(queue_, upper, n, a.at(i), n, work, size); });
    }
  }

  void invert_cholesky(Worker& worker, M l) override {
    if (vendor::prefers_portable_cholesky(l)) return portable_->invert_cholesky(worker, l);
    const Index n = l.rows;
    const Index size = mkl::lapack::potri_scratchpad_size<T>(queue_, upper, n, n);
    T* work = spare(worker, size);
    for (Index i = 0; i < l.count; ++i) {
      attempt(worker, l.at(i) + l.size() - 1,
              [&] { mkl::lapack::potri(queue_, upper, n, l.at(i), n, work, size); });
    }
  }

  bool substitute(M l, M b) override {
    for (Index i = 0; i < l.count; ++i) {
      for (const bool forward : {true, false}) {
        mkl::blas::column_major::trsv(queue_, upper, operation(forward), mkl::diag::nonunit, l.rows,
                                      l.at(i), l.rows, b.at(i), 1);
      }
    }
    return true;
  }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    return std::max(portable_->workspace(count, std::min(side, batched_side)), Needs::of(side));
  }

 private:
  static constexpr auto upper = mkl::uplo::upper;

  static mkl::transpose operation(bool transposed) {
    return transposed ? mkl::transpose::trans : mkl::transpose::nontrans;
  }

  static T* spare(Worker& worker, Index elements) {
    return static_cast<T*>(worker.spare(Needs::of(elements + 1, sizeof(T))));
  }

  /// A single matrix may have any stride, but oneMKL checks that of C all the same.
  void gemm(M c, M a, M b, T alpha, T beta, mkl::blas::compute_mode mode) {
    mkl::blas::column_major::gemm_batch(queue_, operation(b.transposed), operation(a.transposed),
                                        c.columns, c.rows, a.depth(), alpha, b.data, b.columns,
                                        b.stride, a.data, a.columns, a.stride, beta, c.data,
                                        c.columns, std::max(c.stride, c.size()), c.count, mode);
  }

  /// oneMKL throws where a factorisation fails. Routines report that by a NaN at `mark`.
  ///
  /// These calls wait for their result. On the CPU, the potrf and potri of oneMKL 2025.3 do not
  /// wait for the queue's earlier work, although it is in order.
  template <class Factorize>
  void attempt(Worker& worker, T* mark, const Factorize& factorize) {
    queue_.wait_and_throw();
    try {
      factorize();
    } catch (const mkl::lapack::computation_error&) {
      set_to_nan(worker, mark);
    }
  }

  sycl::queue queue_;
  std::unique_ptr<Routines<T>> portable_;
};

}  // namespace

template <class T>
std::unique_ptr<Routines<T>> gpu_routines(const Executor& executor) {
  return std::make_unique<OneMkl<T>>(executor.execution().as<DeviceSpace>().sycl_queue());
}

template std::unique_ptr<Routines<float>> gpu_routines(const Executor&);
template std::unique_ptr<Routines<double>> gpu_routines(const Executor&);

}  // namespace talweg::detail
