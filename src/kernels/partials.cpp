#include "kernels/partials.hpp"

#include <algorithm>
#include <limits>

#include "core/launch.hpp"
#include "kernels/arithmetic.hpp"

namespace talweg::detail {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

/// In a maximum, which is of magnitudes, a NaN counts as infinite.
KOKKOS_FORCEINLINE_FUNCTION double combined(Partials::Kind kind, double so_far, double next) {
  if (kind == Partials::Kind::sum) return so_far + next;
  return next >= 0 ? at_least(next, so_far) : infinite;
}

/// Each team works out one number of one group.
struct CombineSlots {
  Partials::Kind kind;
  DevicePointer<const Partials::Group> groups;
  DevicePointer<double> slots, results;
  int width, count;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Partials::Group group = groups[team.league_rank() / count];
    const int k = team.league_rank() % count;
    double own = 0;
    for (std::int64_t i = group.first + team.team_rank(); i < group.end; i += team.team_size())
      own = combined(kind, own, slots[i * width + k]);
    const double all = kind == Partials::Kind::sum ? over_team<Kokkos::Sum<double>>(team, own)
                                                   : over_team<Kokkos::Max<double>>(team, own);
    if (team.team_rank() == 0) results[team.league_rank()] = all;
  }
};

}  // namespace

Partials::Partials(const Executor& executor, Kind kind, std::vector<Group> groups,
                   std::int64_t owners, int width)
    : executor_(&executor),
      kind_(kind),
      width_(width),
      groups_(executor, "talweg::partials::groups", std::move(groups)),
      results_(owners * width) {
  const std::string label = "talweg::partials";
  const std::int64_t slots = groups_.size() > 0 ? groups_[groups_.size() - 1].end : 0;
  found_ = {executor, label, (executor.is_device() ? groups_.size() : slots) * width};
  if (executor.is_device())
    device_slots_ = executor.allocate(label, bytes_of<double>(slots * width));
  slots_ = executor.is_device() ? static_cast<double*>(device_slots_.get()) : found_.output();
}

void Partials::request(int count) {
  static const std::string label = "talweg::partials::combine";
  count_ = count;
  if (executor_->is_device()) {
    launch_teams(*executor_, label, groups_.size() * count,
                 CombineSlots{kind_, groups_.input(), output(),
                              DevicePointer<double>(found_.output()), width_, count});
  }
  found_.request(groups_.size() * count);
}

void Partials::wait() {
  found_.wait();
  for (auto own = results_.begin(); own != results_.end(); own += width_)
    std::fill_n(own, count_, 0.0);
  for (std::int64_t g = 0; g < groups_.size(); ++g) {
    const auto [first, end, owner] = groups_[g];
    const auto take = [&, results = results_.data() + owner * width_](std::int64_t from) {
      for (int k = 0; k < count_; ++k) results[k] = combined(kind_, results[k], found_[from + k]);
    };
    if (executor_->is_device()) {
      take(g * count_);
    } else {
      for (std::int64_t slot = first; slot < end; ++slot) take(slot * width_);
    }
  }
}

}  // namespace talweg::detail
