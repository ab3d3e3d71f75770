#include "checkpoint/packer.hpp"

#include <cstring>
#include <numeric>

#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

/// A rectangular part of a patch. For an indexed patch, it is the same rectangle within each of
/// several rows.
struct Part {
  Region region;  ///< in the array; if indexed, the first extent is the number of rows
  Tensor data;
  const RowIndex* index;
  std::int64_t first_row;  ///< the position in `index` of the part's first row
};

template <class Visit>
void for_parts(const Share& share, const Visit& visit) {
  const RowIndex* index = share.array.local_parts->index.get();
  for (const Region& region :
       split_range(share.array.shape, share.window.begin, share.window.end)) {
    for (const Patch* patch = share.begin; patch != share.end; ++patch) {
      if (patch->data.size() == 0) continue;
      if (index == nullptr) {
        const Region both = intersect(region, patch->region);
        if (both.extents.count() > 0)
          visit(
              Part{both, slice(patch->data, relative_to(both, patch->region.offset)), nullptr, 0});
        continue;
      }
      const auto& positions = index->positions;
      const auto first = std::lower_bound(positions.begin(), positions.end(), region.offset[0]);
      const auto last =
          std::lower_bound(first, positions.end(), region.offset[0] + region.extents[0]);
      Region rows = region;
      rows.offset[0] = 0;
      rows.extents[0] = patch->data.shape[0];
      const Tensor every_row = slice(patch->data, rows);
      rows.extents[0] = last - first;
      if (last > first) visit(Part{rows, every_row, index, first - positions.begin()});
    }
  }
}

}  // namespace

Interval span_of(const StoredArray& array, const Patch& patch) {
  if (patch.data.size() == 0) return {0, 0};
  const Shape strides = row_major_strides(array.shape);
  if (const RowIndex* index = array.local_parts->index.get())
    return {index->positions.front() * strides[0], (index->positions.back() + 1) * strides[0]};
  const std::int64_t first = offset_of(patch.region.offset, strides);
  std::int64_t span = 1;
  for (int axis = 0; axis < strides.rank(); ++axis)
    span += (patch.region.extents[axis] - 1) * strides[axis];
  return {first, first + span};
}

std::optional<Interval> run_of(const StoredArray& array, const Patch& patch) {
  if (patch.data.size() > 0 && array.local_parts->index) return std::nullopt;
  const Interval span = span_of(array, patch);
  return span.size() == patch.data.size() ? std::optional(span) : std::nullopt;
}

void Packer::for_runs(const Share& share, const std::function<void(Interval)>& visit) {
  const Shape strides = row_major_strides(share.array.shape);
  Interval open{0, 0};
  for_parts(share, [&](const Part& part) {
    const auto& [offset, extents] = part.region;
    const int rank = extents.rank();
    // The axes from `outer` to the last are contiguous in the array, and so form one run.
    int outer = rank;
    std::int64_t run = 1;
    while (outer > (part.index != nullptr ? 1 : 0) && run == strides[outer - 1])
      run *= extents[--outer];
    for (std::int64_t k = 0; k < extents.count() / run; ++k) {
      std::int64_t start = offset_of(offset, strides);
      for (std::int64_t rest = k, axis = outer - 1; axis >= 0; rest /= extents[axis--]) {
        const std::int64_t i = rest % extents[axis];
        start +=
            (axis == 0 && part.index != nullptr ? part.index->positions[part.first_row + i] : i) *
            strides[axis];
      }
      if (open.end != start && open.size() > 0) visit(open);
      open = {open.end == start ? open.begin : start, start + run};
    }
  });
  if (open.size() > 0) visit(open);
}

void* Packer::in_place(const Share& share) const {
  const Tensor& data = share.begin->data;
  const bool on_host = data.memory == Memory::host && !executor_.is_device();
  if (!on_host || !is_row_major(data)) return nullptr;
  return advance(data.data, data.type,
                 share.window.begin - run_of(share.array, *share.begin)->begin);
}

std::int64_t Packer::move(const Share& share, void* host, bool packing) {
  const ScalarType type = share.array.type;
  std::int64_t done = 0;
  for_parts(share, [&](const Part& part) {
    const Shape& extents = part.region.extents;
    const std::int64_t bytes = extents.count() * size_of(type);
    void* place = advance(host, type, std::exchange(done, done + extents.count()));
    if (share.array.local_parts->is_index) {
      std::memcpy(place, part.index->ids.data() + part.first_row, bytes);
      return;
    }
    const bool is_dense = part.index == nullptr && is_row_major(part.data);
    if (is_dense && part.data.memory == Memory::host && executor_.memory() != Memory::host) {
      std::memcpy(packing ? place : part.data.data, packing ? part.data.data : place,
                  bytes);  // an extra array in host memory
      return;
    }
    const bool is_staged = !is_dense && executor_.is_device();
    if (is_staged && bytes > staging_bytes_) {
      staging_ = executor_.allocate("talweg::checkpoint::staging", bytes);
      staging_bytes_ = bytes;
    }
    const Tensor dense = is_dense ? part.data
                                  : dense_tensor(is_staged ? staging_.get() : place, type, extents,
                                                 executor_.memory());
    if (!packing && dense.data != place) executor_.upload(dense.data, place, bytes);
    if (part.index != nullptr) {
      std::vector<std::int64_t> in_order(extents[0]);
      std::iota(in_order.begin(), in_order.end(), 0);
      const auto first = part.index->rows.begin() + part.first_row;
      std::vector<std::int64_t> own(first, first + extents[0]);
      packing ? copy_rows(executor_, dense, std::move(in_order), part.data, std::move(own))
              : copy_rows(executor_, part.data, std::move(own), dense, std::move(in_order));
    } else if (!is_dense) {
      copy(executor_, packing ? dense : part.data, packing ? part.data : dense);
    }
    if (packing && dense.data != place) executor_.download(place, dense.data, bytes);
  });
  executor_.fence();
  return done;
}

}  // namespace talweg::detail
