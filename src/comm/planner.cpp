#include "comm/planner.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace talweg::detail {

Offsets Allotment::offsets(int ranks) const {
  Offsets result(ranks + 1, each);
  result[0] = 0;
  for (const int rank : extra) ++result[rank + 1];
  std::partial_sum(result.begin(), result.end(), result.begin());
  return result;
}

std::vector<Allotment> balance_work(const std::vector<Work>& work, int ranks,
                                    const std::vector<double>& earlier) {
  std::vector<std::size_t> order(work.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return work[a].unit_cost > work[b].unit_cost;
  });
  // Each rank's cost beyond the even shares, paired with the rank.
  std::set<std::pair<double, int>> loads;
  for (int rank = 0; rank < ranks; ++rank) loads.emplace(earlier.empty() ? 0 : earlier[rank], rank);

  std::vector<Allotment> plan(work.size());
  for (const std::size_t i : order) {
    plan[i].each = work[i].units / ranks;
    const auto last = std::next(loads.begin(), work[i].units % ranks);
    const std::vector<std::pair<double, int>> lightest(loads.begin(), last);
    loads.erase(loads.begin(), last);
    for (const auto& [load, rank] : lightest) {
      plan[i].extra.push_back(rank);
      loads.emplace(load + work[i].unit_cost, rank);
    }
  }
  return plan;
}

std::vector<int> owners_by_cost(const std::vector<double>& costs, int ranks,
                                const std::vector<double>& earlier) {
  std::vector<Work> work;
  work.reserve(costs.size());
  for (const double cost : costs) work.push_back({1, cost});
  std::vector<int> owners;
  for (const Allotment& one : balance_work(work, ranks, earlier))
    owners.push_back(ranks == 1 ? 0 : one.extra.front());
  return owners;
}

}  // namespace talweg::detail
