#include <cstring>

#include "comm/comm.hpp"

namespace talweg::detail {
namespace {

void move_bytes(const void* from, void* to, std::int64_t bytes) {
  if (from != to && bytes > 0) std::memcpy(to, from, static_cast<std::size_t>(bytes));
}

class SingleComm final : public Comm {
 public:
  void vote(Ballot&) const override {}

  void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                  Reduce) const override {
    move_bytes(from, to, count * size_of(type));
  }

  void broadcast(void*, std::int64_t, int) const override {}
};

}  // namespace

std::unique_ptr<Comm> make_single_comm() { return std::make_unique<SingleComm>(); }

}  // namespace talweg::detail
