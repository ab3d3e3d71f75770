#include "comm/letters.hpp"

#include "comm/agreement.hpp"

namespace talweg::detail {

Letters deliver(const Comm& comm, Letters outgoing) {
  Letters incoming;
  if (auto own = outgoing.extract(comm.rank())) incoming.insert(std::move(own));
  std::vector<std::int64_t> sent(comm.size());
  std::vector<std::int64_t> expected(comm.size());
  for (const auto& [rank, words] : outgoing) sent[rank] = length(words);
  comm.transpose(sent.data(), expected.data());
  collectively(comm, [&] {
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (expected[rank] > 0) incoming[rank].resize(expected[rank]);
    }
  });
  constexpr std::int64_t word = sizeof(std::int64_t);
  for (auto& [rank, words] : incoming)
    comm.pass(words.data(), expected[rank] * word, rank, comm.rank(), false);
  for (auto& [rank, words] : outgoing)
    comm.pass(words.data(), sent[rank] * word, comm.rank(), rank, false);
  comm.finish_sums(true);
  return incoming;
}

}  // namespace talweg::detail
