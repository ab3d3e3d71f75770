#pragma once

// Whatever has the size of the Jacobian or of a square matrix stays on the execution space, and is
// of doubles. Vectors with one entry for each unknown come to the host, where decisions are taken.

#include "comm/comm.hpp"
#include "dense/worker.hpp"

namespace talweg::detail {

using HostVector = std::vector<double>;

/// A batch of one matrix.
using Matrix = Matrices<double>;

/// Owns a matrix on the execution space, and allocates only when that has to grow.
class MatrixBuffer {
 public:
  /// The entries are then unspecified.
  Matrix resize(const Executor& executor, std::int64_t rows, std::int64_t columns);

  Matrix get() const { return {extent_, static_cast<double*>(memory_.data), extent_.size()}; }

  /// The entries as one vector, for a checkpoint to save.
  Tensor as_vector() const;

  /// Takes over a vector that a checkpoint has loaded.
  void adopt(const Tensor& vector, std::int64_t columns);

 private:
  Tensor memory_;
  Extent extent_{1, 0, 0};
};

/// The worker and the scratch memory for algebra on rows.
class RowWorkspace {
 public:
  RowWorkspace(const Executor& own_executor, const Comm& own_comm, bool is_portable,
               std::string_view method_name);

  /// Queues a copy of `count` numbers into the buffer, as one row. They must stay unchanged until
  /// the next wait.
  Matrix upload(MatrixBuffer& buffer, const double* values, std::int64_t count);

  /// Waits, and copies the matrix into the first entries of `values`, which grows if it has to.
  void download(HostVector& values, Matrix matrix);

  /// y ← x·A + β·y.
  void multiply_row(Matrix y, Matrix x, Matrix a, double beta = 0) {
    worker.routines<double>().row_product(worker, y, x, a, beta);
  }

  /// Both are collective. They pass the matrix through the host.
  void sum_over_ranks(Matrix matrix);
  void broadcast(Matrix matrix);

  const Executor& executor;
  const Comm& comm;
  const bool portable;
  Worker worker;

  // Any function may overwrite these.
  MatrixBuffer panel, stack, factors, vector, image;
  HostVector staging, padded;
};

/// How many rows of this width to handle at a time. On the host they then stay in the cache. A QR
/// factorisation spends work on its triangle too, so it takes more.
std::int64_t panel_length(const Executor& executor, std::int64_t width, bool by_qr);

void set_to_zero(Worker& worker, Matrix matrix);

}  // namespace talweg::detail
