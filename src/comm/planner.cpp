#include "comm/planner.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>

namespace talweg::detail {

std::vector<Allotment> balance_work(const std::vector<Work>& work, int ranks,
                                    const std::vector<double>& earlier) {
  std::vector<std::size_t> order(work.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return work[a].unit_cost > work[b].unit_cost;
  });
  using Load = std::pair<double, int>;  // a cost, and the rank that has it
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int rank = 0; rank < ranks && !work.empty(); ++rank)
    loads.emplace(earlier.empty() ? 0 : earlier[rank], rank);

  std::vector<Allotment> plan(work.size());
  for (const std::size_t i : order) {
    std::map<int, std::int64_t> taken;
    for (std::int64_t left = work[i].units; left > 0;) {
      // A rank takes several units at once while enough are left for the others to catch up.
      const std::int64_t units = std::max<std::int64_t>(left / 2 / ranks, 1);
      const auto [load, rank] = loads.top();
      loads.pop();
      loads.emplace(load + static_cast<double>(units) * work[i].unit_cost, rank);
      taken[rank] += units;
      left -= units;
    }
    std::int64_t next = 0;
    for (const auto& [rank, units] : taken) {
      plan[i].push_back({rank, {next, next + units}});
      next += units;
    }
  }
  return plan;
}

std::vector<int> owners_by_cost(const std::vector<double>& costs, int ranks) {
  std::vector<Work> work;
  work.reserve(costs.size());
  for (const double cost : costs) work.push_back({1, cost});
  std::vector<int> owners;
  for (const Allotment& one : balance_work(work, ranks)) owners.push_back(one.front().rank);
  return owners;
}

}  // namespace talweg::detail
