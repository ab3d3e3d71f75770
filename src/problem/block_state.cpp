#include "problem/block_state.hpp"

#include <map>
#include <set>

#include "comm/agreement.hpp"
#include "comm/letters.hpp"
#include "core/errors.hpp"
#include "kernels/copy.hpp"
#include "problem/state.hpp"

namespace talweg::detail {
namespace {

/// A block's mean cost per step, assuming a refresh in every tenth step. The actual frequency is
/// not used, because it may change during a run, and the blocks' owners must not.
double cost_of(const BlockForm& form) {
  return 0.9 * form.job.light_cost + 0.1 * form.job.heavy_cost;
}

BlockGrid cut(const Entry& entry) {
  const Recipe& recipe = *entry.step.recipe;
  const auto work = [&] {
    if (entry.placement.index) {
      fail(ErrorCode::invalid_argument, recipe.method->name,
           " needs the rows of a tensor in order, and indexed rows have none; add it as a Box, or "
           "give it an element-wise method with .options(\"method=",
           methods().front().name, "\")");
    }
    return BlockGrid(*recipe.variant->blocking, recipe, entry.placement.global_shape,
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

/// Adds to a failed allocation which parameter takes the most, and how to make it take less.
[[noreturn]] void blame_largest(const Error& error, const std::vector<Entry*>& entries,
                                const BlockPlan& plan) {
  const auto bytes_of = [](const auto& blocks) { return blocks ? block_state_bytes(*blocks) : 0; };
  const auto largest = std::max_element(
      plan.begin(), plan.end(), [&](auto& a, auto& b) { return bytes_of(a) < bytes_of(b); });
  const Entry& entry = *entries[largest - plan.begin()];
  fail(error.code(), reason(error), "; the blocks of parameter ", quote(entry.name), " take ",
       bytes_of(*largest), " bytes here. Choose a smaller block_size, or give it an element-wise ",
       "method with .options(\"method=", methods().front().name, "\")");
}

bool is_spread(const Entry& entry) {
  return entry.state.blocks && (!entry.placement.replicated() || entry.state.shard);
}

/// Tells this rank, and the owners of the blocks in it, of each region that this rank updates: its
/// entry's index, whether this rank sends it, its offset and its extents.
Letters announce_regions(const Topology& topology, const std::vector<Entry*>& entries) {
  Letters letters;
  for (std::int64_t i = 0; i < length(entries); ++i) {
    const Entry& entry = *entries[i];
    if (!is_spread(entry)) continue;
    for (const Region& local : owned_regions(entry)) {
      if (local.extents.count() == 0) continue;
      const Region region{entry.global_offset(local), local.extents};
      std::set<int> readers{topology.all().rank()};
      for (const std::int64_t number : entry.state.blocks->overlapping(region))
        readers.insert(entry.state.blocks->at(number).owner);
      for (const int reader : readers) {
        std::vector<std::int64_t>& words = letters[reader];
        words.insert(words.end(),
                     {i, entry.state.shard || topology.ensemble().rank() == 0 ? 1 : 0});
        for (const Shape& part : {region.offset, region.extents})
          words.insert(words.end(), part.begin(), part.end());
      }
    }
  }
  return letters;
}

}  // namespace

BlockPlan plan_blocks(const std::vector<Entry*>& entries, const OptimizerOptions& options,
                      const Comm& comm) {
  BlockPlan plan;
  std::vector<double> loads(comm.size());
  std::vector<Work> work;
  std::vector<Allotment*> wanted;
  std::vector<BlockGrid*> fresh;
  for (const Entry* entry : entries) {
    const bool has_state = entry->has_current_state();
    const bool is_new = !has_state && entry->variant().blocking != nullptr;
    plan.push_back(is_new      ? std::make_shared<BlockGrid>(cut(*entry))
                   : has_state ? entry->state.blocks
                               : nullptr);
    if (is_new) fresh.push_back(plan.back().get());
    // A rank that will take local steps on its own gradients needs the factors of every block, so
    // these blocks get no single owner.
    if (!plan.back() || (entry->placement.replicated() && options.period > 0)) continue;
    for (BlockGrid::Family& family : plan.back()->families) {
      for (const auto& [rank, units] : family.owners)
        loads[rank] += static_cast<double>(units.size()) * cost_of(*family.form);
      if (!is_new) continue;
      work.push_back({family.count(), cost_of(*family.form)});
      wanted.push_back(&family.owners);
    }
  }
  std::vector<Allotment> allotments = balance_work(work, comm.size(), loads);
  for (std::size_t i = 0; i < wanted.size(); ++i) *wanted[i] = std::move(allotments[i]);
  for (BlockGrid* blocks : fresh) blocks->list_own(comm.rank());
  return plan;
}

void allocate_blocks(const Executor& executor, const std::vector<Entry*>& entries,
                     const BlockPlan& plan) {
  std::map<std::string, std::vector<Block*>> by_form;
  for (const auto& blocks : plan) {
    if (!blocks) continue;
    for (Block& block : blocks->own) {
      // On a GPU, rounding depends on how blocks are batched. So blocks that already have state
      // move into one allocation with the new blocks of their form.
      if (!block.state || executor.is_device()) by_form[block.form->signature()].push_back(&block);
    }
  }
  try {
    for (const auto& [signature, blocks] : by_form) {
      if (!std::all_of(blocks.begin(), blocks.end(),
                       [](const Block* block) { return block->state != nullptr; }))
        allocate_together(executor, blocks);
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    blame_largest(error, entries, plan);
  }
}

std::int64_t block_state_bytes(const BlockGrid& blocks) {
  std::int64_t bytes = 0;
  for (const Block& block : blocks.own) bytes += block.form->state_bytes();
  return bytes;
}

std::vector<Holders> find_holders(const Topology& topology, const std::vector<Entry*>& entries) {
  const Comm& comm = topology.all();
  std::vector<Holders> holders(entries.size());
  for (std::size_t i = 0; i < entries.size() && comm.size() > 1; ++i) {
    if (is_spread(*entries[i])) holders[i].emplace();
  }
  if (std::none_of(holders.begin(), holders.end(),
                   [](const Holders& some) { return some.has_value(); }))
    return holders;

  Letters letters;
  collectively(comm, [&] { letters = announce_regions(topology, entries); });
  for (const auto& [rank, letter] : deliver(comm, std::move(letters))) {
    for (const std::int64_t* words = letter.data(); words != letter.data() + letter.size();) {
      const int axes = entries[words[0]]->placement.global_shape.rank();
      holders[words[0]]->push_back(
          {rank,
           {Shape::from(words + 2, axes), Shape::from(words + 2 + axes, axes)},
           words[1] != 0});
      words += 2 + 2 * axes;
    }
  }
  return holders;
}

}  // namespace talweg::detail
