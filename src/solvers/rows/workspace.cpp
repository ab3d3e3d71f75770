#include "solvers/rows/workspace.hpp"

#include "core/text.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {

Matrix MatrixBuffer::resize(const Executor& executor, std::int64_t rows, std::int64_t columns) {
  if (!memory_ || rows * columns > memory_.size()) {
    *this = {};
    memory_ = executor.allocate("talweg::rows", ScalarType::float64, {rows * columns});
  }
  extent_ = {1, rows, columns};
  return get();
}

Tensor MatrixBuffer::as_vector() const {
  return dense_tensor(memory_.data, ScalarType::float64, {extent_.size()}, memory_.memory);
}

void MatrixBuffer::adopt(const Tensor& vector, std::int64_t columns) {
  memory_ = vector;
  extent_ = {1, vector && columns > 0 ? vector.size() / columns : 0, columns};
}

RowWorkspace::RowWorkspace(const Executor& own_executor, const Comm& own_comm, bool is_portable,
                           std::string_view method_name)
    : executor(own_executor),
      comm(own_comm),
      portable(is_portable),
      worker(executor, Worker::Mode::launching, portable, concat("talweg::", method_name, "::rows"),
             {{1 << 14, 0, 4}}) {}

Matrix RowWorkspace::upload(MatrixBuffer& buffer, const double* values, std::int64_t count) {
  const Matrix row = buffer.resize(executor, 1, count);
  executor.upload(row.data, values, 8 * count);
  return row;
}

void RowWorkspace::download(HostVector& values, Matrix matrix) {
  if (length(values) < matrix.size()) values.resize(matrix.size());
  executor.download(values.data(), matrix.data, 8 * matrix.size());
}

void RowWorkspace::sum_over_ranks(Matrix matrix) {
  if (comm.size() == 1) return;
  download(staging, matrix);
  comm.all_reduce(staging.data(), staging.data(), matrix.size(), ScalarType::float64, Reduce::sum);
  executor.upload(matrix.data, staging.data(), 8 * matrix.size());
  executor.fence();
}

void RowWorkspace::broadcast(Matrix matrix) {
  if (comm.size() == 1) return;
  download(staging, matrix);
  comm.broadcast(staging.data(), 8 * matrix.size(), 0);
  executor.upload(matrix.data, staging.data(), 8 * matrix.size());
  executor.fence();
}

std::int64_t panel_length(const Executor& executor, std::int64_t width, bool by_qr) {
  const Index entries = executor.is_device() ? 1 << 22 : 1 << 17;
  return std::max<Index>({entries / (width + 8), 256, by_qr ? 2 * width : 0});
}

void set_to_zero(Worker& worker, Matrix matrix) {
  each(
      worker, flat(matrix), KOKKOS_LAMBDA(Index, Index, Index i) { matrix(0, i) = 0; });
}

}  // namespace talweg::detail
