#include "common/strip.hpp"

#include <stdexcept>

namespace example {

Strip::Strip(const World& world, Index cells_x, Index cells_y, Index halo_width)
    : nx(cells_x),
      ny(cells_y),
      halo(halo_width),
      left(world.rank > 0 ? world.rank - 1 : MPI_PROC_NULL),
      right(world.rank + 1 < world.size ? world.rank + 1 : MPI_PROC_NULL) {
  if (nx / world.size < halo)
    throw std::invalid_argument("this grid and filter take at most " + std::to_string(nx / halo) +
                                " ranks");
  const World::Share share = world.share(nx);
  first = share.first;
  count = share.count;
}

void Strip::exchange(const Matrix<double>& field, Index depth) const {
  const auto columns = [&](Index from) {
    return Kokkos::subview(field, std::pair(from, from + depth), Kokkos::ALL);
  };
  const auto shift = [&](Index from, int to_rank, Index into, int from_rank) {
    const auto sent = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), columns(from));
    const auto received = Kokkos::create_mirror_view(columns(into));
    const auto size = static_cast<int>(sent.size());
    MPI_Sendrecv(sent.data(), size, MPI_DOUBLE, to_rank, 0, received.data(), size, MPI_DOUBLE,
                 from_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (from_rank != MPI_PROC_NULL) Kokkos::deep_copy(columns(into), received);
  };
  shift(halo, left, halo + count, right);
  shift(halo + count - depth, right, halo - depth, left);
}

}  // namespace example
