#include "kernels/sweep.hpp"

#include <algorithm>

namespace talweg::detail {
namespace {

/// Merges neighbouring axes that every operand can step through with a single stride. Returns a row
/// for each remaining axis, innermost first: the extent, and then each operand's stride.
std::vector<std::vector<std::int64_t>> merge_axes(const std::vector<Tensor>& operands) {
  const Tensor& leader = operands.front();
  const Shape order = axis_order(leader);
  std::vector<std::vector<std::int64_t>> axes;
  for (int place = leader.rank() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    if (leader.shape[axis] == 1) continue;
    std::vector<std::int64_t> row{leader.shape[axis]};
    for (const Tensor& operand : operands) row.push_back(operand.strides[axis]);
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axes.back().front();
    };
    if (!axes.empty() &&
        std::equal(row.begin() + 1, row.end(), axes.back().begin() + 1, continues)) {
      axes.back().front() *= row.front();
    } else {
      axes.push_back(std::move(row));
    }
  }
  return axes;
}

}  // namespace

void Sweep::Builder::add(std::int64_t owner, const std::vector<Tensor>& operands) {
  if (operands.front().size() == 0) return;
  const auto axes = merge_axes(operands);
  const auto unit = [](std::int64_t step) { return step == 1; };
  const bool dense =
      axes.empty() || (axes.size() == 1 && std::all_of(axes[0].begin() + 1, axes[0].end(), unit));
  segments_.push_back({size_, static_cast<std::int32_t>(owner),
                       dense ? -1 : static_cast<std::int32_t>(geometries_.size())});
  size_ += operands.front().size();
  for (const Tensor& operand : operands) operands_.push_back(operand.data);
  if (dense) return;
  geometries_.push_back(length(axes));
  for (const auto& row : axes) geometries_.insert(geometries_.end(), row.begin(), row.end());
}

Sweep::Sweep(const Executor& executor, Builder builder) {
  const std::int64_t count = length(builder.segments_);
  builder.segments_.push_back({builder.size_, 0, -1});
  segments_ = {executor, "talweg::sweep::segments", std::move(builder.segments_)};
  operands_ = {executor, "talweg::sweep::operands", std::move(builder.operands_)};
  geometries_ = {executor, "talweg::sweep::geometries", std::move(builder.geometries_)};
  view_ = {builder.size_, count, segments_.input(), operands_.input(), geometries_.input()};
}

Sweep Sweep::single(const Executor& executor, const std::vector<Tensor>& operands) {
  Builder builder;
  builder.add(0, operands);
  return {executor, std::move(builder)};
}

}  // namespace talweg::detail
