#include "problem/state.hpp"

#include <map>

#include "kernels/copy.hpp"
#include "problem/block_state.hpp"

namespace talweg::detail {
namespace {

using Shard = std::optional<std::vector<Interval>>;

std::int64_t kept_size(const Entry& entry, const Shard& shard) {
  if (!shard) return entry.values.size();
  std::int64_t size = 0;
  for (const Interval& interval : *shard) size += interval.size();
  return size;
}

/// A parameter that is about to get its state.
struct Member {
  Entry* entry;
  Shard shard;
  std::shared_ptr<BlockGrid> blocks;
};

/// Makes one allocation with a plane for each state array, such as `exp_avg`. A plane holds that
/// array for all members, end to end, so that a sweep reads it as one stream.
void allocate_together(const Executor& executor, const Variant& variant, ScalarType type,
                       const std::vector<Member>& members) {
  const std::int64_t per_vector = 32 / size_of(type);
  std::vector<std::int64_t> offsets{0};
  for (const auto& [entry, shard, blocks] : members) {
    offsets.push_back(offsets.back() +
                      divide_up(kept_size(*entry, shard), per_vector) * per_vector);
  }
  // Planes that lie a whole number of pages apart compete for cache sets, which costs Adam a third
  // of its speed. So large planes are staggered.
  constexpr std::int64_t page = 4096;
  constexpr std::int64_t line = 64;
  constexpr std::int64_t stagger = 21 * line;
  std::int64_t bytes = divide_up(offsets.back() * size_of(type), line) * line;
  if (bytes >= 256 * page) bytes = divide_up(bytes, page) * page + stagger;
  const std::int64_t pitch = bytes / size_of(type);
  const std::int64_t planes = length(variant.state_names);
  const Buffer arena = executor.allocate("talweg::state", pitch * variant.element_bytes(type));
  const auto start_of = [&](std::int64_t plane) {
    return static_cast<std::byte*>(arena.get()) + pitch * variant.bytes_before(plane, type);
  };
  // Zero one plane at a time, so that each page is first touched by the thread that will update it.
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    const ScalarType own = variant.type_of(plane, type);
    fill(executor, dense_tensor(start_of(plane), own, {pitch}, executor.memory()), 0);
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    const auto& [entry, shard, blocks] = members[i];
    entry->state = {&variant,
                    Buffer(arena, advance(arena.get(), type, arena ? offsets[i] : 0)),
                    pitch,
                    dense_strides(entry->values.shape, axis_order(entry->values)),
                    shard,
                    blocks,
                    entry->step.recipe->layout_hash};
    if (variant.first_float < planes)
      entry->state.floats = advance(start_of(variant.first_float), ScalarType::float32, offsets[i]);
  }
}

void allocate_logarithms(const Executor& executor, Entry& entry) {
  Logarithms& own = entry.state.logarithms;
  if (!entry.has_logarithms()) own = {};
  if (!entry.has_logarithms() || own.unknowns) return;
  for (Tensor* array : {&own.reference, &own.unknowns, &own.accepted}) {
    *array = executor.allocate("talweg::state", entry.values.type, entry.values.shape);
    array->strides = entry.state.strides;
    fill(executor, *array, 0);
  }
}

std::int64_t bytes_of_logarithms(const Entry& entry) {
  return entry.has_logarithms() ? 3 * entry.values.size() * size_of(entry.values.type) : 0;
}

bool is_sharded(const OptimizerOptions& options, int ranks) {
  return ranks > 1 && options.shard_state;
}

}  // namespace

std::vector<Message> messages_for(const std::vector<Entry*>& entries, bool replicated,
                                  const OptimizerOptions& options, int ranks) {
  const bool sharded = replicated && is_sharded(options, ranks);
  std::vector<MessageItem> items;
  for (const Entry* entry : entries) {
    const Tensor& values = entry->values;
    const std::int64_t cost = entry->variant().element_bytes(values.type);
    items.push_back({values.type, entry->placement.replicated() == replicated ? values.size() : 0,
                     sharded ? cost : 0});
  }
  const MessageLimits limits{options.bucket_bytes};
  if (!sharded) return plan_messages(items, limits);
  const bool is_default = options.bucket_bytes == OptimizerOptions::default_bucket_bytes;
  return plan_shards(items, is_default ? limits.grown_for(ranks) : limits, ranks);
}

namespace {

std::vector<Shard> shards_of(const Comm& comm, const std::vector<Entry*>& entries,
                             const OptimizerOptions& options) {
  std::vector<Shard> shards(entries.size());
  if (!is_sharded(options, comm.size())) return shards;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i]->placement.replicated()) shards[i].emplace();
  }
  for (const Message& message : messages_for(entries, true, options, comm.size())) {
    for (const Part& part : message.parts_of(comm.rank()))
      shards[part.item]->push_back(part.interval());
  }
  return shards;
}

}  // namespace

void allocate_state(const Executor& executor, const Comm& comm, const std::vector<Entry*>& entries,
                    const OptimizerOptions& options) {
  std::vector<Shard> shards = shards_of(comm, entries, options);
  const BlockPlan plan = plan_blocks(entries, options, comm);
  allocate_blocks(executor, entries, plan);
  std::map<std::pair<const Variant*, ScalarType>, std::vector<Member>> groups;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry* entry = entries[i];
    if (entry->has_current_state() && entry->state.shard == shards[i]) continue;
    groups[{&entry->variant(), entry->values.type}].push_back(
        {entry, std::move(shards[i]), plan[i]});
  }
  for (const auto& [key, members] : groups)
    allocate_together(executor, *key.first, key.second, members);
  for (Entry* entry : entries) allocate_logarithms(executor, *entry);
}

MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm,
                               const std::vector<Entry*>& entries, const OptimizerOptions& options,
                               std::int64_t scratch_arrays) {
  const std::vector<Shard> shards = shards_of(comm, entries, options);
  const BlockPlan plan = plan_blocks(entries, options, comm);
  MemoryEstimate estimate;
  std::map<std::pair<const Variant*, ScalarType>, std::vector<const Block*>> own;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = *entries[i];
    const std::int64_t element = size_of(entry.values.type);
    const std::int64_t kept = kept_size(entry, shards[i]) * element;
    estimate.state_bytes +=
        entry.variant().element_bytes(entry.values.type) * kept_size(entry, shards[i]);
    estimate.state_bytes += bytes_of_logarithms(entry);
    // With logarithms, a solver gets copies of the bounds, the scales and the gradients.
    estimate.scratch_bytes +=
        (entry.has_logarithms() ? 4 + 2 * scratch_arrays : scratch_arrays) * kept;
    if (!plan[i]) continue;
    estimate.state_bytes += block_state_bytes(*plan[i]);
    // Scratch holds the direction of every element that this rank updates. An array that is spread
    // over ranks also needs buffers for the messages in both directions.
    const bool is_spread = comm.size() > 1 && (shards[i] || !entry.placement.replicated());
    estimate.scratch_bytes += is_spread ? 2 * kept : kept;
    for (const Block& block : plan[i]->own) {
      own[{&entry.variant(), entry.values.type}].push_back(&block);
      if (is_spread) estimate.scratch_bytes += 3 * block.region.extents.count() * element;
    }
  }
  for (const auto& [key, blocks] : own)
    estimate.scratch_bytes += block_scratch_bytes(executor, blocks);
  return estimate;
}

std::vector<Region> owned_regions(const Entry& entry) {
  if (!entry.state.shard) return {whole(entry.values.shape)};
  std::vector<Region> regions;
  for (const Interval& interval : *entry.state.shard) {
    for (const Region& region : split_range(entry.values.shape, interval.begin, interval.end))
      regions.push_back(region);
  }
  return regions;
}

std::vector<Tensor> state_arrays(const Entry& entry, const Region& region) {
  const Tensor& values = entry.values;
  const StateArrays& state = entry.state;
  Shape strides = state.strides;
  std::int64_t offset = offset_of(region.offset, strides);
  if (state.shard) {
    strides = row_major_strides(region.extents);
    const std::int64_t start = offset_of(region.offset, row_major_strides(values.shape));
    offset = 0;
    for (const Interval& interval : *state.shard) {
      offset += std::clamp<std::int64_t>(start - interval.begin, 0, interval.size());
    }
  }
  std::vector<Tensor> arrays;
  for (std::int64_t k = 0; k < length(state.variant->state_names); ++k) {
    const ScalarType type = state.variant->type_of(k, values.type);
    const std::int64_t among_floats = k - state.variant->first_float;
    void* data = among_floats < 0
                     ? advance(state.first.get(), type, k * state.pitch + offset)
                     : advance(state.floats, type, among_floats * state.pitch + offset);
    arrays.push_back(dense_tensor(data, type, region.extents, values.memory));
    arrays.back().strides = strides;
  }
  return arrays;
}

Span state_span(const Entry& entry) {
  const StateArrays& state = entry.state;
  return {state.first.get(), kept_size(entry, state.shard), state.pitch, true,
          state.floats,      state.variant->first_float};
}

std::int64_t state_bytes(const Entry& entry) {
  if (entry.state.variant == nullptr) return 0;
  return entry.state.variant->element_bytes(entry.values.type) *
             kept_size(entry, entry.state.shard) +
         bytes_of_logarithms(entry) +
         (entry.state.blocks ? block_state_bytes(*entry.state.blocks) : 0);
}

}  // namespace talweg::detail
