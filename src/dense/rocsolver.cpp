// The dense routines from rocBLAS and rocSOLVER. Those libraries are column-major, so they see each
// of our row-major matrices as its transpose.

#include <rocblas/rocblas.h>
#include <rocsolver/rocsolver.h>

#include "dense/vendor.hpp"

namespace talweg::detail {
namespace {

using namespace vendor;

template <class T>
struct Calls;

#define TALWEG_CALLS(T, x)                                              \
  template <>                                                           \
  struct Calls<T> {                                                     \
    static constexpr auto gemm = rocblas_##x##gemm_strided_batched;     \
    static constexpr auto syrk = rocblas_##x##syrk_strided_batched;     \
    static constexpr auto syevd = rocsolver_##x##syevd_strided_batched; \
    static constexpr auto geqrf = rocsolver_##x##geqrf;                 \
    static constexpr auto orgqr = rocsolver_##x##orgqr;                 \
    static constexpr auto potrf = rocsolver_##x##potrf_strided_batched; \
    static constexpr auto potri = rocsolver_##x##potri_strided_batched; \
  };
TALWEG_CALLS(float, s)
TALWEG_CALLS(double, d)

/// The rocBLAS handle owns the libraries' workspace, which grows only when a call needs more than
/// any earlier call did.
template <class T>
class Rocsolver final : public Routines<T> {
  using M = Matrices<T>;
  using Call = Calls<T>;

 public:
  explicit Rocsolver(hipStream_t stream)
      : handle_(create(rocblas_create_handle, rocblas_destroy_handle, "rocblas_create_handle")),
        portable_(portable_routines<T>()) {
    check(rocblas_set_stream(handle_.get(), stream), "rocblas_set_stream");
    check(rocblas_set_atomics_mode(handle_.get(), rocblas_atomics_not_allowed),
          "rocblas_set_atomics_mode");  // so that results are reproducible
  }

  void product(Worker&, M c, M a, M b, T alpha, T beta) override {
    check(Call::gemm(handle_.get(), operation(b.transposed), operation(a.transposed), c.columns,
                     c.rows, a.depth(), &alpha, b.data, b.columns, b.stride, a.data, a.columns,
                     a.stride, &beta, c.data, c.columns, c.stride, c.count),
          "rocBLAS gemm");
  }

  void gram(Worker&, M c, M a, T alpha, T beta) override {
    check(Call::syrk(handle_.get(), rocblas_fill_upper, operation(!a.transposed), c.rows, a.depth(),
                     &alpha, a.data, a.columns, a.stride, &beta, c.data, c.rows, c.stride, c.count),
          "rocBLAS syrk");
  }

  void eigen(Worker& worker, M a, M values) override {
    const Worker::Frame frame(worker);
    const auto off_diagonal = worker.take<T>({a.count, 1, a.rows});
    const auto info = worker.take<int>(once_each(a));
    check(Call::syevd(handle_.get(), rocblas_evect_original, rocblas_fill_upper, a.rows, a.data,
                      a.rows, a.stride, values.data, values.stride, off_diagonal.data,
                      off_diagonal.stride, info.data, a.count),
          "rocSOLVER syevd");
    mark_failures(worker, info, values, 0);
  }

  // rocSOLVER has no batched orgqr, so a batch of small matrices goes to the portable routine,
  // whose launches each cover the whole batch.
  void orthonormalize(Worker& worker, M a) override {
    const int n = a.rows;
    if (is_batched(a.count, n)) return portable_->orthonormalize(worker, a);
    const Worker::Frame frame(worker);
    T* scales = worker.take<T>({1, 1, n}).data;
    for (Index i = 0; i < a.count; ++i) {
      check(Call::geqrf(handle_.get(), n, n, a.at(i), n, scales), "rocSOLVER geqrf");
      check(Call::orgqr(handle_.get(), n, n, n, a.at(i), n, scales), "rocSOLVER orgqr");
    }
  }

  void cholesky(Worker& worker, M a) override { on_triangles(worker, Call::potrf, a); }
  void invert_cholesky(Worker& worker, M l) override { on_triangles(worker, Call::potri, l); }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    return std::max(Needs::of(count * side, sizeof(T)) + Needs::of(count),
                    portable_->workspace(count, std::min<Index>(side, batched_side)));
  }

 private:
  static rocblas_operation operation(bool transposed) {
    return transposed ? rocblas_operation_transpose : rocblas_operation_none;
  }

  template <class Routine>
  void on_triangles(Worker& worker, Routine* routine, M a) {
    const Worker::Frame frame(worker);
    const auto info = worker.take<int>(once_each(a));
    check(routine(handle_.get(), rocblas_fill_upper, a.rows, a.data, a.rows, a.stride, info.data,
                  a.count),
          "rocSOLVER potrf or potri");
    mark_failures(worker, info, a, a.size() - 1);
  }

  std::shared_ptr<std::remove_pointer_t<rocblas_handle>> handle_;
  std::unique_ptr<Routines<T>> portable_;
};

}  // namespace

template <class T>
std::unique_ptr<Routines<T>> gpu_routines(const Executor& executor) {
  const auto& space = executor.execution().as<DeviceSpace>();
  vendor::check(hipSetDevice(space.hip_device()), "hipSetDevice");  // a handle belongs to a device
  return std::make_unique<Rocsolver<T>>(space.hip_stream());
}

template std::unique_ptr<Routines<float>> gpu_routines(const Executor&);
template std::unique_ptr<Routines<double>> gpu_routines(const Executor&);

}  // namespace talweg::detail
