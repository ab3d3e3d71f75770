#include "comm/launch.hpp"
#include "comm/mpi_io.hpp"
#include "core/errors.hpp"

namespace talweg {

std::unique_ptr<detail::Comm> detail::make_comm(const Communicator&) { return make_single_comm(); }

std::vector<int> detail::ranks_within(const Communicator&, const Communicator&) { return {0}; }

detail::Hints detail::hints_of(int) {
  fail(ErrorCode::unavailable, "hints for MPI-IO need a build with TALWEG_ENABLE_MPI=ON");
}

std::unique_ptr<detail::MpiFile> detail::open_mpi_file(const std::string&, const Hints&) {
  fail(ErrorCode::unavailable, "MPI-IO needs a build with TALWEG_ENABLE_MPI=ON");
}

void detail::create_with_hints(const std::string&, const Hints&) {}

bool detail::has_peers() { return false; }

Communicator detail::join_launched_ranks() { return {}; }
void detail::leave_launched_ranks() {}
void detail::abort_launched_ranks(int) {}

Communicator Communicator::from_fortran(int) {
  detail::fail(ErrorCode::unavailable, "communicators need a build with TALWEG_ENABLE_MPI=ON");
}

}  // namespace talweg
