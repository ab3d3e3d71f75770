#pragma once

#include <memory>

#include "core/executor.hpp"
#include "dense/matrices.hpp"

namespace talweg::detail {

/// The most matrices in one batch. GPU libraries map a batch to a grid dimension, which is limited
/// to 65,535.
inline constexpr std::int64_t longest_batch = 32768;

/// Up to this side, one crew or one batched routine serves a matrix well. A larger matrix goes to
/// the library's routine for one, whatever the batch.
inline constexpr std::int64_t batched_side = 256;

/// A batch is split so that a GPU's library asks for no more workspace than this, unless one matrix
/// needs more.
inline constexpr std::int64_t library_workspace = std::int64_t{1} << 28;

class Worker;

/// How many bits of a float's significand a product uses: 24, 11 or 8. The sums stay in float.
enum class ProductPrecision { full, tf32, bf16 };

/// The interface to a dense linear algebra library. Each routine acts on every matrix of a batch,
/// and no matrix may be empty. Where β is 0, the old C is not read. A factorisation that fails
/// leaves a NaN in the place that its comment names.
template <class T>
class Routines {
 public:
  using M = Matrices<T>;

  virtual ~Routines() = default;

  /// C ← α·A·B + β·C.
  virtual void product(Worker& worker, M c, M a, M b, T alpha, T beta) = 0;

  /// y ← x·A + β·y, for one row x. A BLAS would otherwise copy A for that.
  virtual void row_product(Worker& worker, M y, M x, M a, T beta) {
    product(worker, y, x, a, 1, beta);
  }

  /// C ← α·A·B + β·C on tensor cores, for floats. Returns false, and does nothing, if the library
  /// does not have this precision.
  virtual bool reduced_product(Worker&, M /*c*/, M /*a*/, M /*b*/, T /*alpha*/, T /*beta*/,
                               ProductPrecision) {
    return false;
  }

  /// C ← α·A·Aᵀ + β·C, on and below the diagonal. The entries above it are left unspecified.
  virtual void gram(Worker& worker, M c, M a, T alpha, T beta) = 0;

  /// Replaces a finite symmetric matrix by its eigenvectors, as rows. `values` receives the
  /// eigenvalues in ascending order, and the first is NaN on failure. `a` and `values` must come
  /// from Worker::take.
  virtual void eigen(Worker& worker, M a, M values) = 0;

  /// Replaces a square matrix A by the Q of A = L·Q, up to the signs of Q's rows. The rows are
  /// orthonormal whatever the rank of A.
  virtual void orthonormalize(Worker& worker, M a) = 0;

  /// For one matrix with no more rows than columns: replaces its lower triangle by the L of A =
  /// L·Q, up to the signs of L's columns. The other entries are left unspecified. It may use
  /// Worker::spare.
  virtual void triangularize(Worker& worker, M a) = 0;

  /// Replaces the lower triangle by the L of A = L·Lᵀ, and leaves the other unspecified. The last
  /// element is NaN on failure.
  virtual void cholesky(Worker& worker, M a) = 0;

  /// Replaces the L that `cholesky` left by the lower triangle of A⁻¹.
  virtual void invert_cholesky(Worker& worker, M l) = 0;

  /// b ← (L·Lᵀ)⁻¹·b, for the L that `cholesky` left and one row b. Returns false, and does
  /// nothing, if the library has no routine for that.
  virtual bool substitute(M /*l*/, M /*b*/) { return false; }

  /// The most scratch bytes that a routine takes from its worker, for `count` matrices of up to
  /// `side` rows and columns.
  virtual std::int64_t workspace(std::int64_t count, std::int64_t side) = 0;
};

/// Routines that are written in Kokkos alone, and need no other library.
template <class T>
std::unique_ptr<Routines<T>> portable_routines();

/// BLAS and LAPACK, on host memory.
template <class T>
std::unique_ptr<Routines<T>> lapack_routines();

/// cuBLAS and cuSOLVER, rocBLAS and rocSOLVER, or oneMKL, on the executor's stream or queue.
template <class T>
std::unique_ptr<Routines<T>> gpu_routines(const Executor& executor);

}  // namespace talweg::detail
