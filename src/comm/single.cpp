#include <cstring>

#include "comm/comm.hpp"

namespace talweg::detail {
namespace {

void move_bytes(const void* from, void* to, std::int64_t bytes) {
  if (from != to && bytes > 0) std::memcpy(to, from, static_cast<std::size_t>(bytes));
}

class SingleComm final : public Comm {
 public:
  void exchange(Handshake&) const override {}

  void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                  Reduce) const override {
    move_bytes(from, to, count * size_of(type));
  }

  void reduce(const void* from, void* to, std::int64_t count, ScalarType type, int) const override {
    move_bytes(from, to, count * size_of(type));
  }

  void broadcast(void*, std::int64_t, int) const override {}
  void pass(void*, std::int64_t, int, int, bool) const override {}
  void transpose(const std::int64_t* words, std::int64_t* to) const override { *to = *words; }
  void all_gather(void*, const Offsets&, ScalarType) const override {}

  void all_to_all(const void* from, const Offsets& sent, void* to, const Offsets&,
                  ScalarType type) const override {
    move_bytes(from, to, sent.back() * size_of(type));
  }

  void sum(const SumOverRanks& job) const override {
    move_bytes(job.from, job.to, job.count * size_of(job.type));
  }

  void start_sum(const SumOverRanks& job) const override { sum(job); }
  void finish_sums(bool) const override {}
  std::unique_ptr<Comm> split(int) const override { return make_single_comm(); }
};

}  // namespace

std::unique_ptr<Comm> make_single_comm() { return std::make_unique<SingleComm>(); }

}  // namespace talweg::detail
