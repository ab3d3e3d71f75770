// The dense routines from cuBLAS and cuSOLVER. Those libraries are column-major, so they see each
// of our row-major matrices as its transpose.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "dense/householder.hpp"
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
    static constexpr auto trsv = cublas##X##trsv_v2;                           \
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
    static constexpr auto potrf_batched = cusolverDn##X##potrfBatched;         \
    static constexpr auto trsm = cublas##X##trsm_v2;                           \
    static constexpr auto trsm_batched = cublas##X##trsmBatched;               \
  };
TALWEG_CALLS(float, S)
TALWEG_CALLS(double, D)

/// The address of each matrix, in scratch memory.
template <class T>
T** addresses_of(Worker& worker, Matrices<T> a) {
  const auto addresses = worker.take<T*>(once_each(a));
  each(
      worker, addresses, KOKKOS_LAMBDA(Index b, Index, Index) { addresses(b) = &a(b); });
  return addresses.data;
}

template <class T>
class Cuda final : public Routines<T> {
  using M = Matrices<T>;
  using Call = Calls<T>;

 public:
  explicit Cuda(cudaStream_t stream)
      : stream_(stream),
        blas_(create(cublasCreate, cublasDestroy, "cublasCreate")),
        solver_(create(cusolverDnCreate, cusolverDnDestroy, "cusolverDnCreate")),
        jacobi_(create(cusolverDnCreateSyevjInfo, cusolverDnDestroySyevjInfo, "syevjInfo")),
        parameters_(
            create(cusolverDnCreateParams, cusolverDnDestroyParams, "cusolverDnCreateParams")),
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

  bool reduced_product(Worker&, M c, M a, M b, T alpha, T beta,
                       ProductPrecision precision) override {
    const cublasComputeType_t compute = precision == ProductPrecision::tf32
                                            ? CUBLAS_COMPUTE_32F_FAST_TF32
                                            : CUBLAS_COMPUTE_32F_FAST_16BF;
    check(
        cublasGemmStridedBatchedEx(blas_.get(), operation(b.transposed), operation(a.transposed),
                                   c.columns, c.rows, a.depth(), &alpha, b.data, type, b.columns,
                                   b.stride, a.data, type, a.columns, a.stride, &beta, c.data, type,
                                   c.columns, c.stride, c.count, compute, CUBLAS_GEMM_DEFAULT),
        "cuBLAS gemmEx");
    return true;
  }

  // cuBLAS has no batched syrk.
  void gram(Worker& worker, M c, M a, T alpha, T beta) override {
    if (vendor::takes_batched_routine(a))
      return product(worker, c, a, a.t(!a.transposed), alpha, beta);
    check(Call::syrk(blas_.get(), upper, operation(!a.transposed), c.rows, a.depth(), &alpha,
                     a.data, a.columns, &beta, c.data, c.rows),
          "cuBLAS syrk");
  }

  void eigen(Worker& worker, M a, M values) override {
    const Worker::Frame frame(worker);
    const auto info = worker.take<int>(once_each(a));
    if (vendor::takes_batched_routine(a)) {
      eigen_together(worker, a, values, info);
    } else {
      eigen_one_by_one(worker, a, values, info);
    }
    mark_failures(worker, info, values, 0);
  }

  // cuSOLVER has no batched orgqr.
  void orthonormalize(Worker& worker, M a) override {
    if (a.rows <= batched_side) return orthonormalize_by_householder(worker, a);
    const Worker::Frame frame(worker);
    const int n = a.rows;
    T* scales = worker.take<T>({1, 1, n}).data;
    const int size = qr_work(a, scales);
    T* work = spare(worker, size);
    int* info = worker.take<int>({1, 1, 1}).data;
    for (Index i = 0; i < a.count; ++i) {
      check(Call::geqrf(solver_.get(), n, n, a.at(i), n, scales, work, size, info),
            "cuSOLVER geqrf");
      check(Call::orgqr(solver_.get(), n, n, n, a.at(i), n, scales, work, size, info),
            "cuSOLVER orgqr");
    }
  }

  void triangularize(Worker& worker, M a) override {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const int length = a.columns;
    int size = 0;
    check(Call::geqrf_work(solver_.get(), length, n, a.data, length, &size),
          "cuSOLVER geqrf_bufferSize");
    T* work = spare(worker, size + n);
    check(Call::geqrf(solver_.get(), length, n, a.data, length, work + size, work, size,
                      worker.take<int>({1, 1, 1}).data),
          "cuSOLVER geqrf");
  }

  void cholesky(Worker& worker, M a) override {
    const Worker::Frame frame(worker);
    const int n = a.rows;
    const auto info = worker.take<int>(once_each(a));
    if (vendor::takes_batched_routine(a)) {
      check(Call::potrf_batched(solver_.get(), upper, n, addresses_of(worker, a), n, info.data,
                                a.count),
            "cuSOLVER potrfBatched");
    } else {
      int size = 0;
      check(Call::potrf_work(solver_.get(), upper, n, a.data, n, &size),
            "cuSOLVER potrf_bufferSize");
      check(Call::potrf(solver_.get(), upper, n, a.data, n, spare(worker, size), size, info.data),
            "cuSOLVER potrf");
    }
    mark_failures(worker, info, a, a.size() - 1);
  }

  // A⁻¹ = L⁻ᵀ·L⁻¹. cuSOLVER has no batched potri.
  void invert_cholesky(Worker& worker, M l) override {
    const Worker::Frame frame(worker);
    const int n = l.rows;
    const T one = 1;
    const M inverse = spare_identity(worker, l);
    if (vendor::takes_batched_routine(l)) {
      check(Call::trsm_batched(blas_.get(), CUBLAS_SIDE_LEFT, upper, CUBLAS_OP_N,
                               CUBLAS_DIAG_NON_UNIT, n, n, &one, addresses_of(worker, l), n,
                               addresses_of(worker, inverse), n, l.count),
            "cuBLAS trsmBatched");
    } else {
      check(Call::trsm(blas_.get(), CUBLAS_SIDE_LEFT, upper, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, n,
                       n, &one, l.data, n, inverse.data, n),
            "cuBLAS trsm");
    }
    product(worker, l, inverse.t(), inverse, 1, 0);
  }

  bool substitute(M l, M b) override {
    for (Index i = 0; i < l.count; ++i) {
      for (const bool forward : {true, false}) {
        check(Call::trsv(blas_.get(), upper, operation(forward), CUBLAS_DIAG_NON_UNIT, l.rows,
                         l.at(i), l.rows, b.at(i), 1),
              "cuBLAS trsv");
      }
    }
    return true;
  }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    constexpr std::int64_t longest_side = 23000;  // cuSOLVER counts its workspace in an int
    if (side > longest_side)
      fail(ErrorCode::invalid_option, "cuSOLVER takes matrices with a side up to ", longest_side,
           ", not ", side, "; choose a smaller block_size");
    return std::max(portable_->workspace(count, std::min(side, batched_side)),
                    Needs::of(side) + Needs::of(1));
  }

 private:
  static constexpr auto type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
  static constexpr auto upper = CUBLAS_FILL_MODE_UPPER;
  static constexpr auto vectors = CUSOLVER_EIG_MODE_VECTOR;

  static cublasOperation_t operation(bool transposed) {
    return transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  /// cuSOLVER's needs do not simply grow with the side and the count, so each call asks for its
  /// own.
  static T* spare(Worker& worker, Index elements) {
    return static_cast<T*>(worker.spare(Needs::of(elements, sizeof(T))));
  }

  void eigen_one_by_one(Worker& worker, M a, M values, Matrices<int> info) {
    const int n = a.rows;
    int size = 0;
    check(Call::syevd_work(solver_.get(), vectors, upper, n, a.data, n, values.data, &size),
          "cuSOLVER syevd_bufferSize");
    T* work = spare(worker, size);
    for (Index i = 0; i < a.count; ++i) {
      check(Call::syevd(solver_.get(), vectors, upper, n, a.at(i), n, values.at(i), work, size,
                        info.at(i)),
            "cuSOLVER syevd");
    }
  }

#if CUSOLVER_VERSION >= 11701  // CUDA 12.6.2
  void eigen_together(Worker& worker, M a, M values, Matrices<int> info) {
    const Index n = a.rows;
    std::size_t on_device = 0;
    std::size_t on_host = 0;
    const auto query = [&](Index count) {
      return cusolverDnXsyevBatched_bufferSize(solver_.get(), parameters_.get(), vectors, upper, n,
                                               type, a.data, n, type, values.data, type, &on_device,
                                               &on_host, count);
    };
    const Index most = matrices_per_call(a.count, [&](Index count) {
      return query(count) == CUSOLVER_STATUS_SUCCESS ? std::optional<Index>(on_device)
                                                     : std::nullopt;
    });
    for (Index first = 0; first < a.count; first += most) {
      const Index count = std::min(most, a.count - first);
      check(query(count), "cuSOLVER XsyevBatched_bufferSize");
      host_work_.resize(std::max(host_work_.size(), on_host));
      // cuSOLVER 11.7.1 and 11.7.2 have given wrong vectors from a workspace that was not zeroed.
      void* work = worker.spare(on_device);
      check(cudaMemsetAsync(work, 0, on_device, stream_), "cudaMemsetAsync");
      check(cusolverDnXsyevBatched(solver_.get(), parameters_.get(), vectors, upper, n, type,
                                   a.at(first), n, type, values.at(first), type, work, on_device,
                                   host_work_.data(), on_host, info.at(first), count),
            "cuSOLVER XsyevBatched");
    }
  }
#else
  void eigen_together(Worker& worker, M a, M values, Matrices<int> info) {
    // syevjBatched is meant for small matrices.
    constexpr int longest_side = 128;
    const int n = a.rows;
    if (n > longest_side) return eigen_one_by_one(worker, a, values, info);
    int size = 0;
    check(Call::syevj_work(solver_.get(), vectors, upper, n, a.data, n, values.data, &size,
                           jacobi_.get(), a.count),
          "cuSOLVER syevjBatched_bufferSize");
    check(Call::syevj(solver_.get(), vectors, upper, n, a.data, n, values.data, spare(worker, size),
                      size, info.data, jacobi_.get(), a.count),
          "cuSOLVER syevjBatched");
  }
#endif

  int qr_work(M a, const T* scales) {
    const int n = a.rows;
    int to_factorise = 0;
    int to_form = 0;
    check(Call::geqrf_work(solver_.get(), n, n, a.data, n, &to_factorise),
          "cuSOLVER geqrf_bufferSize");
    check(Call::orgqr_work(solver_.get(), n, n, n, a.data, n, scales, &to_form),
          "cuSOLVER orgqr_bufferSize");
    return std::max(to_factorise, to_form);
  }

  cudaStream_t stream_;
  std::shared_ptr<cublasContext> blas_;
  std::shared_ptr<cusolverDnContext> solver_;
  std::shared_ptr<syevjInfo> jacobi_;
  std::shared_ptr<cusolverDnParams> parameters_;
  std::vector<std::byte> host_work_;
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
