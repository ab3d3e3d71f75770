#include "problem/block_state.hpp"

#include <map>
#include <numeric>

#include "comm/planner.hpp"
#include "core/errors.hpp"
#include "kernels/copy.hpp"
#include "problem/state.hpp"

namespace talweg::detail {
namespace {

/// A block's mean cost per step, assuming a refresh in every tenth step. The actual frequency is
/// not used, because it may change during a run, and the blocks' owners must not.
double cost_of(const Block& block) {
  return 0.9 * block.form->job.light_cost + 0.1 * block.form->job.heavy_cost;
}

Blocks cut(const Entry& entry) {
  const Recipe& recipe = *entry.step.recipe;
  const auto work = [&] {
    if (entry.placement.index) {
      fail(ErrorCode::invalid_argument, recipe.method->name,
           " needs the rows of a tensor in order, and indexed rows have none; add it as a Box, or "
           "give it an element-wise method with .options(\"method=",
           methods().front().name, "\")");
    }
    return cut_into_blocks(*recipe.variant->blocking, recipe, entry.placement.global_shape,
                           entry.values.type);
  };
  return with_context(work, [&] { return concat("parameter ", quote(entry.name)); });
}

void allocate_together(const Executor& executor, const std::vector<Block*>& blocks) {
  const BlockForm& form = *blocks.front()->form;
  // The extra element gives an address even to blocks that have no state.
  const Tensor arena =
      executor.allocate("talweg::state", form.type, {length(blocks) * form.pitch + 1});
  fill(executor, arena, 0);
  for (const BlockArray& array : form.arrays) {
    if (array.kind != BlockArray::Kind::identity) continue;
    Tensor diagonals = dense_tensor(advance(arena.data, form.type, array.offset), form.type,
                                    {length(blocks), array.rows}, executor.memory());
    diagonals.strides = {form.pitch, array.rows + 1};
    fill(executor, diagonals, 1);
  }
  for (std::int64_t i = 0; i < length(blocks); ++i) {
    const Tensor slot = slice(arena, {{i * form.pitch}, {form.pitch}});
    Buffer& state = blocks[i]->state;
    if (state) copy(executor, slot, dense_tensor(state.get(), form.type, slot.shape, slot.memory));
    state = Buffer(arena.owner, slot.data);
  }
}

}  // namespace

BlockPlan plan_blocks(const std::vector<Entry*>& entries, const OptimizerOptions& options,
                      int ranks) {
  BlockPlan plan;
  std::vector<double> loads(ranks);
  std::vector<double> costs;
  std::vector<Block*> ownerless;
  for (const Entry* entry : entries) {
    const bool has_state = entry->has_current_state();
    const bool is_new = !has_state && entry->variant().blocking != nullptr;
    plan.push_back(is_new      ? std::make_shared<Blocks>(cut(*entry))
                   : has_state ? entry->state.blocks
                               : nullptr);
    // A rank that will take local steps on its own gradients needs the factors of every block, so
    // these blocks get no single owner.
    if (!plan.back() || (entry->placement.replicated() && options.period > 0)) continue;
    for (Block& block : *plan.back()) {
      if (is_new) {
        costs.push_back(cost_of(block));
        ownerless.push_back(&block);
      } else {
        loads[block.owner] += cost_of(block);
      }
    }
  }
  const std::vector<int> owners = owners_by_cost(costs, ranks, loads);
  for (std::size_t i = 0; i < owners.size(); ++i) ownerless[i]->owner = owners[i];
  return plan;
}

void allocate_blocks(const Executor& executor, int rank, const BlockPlan& plan) {
  std::map<std::string, std::vector<Block*>> by_form;
  for (const auto& blocks : plan) {
    if (!blocks) continue;
    for (Block& block : *blocks) {
      // On a GPU, rounding depends on how blocks are batched. So blocks that already have state
      // move into one allocation with the new blocks of their form.
      if (block.belongs_to(rank) && (!block.state || executor.is_device()))
        by_form[block.form->signature()].push_back(&block);
    }
  }
  for (const auto& [signature, blocks] : by_form) {
    if (!std::all_of(blocks.begin(), blocks.end(),
                     [](const Block* block) { return block->state != nullptr; }))
      allocate_together(executor, blocks);
  }
}

std::int64_t block_state_bytes(const Blocks& blocks, int rank) {
  std::int64_t bytes = 0;
  for (const Block& block : blocks) bytes += block.belongs_to(rank) ? block.form->state_bytes() : 0;
  return bytes;
}

std::vector<std::vector<Holder>> find_holders(const Topology& topology,
                                              const std::vector<Entry*>& entries) {
  const Comm& comm = topology.all();
  std::vector<std::vector<Holder>> holders(entries.size());
  // For each region: its entry's index, whether this rank sends it, its offset and its extents.
  std::vector<std::int64_t> own;
  bool any_spread = false;
  for (std::int64_t i = 0; i < length(entries) && comm.size() > 1; ++i) {
    const Entry& entry = *entries[i];
    if (!entry.state.blocks || (entry.placement.replicated() && !entry.state.shard)) continue;
    any_spread = true;
    for (const Region& region : owned_regions(entry)) {
      if (region.extents.count() == 0) continue;
      own.insert(own.end(), {i, entry.state.shard || topology.ensemble().rank() == 0 ? 1 : 0});
      for (const Shape& part : {entry.global_offset(region), region.extents})
        own.insert(own.end(), part.begin(), part.end());
    }
  }
  if (!any_spread) return holders;

  Offsets offsets = comm.all_gathered({length(own)});
  offsets.insert(offsets.begin(), 0);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<std::int64_t> all(offsets.back());
  std::copy(own.begin(), own.end(), all.begin() + offsets[comm.rank()]);
  comm.all_gather(all.data(), offsets, ScalarType::int64);
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (std::int64_t at = offsets[rank]; at < offsets[rank + 1];) {
      const std::int64_t* words = &all[at];
      const int axes = entries[words[0]]->placement.global_shape.rank();
      holders[words[0]].push_back(
          {rank,
           {Shape::from(words + 2, axes), Shape::from(words + 2 + axes, axes)},
           words[1] != 0});
      at += 2 + 2 * axes;
    }
  }
  return holders;
}

}  // namespace talweg::detail
