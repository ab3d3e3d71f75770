// The dense routines from rocBLAS and rocSOLVER. Those libraries are column-major, so they see each
// of our row-major matrices as its transpose.

#include <rocblas/rocblas.h>
#include <rocsolver/rocsolver.h>

#include "dense/householder.hpp"
#include "dense/rounding.hpp"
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
    static constexpr auto trsv = rocblas_##x##trsv;                     \
    static constexpr auto syevd = rocsolver_##x##syevd_strided_batched; \
    static constexpr auto geqrf = rocsolver_##x##geqrf;                 \
    static constexpr auto orgqr = rocsolver_##x##orgqr;                 \
    static constexpr auto potrf = rocsolver_##x##potrf_strided_batched; \
    static constexpr auto trsm = rocblas_##x##trsm_strided_batched;     \
  };
TALWEG_CALLS(float, s)
TALWEG_CALLS(double, d)

/// Writes the matrices as bfloat16 numbers, with no gaps between them.
template <class T>
void pack_bf16(Worker& worker, std::uint16_t* to, Matrices<T> from) {
  each(
      worker, flat(from), KOKKOS_LAMBDA(Index b, Index, Index i) {
        to[b * from.size() + i] = rounded_bits(from(b, i), ProductPrecision::bf16) >> 16U;
      });
}

/// The rocBLAS handle owns the libraries' workspace, which grows only when a call needs more than
/// any earlier call did.
template <class T>
class Rocsolver final : public Routines<T> {
  using M = Matrices<T>;
  using Call = Calls<T>;

 public:
  explicit Rocsolver(hipStream_t stream)
      : handle_(create(rocblas_create_handle, rocblas_destroy_handle, "rocblas_create_handle")) {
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

  bool reduced_product(Worker& worker, M c, M a, M b, T alpha, T beta,
                       ProductPrecision precision) override {
    if (precision != ProductPrecision::bf16) return false;
    const Index a_bytes = Needs::of(a.count * a.size(), 2);
    auto* left =
        static_cast<std::uint16_t*>(worker.spare(a_bytes + Needs::of(b.count * b.size(), 2)));
    std::uint16_t* right = left + a_bytes / 2;
    pack_bf16(worker, left, a);
    pack_bf16(worker, right, b);
    constexpr auto bf16 = rocblas_datatype_bf16_r;
    constexpr auto f32 = rocblas_datatype_f32_r;
    check(rocblas_gemm_strided_batched_ex(
              handle_.get(), operation(b.transposed), operation(a.transposed), c.columns, c.rows,
              a.depth(), &alpha, right, bf16, b.columns, b.size(), left, bf16, a.columns, a.size(),
              &beta, c.data, f32, c.columns, c.stride, c.data, f32, c.columns, c.stride, c.count,
              f32, rocblas_gemm_algo_standard, 0, 0),
          "rocBLAS gemm_ex");
    return true;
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

  // rocSOLVER has no batched orgqr.
  void orthonormalize(Worker& worker, M a) override {
    if (a.rows <= batched_side) return orthonormalize_by_householder(worker, a);
    const Worker::Frame frame(worker);
    const int n = a.rows;
    T* scales = worker.take<T>({1, 1, n}).data;
    for (Index i = 0; i < a.count; ++i) {
      check(Call::geqrf(handle_.get(), n, n, a.at(i), n, scales), "rocSOLVER geqrf");
      check(Call::orgqr(handle_.get(), n, n, n, a.at(i), n, scales), "rocSOLVER orgqr");
    }
  }

  void triangularize(Worker& worker, M a) override {
    T* scales = static_cast<T*>(worker.spare(Needs::of(a.rows, sizeof(T))));
    check(Call::geqrf(handle_.get(), a.columns, a.rows, a.data, a.columns, scales),
          "rocSOLVER geqrf");
  }

  void cholesky(Worker& worker, M a) override {
    const Worker::Frame frame(worker);
    const auto info = worker.take<int>(once_each(a));
    check(Call::potrf(handle_.get(), rocblas_fill_upper, a.rows, a.data, a.rows, a.stride,
                      info.data, a.count),
          "rocSOLVER potrf");
    mark_failures(worker, info, a, a.size() - 1);
  }

  // A⁻¹ = L⁻ᵀ·L⁻¹. The potri of rocSOLVER multiplies by workspace that it has not initialized.
  void invert_cholesky(Worker& worker, M l) override {
    const int n = l.rows;
    const T one = 1;
    const M inverse = spare_identity(worker, l);
    check(Call::trsm(handle_.get(), rocblas_side_left, rocblas_fill_upper, rocblas_operation_none,
                     rocblas_diagonal_non_unit, n, n, &one, l.data, n, l.stride, inverse.data, n,
                     inverse.stride, l.count),
          "rocBLAS trsm");
    product(worker, l, inverse.t(), inverse, 1, 0);
  }

  bool substitute(M l, M b) override {
    for (Index i = 0; i < l.count; ++i) {
      for (const bool forward : {true, false}) {
        check(Call::trsv(handle_.get(), rocblas_fill_upper, operation(forward),
                         rocblas_diagonal_non_unit, l.rows, l.at(i), l.rows, b.at(i), 1),
              "rocBLAS trsv");
      }
    }
    return true;
  }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    return std::max(Needs::of(count * side, sizeof(T)) + Needs::of(count),
                    count * householder_bytes(std::min(side, batched_side), sizeof(T)));
  }

 private:
  static rocblas_operation operation(bool transposed) {
    return transposed ? rocblas_operation_transpose : rocblas_operation_none;
  }

  std::shared_ptr<std::remove_pointer_t<rocblas_handle>> handle_;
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
