#pragma once

#include <mpi.h>

#include <string>

#include "common/space.hpp"
#include "common/world.hpp"

namespace example {

/// This rank's vertical strip of a grid of nx × ny square cells. Kernels may copy it.
///
/// Arrays are indexed (i, j), with i along x. The strip's own cells have i from `halo` on, and the
/// ghosts of its neighbours lie to either side. Node (i, j) is the lower left corner of cell (i,
/// j).
struct Strip {
  using Index = std::int64_t;

  /// Throws unless every rank gets at least `halo` columns of cells.
  Strip(const World& world, Index cells_x, Index cells_y, Index halo_width);

  Index nx, ny, halo;
  Index first = 0, count = 0;  ///< this rank's columns of cells
  int left, right;             ///< the neighbouring ranks

  KOKKOS_FUNCTION Index x_of(Index i) const { return first + i - halo; }
  KOKKOS_FUNCTION bool has_cell(Index i, Index j) const {
    return x_of(i) >= 0 && x_of(i) < nx && j >= 0 && j < ny;
  }

  /// Zeros: one for each cell, or two for each node, at (i, 2j) and (i, 2j + 1).
  Matrix<double> cell_field(const std::string& label) const {
    return Matrix<double>(label, count + 2 * halo, ny);
  }
  Matrix<double> node_field(const std::string& label) const {
    return Matrix<double>(label, count + 2 * halo, 2 * (ny + 1));
  }

  /// What Talweg needs: a cell field without its ghosts, and where that lies.
  talweg::Tensor owned(const Matrix<double>& field) const {
    return Kokkos::subview(field, std::pair(halo, halo + count), Kokkos::ALL);
  }
  talweg::Box box() const { return {{nx, ny}, {first, 0}}; }

  /// Fills `depth` columns of ghosts on each side.
  void exchange(const Matrix<double>& field, Index depth) const;

  /// Runs `kernel(i, j)` on each of this rank's cells.
  template <class Kernel>
  void for_cells(const std::string& label, const Kernel& kernel) const {
    for_points(label, count, ny, kernel);
  }

  /// Runs `kernel(i, j)` on each of this rank's nodes. The last rank has those of the right edge.
  template <class Kernel>
  void for_nodes(const std::string& label, const Kernel& kernel) const {
    for_points(label, node_columns(), ny + 1, kernel);
  }

  /// The same two, but they add up what the kernel returns over the whole grid.
  template <class Kernel>
  double sum_cells(const std::string& label, const Kernel& kernel) const {
    return sum_points(label, count, ny, kernel);
  }
  template <class Kernel>
  double sum_nodes(const std::string& label, const Kernel& kernel) const {
    return sum_points(label, node_columns(), ny + 1, kernel);
  }

  Index node_columns() const { return first + count == nx ? count + 1 : count; }

  template <class Kernel>
  void for_points(const std::string& label, Index columns, Index rows, const Kernel& kernel) const {
    const Index offset = halo;
    Kokkos::parallel_for(
        label, Range(0, columns * rows),
        KOKKOS_LAMBDA(Index k) { kernel(offset + k / rows, k % rows); });
  }

  template <class Kernel>
  double sum_points(const std::string& label, Index columns, Index rows,
                    const Kernel& kernel) const {
    const Index offset = halo;
    double total = 0;
    Kokkos::parallel_reduce(
        label, Range(0, columns * rows),
        KOKKOS_LAMBDA(Index k, double& own) { own += kernel(offset + k / rows, k % rows); }, total);
    return World::sum(total);
  }
};

}  // namespace example
