#include "optimizer/state.hpp"

#include <map>

#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

/// Elements, rounded up so that the next array starts where a vector load likes to.
std::int64_t padded_size(const Entry& entry) {
  const std::int64_t per_vector = 32 / size_of(entry.values.type);
  return divide_up(entry.values.size(), per_vector) * per_vector;
}

/// One plane for each state array, holding that array of every parameter in turn. A sweep then
/// reads each plane as one stream.
void allocate_together(const Executor& executor, const Variant& variant, ScalarType type,
                       const std::vector<Entry*>& entries) {
  std::int64_t pitch = 0;
  for (const Entry* entry : entries) pitch += padded_size(*entry);
  // Streams that lie whole pages apart compete for cache sets, which costs Adam a third of its
  // speed.
  constexpr std::int64_t page = 4096;
  constexpr std::int64_t stagger = 21 * 64;
  const std::int64_t bytes = pitch * size_of(type);
  if (bytes >= 256 * page) pitch = (divide_up(bytes, page) * page + stagger) / size_of(type);
  const std::int64_t planes = length(variant.state_names);
  const Buffer arena = executor.allocate("talweg::state", planes * pitch * size_of(type));
  // Plane by plane, so that each page is first touched by the thread that will update it.
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    clear(executor, advance(arena.get(), type, plane * pitch), pitch * size_of(type));
  }
  std::int64_t offset = 0;
  for (Entry* entry : entries) {
    const Tensor& values = entry->values;
    entry->state = {&variant, Buffer(arena, advance(arena.get(), type, arena ? offset : 0)), pitch,
                    dense_strides(values.shape, axis_order(values))};
    offset += padded_size(*entry);
  }
}

}  // namespace

void allocate_state(const Executor& executor, const std::vector<Entry*>& entries) {
  std::map<std::pair<const Variant*, ScalarType>, std::vector<Entry*>> groups;
  for (Entry* entry : entries) {
    const Variant* variant = entry->recipe().variant;
    if (entry->state.variant != variant) groups[{variant, entry->values.type}].push_back(entry);
  }
  for (const auto& [key, group] : groups)
    allocate_together(executor, *key.first, key.second, group);
}

std::vector<Tensor> state_arrays(const Entry& entry) {
  const Tensor& values = entry.values;
  std::vector<Tensor> arrays;
  for (std::int64_t k = 0; k < length(entry.state.variant->state_names); ++k) {
    void* data = advance(entry.state.first.get(), values.type, k * entry.state.pitch);
    arrays.push_back(dense_tensor(data, values.type, values.shape, values.memory));
    arrays.back().strides = entry.state.strides;
  }
  return arrays;
}

std::int64_t state_bytes(const Entry& entry) {
  if (entry.state.variant == nullptr) return 0;
  return length(entry.state.variant->state_names) * entry.values.size() *
         size_of(entry.values.type);
}

}  // namespace talweg::detail
