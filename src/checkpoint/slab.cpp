#include "checkpoint/slab.hpp"

#include "core/hash.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

Slab::Slab(const Executor& executor, const Contents& contents, std::int64_t limit)
    : executor_(executor) {
  std::int64_t longest = 8;
  for_arrays(contents, [&](const auto&, const auto&, const StoredArray& array) {
    longest = std::max(longest, std::min(limit, bytes(array, whole(array.shape))));
  });
  host_.resize(longest);
  if (executor.is_device()) staging_ = executor.allocate("talweg::checkpoint::staging", longest);
}

Tensor Slab::reachable(const StoredArray& array, const Region& region) {
  return dense_tensor(staging_ ? staging_.get() : data(), array.type, region.extents,
                      executor_.memory());
}

void Slab::take(const StoredArray& array, const Region& region) {
  if (!array.holdings->whole_on_root) fill(executor_, reachable(array, region), 0);
  if (array.holdings->saves) exchange(array, region, true);
  if (staging_) executor_.download(data(), staging_.get(), bytes(array, region));
}

void Slab::give(const StoredArray& array, const Region& region) {
  if (staging_) executor_.upload(staging_.get(), data(), bytes(array, region));
  exchange(array, region, false);
  executor_.fence();
}

void Slab::exchange(const StoredArray& array, const Region& region, bool taking) {
  const Tensor slab = reachable(array, region);
  const RowIndex* index = array.holdings->index.get();
  for (const Patch& patch : array.holdings->patches) {
    if (patch.data.size() == 0) continue;
    if (index == nullptr) {
      const Region both = intersect(region, patch.region);
      if (both.extents.count() == 0) continue;
      const Tensor in_slab = slice(slab, relative_to(both, region.offset));
      const Tensor own = slice(patch.data, relative_to(both, patch.region.offset));
      copy(executor_, taking ? in_slab : own, taking ? own : in_slab);
      continue;
    }
    const auto& positions = index->positions;
    std::vector<std::int64_t> slab_rows;
    std::vector<std::int64_t> own_rows;
    for (auto at = std::lower_bound(positions.begin(), positions.end(), region.offset[0]);
         at != positions.end() && *at < region.offset[0] + region.extents[0]; ++at) {
      slab_rows.push_back(*at - region.offset[0]);
      own_rows.push_back(index->rows[at - positions.begin()]);
    }
    Region every_row = region;
    every_row.offset[0] = 0;
    every_row.extents[0] = patch.data.shape[0];
    const Tensor own = slice(patch.data, every_row);
    taking ? copy_rows(executor_, slab, std::move(slab_rows), own, std::move(own_rows))
           : copy_rows(executor_, own, std::move(own_rows), slab, std::move(slab_rows));
  }
}

std::uint64_t Slab::checksum(const StoredArray& array, const Region& region) const {
  const std::int64_t first = offset_of(region.offset, row_major_strides(array.shape));
  const std::int64_t count = region.extents.count();
  return with_word_type(array.type, [&](auto word) {
    std::uint64_t sum = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(&word, &host_[i * sizeof word], sizeof word);
      sum += checksum_term(word, first + i);
    }
    return sum;
  });
}

}  // namespace talweg::detail
