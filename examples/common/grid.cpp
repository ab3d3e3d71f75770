#include "common/grid.hpp"

#include <algorithm>
#include <stdexcept>

#include "common/world.hpp"

namespace example {

Grid::Grid(MPI_Comm ranks, std::int64_t n) {
  int size = 0;
  MPI_Comm_size(ranks, &size);
  int parts[2] = {};
  MPI_Dims_create(size, 2, parts);
  if (n < parts[0])
    throw std::invalid_argument("--n must be at least " + std::to_string(parts[0]) +
                                " on these ranks");
  const int periodic[2] = {};
  MPI_Cart_create(ranks, 2, parts, periodic, 0, &comm_);
  int rank = 0;
  int place[2] = {};
  MPI_Comm_rank(comm_, &rank);
  MPI_Cart_coords(comm_, rank, 2, place);
  for (int axis = 0; axis < 2; ++axis)
    MPI_Cart_shift(comm_, axis, 1, &neighbours_[2 * axis], &neighbours_[2 * axis + 1]);
  const World::Share down = World{place[0], parts[0]}.share(n);
  const World::Share across = World{place[1], parts[1]}.share(n);
  block_ = {n, down.first, across.first, down.count, across.count};
  const std::int64_t longest = std::max(down.count, across.count);
  edges_ = Matrix<double>("edges", 4, longest);
  sent_ = decltype(sent_)("sent", 4, longest);
  received_ = decltype(received_)("received", 4, longest);
}

Grid::~Grid() { MPI_Comm_free(&comm_); }

talweg::Tensor Grid::owned(const Field& field) const {
  using Interval = std::pair<std::int64_t, std::int64_t>;
  return Kokkos::subview(field, Interval(1, block_.rows + 1), Interval(1, block_.columns + 1));
}

void Grid::exchange(const Field& field) const {
  const Matrix<double> edges = edges_;
  const std::int64_t rows = block_.rows;
  const std::int64_t columns = block_.columns;
  const Range along(0, std::max(rows, columns));
  Kokkos::parallel_for(
      "pack_halo", along, KOKKOS_LAMBDA(std::int64_t k) {
        for (int end = 0; end < 2; ++end) {
          if (k < columns) edges(end, k) = field(end == 0 ? 1 : rows, k + 1);
          if (k < rows) edges(2 + end, k) = field(k + 1, end == 0 ? 1 : columns);
        }
      });
  Kokkos::deep_copy(sent_, edges);
  for (int side = 0; side < 4; ++side) {
    const int opposite = side ^ 1;
    const auto count = static_cast<int>(side < 2 ? columns : rows);
    MPI_Sendrecv(&sent_(side, 0), count, MPI_DOUBLE, neighbours_[side], side,
                 &received_(opposite, 0), count, MPI_DOUBLE, neighbours_[opposite], side, comm_,
                 MPI_STATUS_IGNORE);
  }
  Kokkos::deep_copy(edges, received_);
  Kokkos::parallel_for(
      "unpack_halo", along, KOKKOS_LAMBDA(std::int64_t k) {
        for (int end = 0; end < 2; ++end) {
          if (k < columns) field(end * (rows + 1), k + 1) = edges(end, k);
          if (k < rows) field(k + 1, end * (columns + 1)) = edges(2 + end, k);
        }
      });
}

}  // namespace example
