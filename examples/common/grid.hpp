#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include "common/space.hpp"

namespace example {

/// A rank's nodes, from (1, 1) to (rows, columns), inside one layer of ghosts.
using Field = Matrix<double>;

/// This rank's block of the n×n nodes inside the unit square. Kernels may copy it.
struct Block {
  std::int64_t n, first_row, first_column, rows, columns;

  KOKKOS_FUNCTION double spacing() const { return 1 / static_cast<double>(n + 1); }
  KOKKOS_FUNCTION double y(std::int64_t i) const {
    return static_cast<double>(first_row + i) * spacing();
  }
  KOKKOS_FUNCTION double x(std::int64_t j) const {
    return static_cast<double>(first_column + j) * spacing();
  }

  /// Whether a node or a ghost lies on the square's boundary.
  KOKKOS_FUNCTION bool on_boundary(std::int64_t i, std::int64_t j) const {
    return (first_row + i) % (n + 1) == 0 || (first_column + j) % (n + 1) == 0;
  }
};

/// A square grid, decomposed in both directions.
class Grid {
 public:
  Grid(MPI_Comm ranks, std::int64_t n);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid();

  const Block& block() const { return block_; }
  MPI_Comm comm() const { return comm_; }

  /// Zeros. Ghosts on the square's boundary stay so.
  Field field(const std::string& label) const {
    return Field(label, block_.rows + 2, block_.columns + 2);
  }

  /// What Talweg needs: the field without its ghosts, and where that lies.
  talweg::Tensor owned(const Field& field) const;
  talweg::Box box() const {
    return {{block_.n, block_.n}, {block_.first_row, block_.first_column}};
  }

  /// Fills the ghosts from the neighbouring ranks.
  void exchange(const Field& field) const;

  /// Runs `kernel(i, j)` on each of this rank's nodes.
  template <class Kernel>
  void for_nodes(const std::string& label, const Kernel& kernel) const {
    const std::int64_t columns = block_.columns;
    Kokkos::parallel_for(
        label, Range(0, block_.rows * columns),
        KOKKOS_LAMBDA(std::int64_t k) { kernel(k / columns + 1, k % columns + 1); });
  }

  /// The same, and adds up what it returns over the whole grid.
  template <class Kernel>
  double sum(const std::string& label, const Kernel& kernel) const {
    const std::int64_t columns = block_.columns;
    double total = 0;
    Kokkos::parallel_reduce(
        label, Range(0, block_.rows * columns),
        KOKKOS_LAMBDA(std::int64_t k, double& own) {
          own += kernel(k / columns + 1, k % columns + 1);
        },
        total);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, comm_);
    return total;
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  Block block_{};
  std::array<int, 4> neighbours_{};  ///< before and after, along each axis
  Matrix<double> edges_;
  Kokkos::View<double**, Kokkos::LayoutRight, Kokkos::HostSpace> sent_, received_;
};

}  // namespace example
