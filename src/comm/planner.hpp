#pragma once

#include <cstdint>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// A job that consists of units of equal cost. A unit cannot be split between ranks. For example,
/// the units are the elements of an array, or the only unit is one block.
struct Work {
  std::int64_t units;
  double unit_cost;
};

/// How the units of one Work are assigned to ranks.
struct Allotment {
  std::int64_t each = 0;   ///< the number of units that every rank takes
  std::vector<int> extra;  ///< the ranks that take one more unit, such as a single unit's owner

  /// The range of units that each rank takes. The ranges are consecutive, in rank order.
  Offsets offsets(int ranks) const;
};

/// Divides each Work evenly among the ranks, and gives the remaining units to the ranks with the
/// lowest cost so far, most expensive units first. Ranks that started with equal costs then differ
/// by at most the cost of one unit. The plan depends only on the arguments. `earlier` is the cost
/// that each rank already has from other work.
std::vector<Allotment> balance_work(const std::vector<Work>& work, int ranks,
                                    const std::vector<double>& earlier = {});

/// Applies `balance_work` to indivisible jobs with the given costs, and returns each job's rank.
std::vector<int> owners_by_cost(const std::vector<double>& costs, int ranks,
                                const std::vector<double>& earlier = {});

}  // namespace talweg::detail
