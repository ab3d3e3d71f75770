#include "command/world.hpp"

#include <talweg/talweg.h>

#include <talweg/kokkos.hpp>

#include "core/back_ends.hpp"

namespace talweg::command {
namespace {

Execution start_host_threads() {
  if (talweg_initialize() != TALWEG_SUCCESS)
    throw Error(ErrorCode::unavailable, talweg_last_error());
  return HostSpace();
}

}  // namespace

World::World(const Communicator& ranks)
    : ranks_(ranks), comm_(make_comm(ranks)), executor_(start_host_threads()) {}

Tensor World::allocate(ScalarType type, const Shape& shape) const {
  Tensor array;
  collectively(*comm_, [&] { array = executor_.allocate("talweg::command", type, shape); });
  return array;
}

}  // namespace talweg::command
