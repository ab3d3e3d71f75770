#include "command/world.hpp"

#include <talweg/talweg.h>

#include <talweg/kokkos.hpp>

#include "core/back_ends.hpp"

namespace talweg::command {
namespace {

// Kokkos cannot start the host's threads without its device, which a login node lacks.
Execution start_host_threads() {
  if (has_device()) return calling_thread();
  if (talweg_initialize() != TALWEG_SUCCESS)
    throw Error(ErrorCode::unavailable, talweg_last_error());
  return HostSpace();
}

}  // namespace

World::World(const Communicator& ranks)
    : ranks_(ranks), comm_(make_comm(ranks)), executor_(start_host_threads()) {}

void share(const Comm& comm, std::vector<std::string>& texts) {
  std::string all;
  for (const std::string& text : texts) all += text + '\0';
  comm.broadcast(all, 0);
  texts.clear();
  for (std::size_t at = 0; at < all.size(); at += texts.back().size() + 1)
    texts.emplace_back(all.c_str() + at);
}

Tensor World::allocate(ScalarType type, const Shape& shape) const {
  Tensor array;
  collectively(*comm_, [&] { array = executor_.allocate("talweg::command", type, shape); });
  return array;
}

}  // namespace talweg::command
