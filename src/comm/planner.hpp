#pragma once

#include <cstdint>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// A job that consists of units of equal cost, such as blocks. A unit cannot be split.
struct Work {
  std::int64_t units;
  double unit_cost;
};

/// The consecutive units of a Work that one rank takes.
struct Portion {
  int rank;
  Interval units;
};

/// The portions of one Work, in the order of their ranks and of their units. None is empty.
using Allotment = std::vector<Portion>;

/// Gives the units to the ranks with the lowest cost so far, most expensive units first. Ranks that
/// started with equal costs then differ by at most the cost of one unit. The plan depends only on
/// the arguments. `earlier` is the cost that each rank already has from other work.
std::vector<Allotment> balance_work(const std::vector<Work>& work, int ranks,
                                    const std::vector<double>& earlier = {});

/// Applies `balance_work` to indivisible jobs with the given costs, and returns each job's rank.
std::vector<int> owners_by_cost(const std::vector<double>& costs, int ranks);

}  // namespace talweg::detail
