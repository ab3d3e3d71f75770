#include "comm/id_directory.hpp"

#include <numeric>

#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

using Ids = std::vector<std::int64_t>;

std::int64_t count_up_to(const Ids& ids, std::int64_t id) {
  return std::upper_bound(ids.begin(), ids.end(), id) - ids.begin();
}

/// Splits the range of id values into P intervals that hold equally many ids, by bisecting for all
/// the splitters at once. Returns the offsets of the intervals in this rank's `ids`. Sets `before`
/// to the number of ids, over all ranks, that lie below this rank's interval.
Offsets cut_evenly(const Comm& comm, const Ids& ids, std::int64_t total, std::int64_t& before) {
  const int cuts = comm.size();
  Ids low(cuts, comm.all_reduced(ids.empty() ? INT64_MAX : ids.front(), Reduce::min));
  Ids high(cuts, comm.all_reduced(ids.empty() ? INT64_MIN : ids.back(), Reduce::max));
  const auto middle = [&](int r) {
    return low[r] + static_cast<std::int64_t>((static_cast<std::uint64_t>(high[r]) - low[r]) / 2);
  };
  Ids population(cuts);
  for (bool done = false; !done;) {
    done = low == high;
    for (int r = 0; r < cuts; ++r) population[r] = count_up_to(ids, middle(r));
    comm.all_reduce(population, Reduce::sum);
    for (int r = 0; r < cuts; ++r) {
      if (population[r] >= total - total / cuts * (cuts - 1 - r)) {
        high[r] = middle(r);
      } else {
        low[r] = middle(r) + 1;
      }
    }
  }
  before = comm.rank() > 0 ? population[comm.rank() - 1] : 0;
  Offsets offsets{0};
  for (const std::int64_t last : high) offsets.push_back(count_up_to(ids, last));
  return offsets;
}

/// Given the send offsets of an all-to-all, returns its receive offsets.
Offsets incoming(const Comm& comm, const Offsets& sent) {
  Ids counts(sent.size());
  std::adjacent_difference(sent.begin(), sent.end(), counts.begin());
  Offsets received(sent.size());
  comm.transpose(counts.data() + 1, received.data() + 1);
  std::partial_sum(received.begin(), received.end(), received.begin());
  return received;
}

}  // namespace

std::int64_t locate_ids(const Topology& topology, const Ids& ids, Ids& positions,
                        const std::string& what) {
  const Comm& comm = topology.domain();
  const std::int64_t total = comm.all_reduced(length(ids), Reduce::sum);
  if (total == 0) return 0;
  std::int64_t before = 0;
  const Offsets sent = cut_evenly(comm, ids, total, before);
  const Offsets received = incoming(comm, sent);
  Ids range;
  Ids order;
  collectively(topology.all(), [&] {
    range.resize(received.back());
    order.resize(range.size());
    positions.resize(ids.size());
  });
  comm.all_to_all(ids.data(), sent, range.data(), received, ScalarType::int64);

  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return range[a] < range[b]; });
  const Ids names = comm.all_gathered({topology.all().rank()});
  const auto twice = std::adjacent_find(order.begin(), order.end(),
                                        [&](auto a, auto b) { return range[a] == range[b]; });
  std::optional<Error> error;
  if (twice != order.end()) {
    const auto sender = [&](std::int64_t at) { return names[count_up_to(received, at) - 1]; };
    error = make_error(ErrorCode::invalid_argument, what, " has the id ", range[*twice],
                       " on both rank ", sender(twice[0]), " and rank ", sender(twice[1]),
                       "; pass only the rows that each owns");
  }
  throw_on_all_ranks(topology.all(), error, false);

  for (std::int64_t k = 0; k < length(order); ++k) range[order[k]] = before + k;
  comm.all_to_all(range.data(), received, positions.data(), sent, ScalarType::int64);
  return total;
}

}  // namespace talweg::detail
