// The dense routines from cuBLAS and cuSOLVER. Those libraries are column-major, so they see each
// of our row-major matrices as its transpose.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "dense/vendor.hpp"

namespace talweg::detail {
namespace {

using namespace vendor;

template <class T>
struct Calls;

#define TALWEG_CALLS(T, X)                                                     \
  template <>                                                                  \
  struct Calls<T> {                                                            \
    static constexpr auto gemm = cublas##X##gemmStridedBatched;                \
    static constexpr auto syrk = cublas##X##syrk_v2;                           \
    static constexpr auto syevd = cusolverDn##X##syevd;                        \
    static constexpr auto syevd_work = cusolverDn##X##syevd_bufferSize;        \
    static constexpr auto syevj = cusolverDn##X##syevjBatched;                 \
    static constexpr auto syevj_work = cusolverDn##X##syevjBatched_bufferSize; \
    static constexpr auto geqrf = cusolverDn##X##geqrf;                        \
    static constexpr auto geqrf_work = cusolverDn##X##geqrf_bufferSize;        \
    static constexpr auto orgqr = cusolverDn##X##orgqr;                        \
    static constexpr auto orgqr_work = cusolverDn##X##orgqr_bufferSize;        \
    static constexpr auto potrf = cusolverDn##X##potrf;                        \
    static constexpr auto potrf_work = cusolverDn##X##potrf_bufferSize;        \
    static constexpr auto potri = cusolverDn##X##potri;                        \
    static constexpr auto potri_work = cusolverDn##X##potri_bufferSize;        \
  };
TALWEG_CALLS(float, S)
TALWEG_CALLS(double, D)

template <class T>
class Cuda final : public Routines<T> {
  using M = Matrices<T>;
  using Call = Calls<T>;

 public:
  explicit Cuda(cudaStream_t stream)
      : blas_(create(cublasCreate, cublasDestroy, "cublasCreate")),
        solver_(create(cusolverDnCreate, cusolverDnDestroy, "cusolverDnCreate")),
        jacobi_(create(cusolverDnCreateSyevjInfo, cusolverDnDestroySyevjInfo, "syevjInfo")),
        portable_(portable_routines<T>()) {
    check(cublasSetStream(blas_.get(), stream), "cublasSetStream");
    check(cusolverDnSetStream(solver_.get(), stream), "cusolverDnSetStream");
  }

  void product(Worker&, M c, M a, M b, T alpha, T beta) override {
    check(Call::gemm(blas_.get(), operation(b.transposed), operation(a.transposed), c.columns,
                     c.rows, a.depth(), &alpha, b.data, b.columns, b.stride, a.data, a.columns,
                     a.stride, &beta, c.data, c.columns, c.stride, c.count),
          "cuBLAS gemm");
  }

  // cuBLAS has no batched syrk.
  void gram(Worker& worker, M c, M a, T alpha, T beta) override {
    if (c.count > 1) return product(worker, c, a, a.t(!a.transposed), alpha, beta);
    check(Call::syrk(blas_.get(), upper, operation(!a.transposed), c.rows, a.depth(), &alpha,
                     a.data, a.columns, &beta, c.data, c.rows),
          "cuBLAS syrk");
  }

  void eigen(Worker& worker, M a, M values) override {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const int size = eigen_work(a.count, n);
    T* work = worker.take<T>({1, 1, size}).data;
    const auto info = worker.take<int>(once_each(a));
    if (is_batched(a.count, n)) {
      check(Call::syevj(solver_.get(), vectors, upper, n, a.data, n, values.data, work, size,
                        info.data, jacobi_.get(), a.count),
            "cuSOLVER syevjBatched");
    }
    for (Index i = 0; i < a.count && !is_batched(a.count, n); ++i) {
      check(Call::syevd(solver_.get(), vectors, upper, n, a.at(i), n, values.at(i), work, size,
                        info.at(i)),
            "cuSOLVER syevd");
    }
    mark_failures(worker, info, values, 0);
  }

  // cuSOLVER has no batched orgqr, so a batch of small matrices goes to the portable routine, whose
  // launches each cover the whole batch.
  void orthonormalize(Worker& worker, M a) override {
    const int n = a.rows;
    if (is_batched(a.count, n)) return portable_->orthonormalize(worker, a);
    const Worker::Frame frame(worker);
    const int size = factor_work(n);
    T* work = worker.take<T>({1, 1, size}).data;
    T* scales = worker.take<T>({1, 1, n}).data;
    int* info = worker.take<int>({1, 1, 1}).data;
    for (Index i = 0; i < a.count; ++i) {
      check(Call::geqrf(solver_.get(), n, n, a.at(i), n, scales, work, size, info),
            "cuSOLVER geqrf");
      check(Call::orgqr(solver_.get(), n, n, n, a.at(i), n, scales, work, size, info),
            "cuSOLVER orgqr");
    }
  }

  void cholesky(Worker& worker, M a) override {
    is_batched(a.count, a.rows) ? portable_->cholesky(worker, a)
                                : on_triangles(worker, Call::potrf, a);
  }

  void invert_cholesky(Worker& worker, M l) override {
    is_batched(l.count, l.rows) ? portable_->invert_cholesky(worker, l)
                                : on_triangles(worker, Call::potri, l);
  }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    constexpr std::int64_t longest_side = 23000;  // cuSOLVER counts its workspace in an int
    if (side > longest_side)
      fail(ErrorCode::invalid_option, "cuSOLVER takes matrices with a side up to ", longest_side,
           ", not ", side, "; choose a smaller block_size");
    const int n = side;
    const int small = std::min(n, batched_side);
    // syevjBatched changes its algorithm above a side of 32, so a smaller matrix may need more
    // workspace than a larger one.
    const int size = std::max({eigen_work(count, std::min(n, 32)), eigen_work(count, small),
                               eigen_work(1, n), factor_work(n)});
    return std::max(Needs::of(size, sizeof(T)) + Needs::of(n) + Needs::of(count),
                    portable_->workspace(count, small));
  }

 private:
  static constexpr auto upper = CUBLAS_FILL_MODE_UPPER;
  static constexpr auto vectors = CUSOLVER_EIG_MODE_VECTOR;

  static cublasOperation_t operation(bool transposed) {
    return transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  template <class Routine>
  void on_triangles(Worker& worker, Routine* routine, M a) {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const int size = factor_work(n);
    T* work = worker.take<T>({1, 1, size}).data;
    const auto info = worker.take<int>(once_each(a));
    for (Index i = 0; i < a.count; ++i)
      check(routine(solver_.get(), upper, n, a.at(i), n, work, size, info.at(i)),
            "cuSOLVER potrf or potri");
    mark_failures(worker, info, a, a.size() - 1);
  }

  int eigen_work(Index count, int n) {
    int size = 0;
    check(is_batched(count, n)
              ? Call::syevj_work(solver_.get(), vectors, upper, n, nullptr, n, nullptr, &size,
                                 jacobi_.get(), count)
              : Call::syevd_work(solver_.get(), vectors, upper, n, nullptr, n, nullptr, &size),
          "a cuSOLVER workspace query");
    return size;
  }

  int factor_work(int n) {
    int sizes[4] = {};
    constexpr std::string_view call = "a cuSOLVER workspace query";
    check(Call::geqrf_work(solver_.get(), n, n, nullptr, n, &sizes[0]), call);
    check(Call::orgqr_work(solver_.get(), n, n, n, nullptr, n, nullptr, &sizes[1]), call);
    check(Call::potrf_work(solver_.get(), upper, n, nullptr, n, &sizes[2]), call);
    check(Call::potri_work(solver_.get(), upper, n, nullptr, n, &sizes[3]), call);
    return *std::max_element(sizes, sizes + 4);
  }

  std::shared_ptr<cublasContext> blas_;
  std::shared_ptr<cusolverDnContext> solver_;
  std::shared_ptr<syevjInfo> jacobi_;
  std::unique_ptr<Routines<T>> portable_;
};

}  // namespace

template <class T>
std::unique_ptr<Routines<T>> gpu_routines(const Executor& executor) {
  const auto& space = executor.execution().as<Kokkos::Cuda>();
  vendor::check(cudaSetDevice(space.cuda_device()),
                "cudaSetDevice");  // a handle belongs to a device
  return std::make_unique<Cuda<T>>(space.cuda_stream());
}

template std::unique_ptr<Routines<float>> gpu_routines(const Executor&);
template std::unique_ptr<Routines<double>> gpu_routines(const Executor&);

}  // namespace talweg::detail
