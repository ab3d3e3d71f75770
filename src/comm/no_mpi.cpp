#include "comm/comm.hpp"
#include "core/errors.hpp"

namespace talweg {

std::unique_ptr<detail::Comm> detail::make_comm(const Communicator&) { return make_single_comm(); }

std::vector<int> detail::ranks_within(const Communicator&, const Communicator&) { return {0}; }

Communicator Communicator::from_fortran(int) {
  detail::fail(ErrorCode::unavailable, "communicators need a build with TALWEG_ENABLE_MPI=ON");
}

}  // namespace talweg
