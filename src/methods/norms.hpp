#pragma once

#include <cmath>
#include <vector>

#include "comm/totals.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// Computes `width` norms of each whole parameter in a Batch, across the ranks that hold its
/// pieces. Each entry is counted on exactly one rank.
class Norms {
 public:
  Norms() = default;

  Norms(const Executor& executor, const Sweep& sweep, const Batch& batch, int width)
      : width_(width),
        roles_(batch.roles),
        local_(executor, sweep, length(roles_), width, batch.summation),
        totals_(length(roles_) * width, batch.summation) {}

  /// Whether this rank should sum over its pieces of `owner`.
  bool counts(std::int64_t owner) const { return roles_[owner] != Role::repeated; }

  Sums& local() { return local_; }

  /// Waits for this rank's sums, and adds up those of all ranks. Collective.
  void combine(const Comm& comm) {
    local_.wait();
    totals_.clear();
    for (std::int64_t owner = 0; owner < length(roles_); ++owner) {
      for (int k = 0; k < width_ && roles_[owner] == Role::counted; ++k) {
        totals_.add(owner * width_ + k, local_, owner, k);
      }
    }
    totals_.combine(comm);
  }

  double of(std::int64_t owner, int k) const {
    return std::sqrt(roles_[owner] == Role::local ? local_.of(owner, k)
                                                  : totals_[owner * width_ + k]);
  }

 private:
  int width_ = 0;
  std::vector<Role> roles_;
  Sums local_;
  Totals totals_;
};

}  // namespace talweg::detail
