#include "comm/block_exchange.hpp"

#include <iterator>
#include <numeric>

namespace talweg::detail {
namespace {

/// Turns lengths, which start at index 1, into offsets.
Offsets cumulative(Offsets lengths) {
  std::partial_sum(lengths.begin(), lengths.end(), lengths.begin());
  return lengths;
}

/// Where a block and a holder overlap.
struct Overlap {
  std::int64_t block;
  int holder;
  Region region;
};

/// Returns the overlaps in which `rank` is the holder or the block's owner. All ranks list overlaps
/// in the same order, so a sender and a receiver agree on the layout of their message.
std::vector<Overlap> find_overlaps(int rank, bool inward,
                                   const std::vector<BlockExchange::Block>& blocks,
                                   const std::vector<Holders>& holders) {
  std::vector<std::vector<Holder>> own(holders.size());
  for (std::size_t item = 0; item < holders.size(); ++item) {
    if (!holders[item]) continue;
    std::copy_if(holders[item]->begin(), holders[item]->end(), std::back_inserter(own[item]),
                 [&](const Holder& holder) { return holder.rank == rank; });
  }
  std::vector<Overlap> overlaps;
  for (std::int64_t i = 0; i < length(blocks); ++i) {
    const auto& [item, region, owner] = blocks[i];
    const bool is_own = owner == rank || owner == every_rank;
    if (!holders[item] && (is_own || !inward)) overlaps.push_back({i, rank, region});
    for (const Holder& holder : is_own&& holders[item] ? *holders[item] : own[item]) {
      const Region both = intersect(region, holder.region);
      if (both.extents.count() > 0 && (holder.sends || !inward))
        overlaps.push_back({i, holder.rank, both});
    }
  }
  return overlaps;
}

}  // namespace

BlockExchange::BlockExchange(const Executor& executor, const Comm& comm, ScalarType type,
                             const std::vector<Block>& blocks, const std::vector<Holders>& holders,
                             bool gpu_aware)
    : executor_(executor), comm_(comm), type_(type) {
  place_blocks(blocks, holders);
  inward_ = make_route(true, blocks, holders);
  outward_ = make_route(false, blocks, holders);
  for (const Holders& some : holders) has_holders_ = has_holders_ || some.has_value();
  if (gpu_aware || comm.size() == 1) return;
  const std::int64_t longest = std::max({outward_.at_holder.back(), outward_.at_owner.back(),
                                         inward_.at_holder.back(), inward_.at_owner.back()});
  staged_out_ = {executor, longest * size_of(type)};
  staged_in_ = {executor, std::max(longest, shares_.back()) * size_of(type)};
}

void BlockExchange::place_blocks(const std::vector<Block>& blocks,
                                 const std::vector<Holders>& holders) {
  const auto is_shared = [&](const Block& block) {
    return !holders[block.item] && block.owner != every_rank;
  };
  const auto is_private = [&](const Block& block) {
    return !is_shared(block) && (block.owner == comm_.rank() || block.owner == every_rank);
  };
  Offsets lengths(comm_.size() + 2);
  for (const Block& block : blocks) {
    if (is_shared(block)) lengths[block.owner + 1] += pitch(block.region.extents);
    if (is_private(block)) lengths.back() += pitch(block.region.extents);
  }
  Offsets next = cumulative(lengths);
  shares_.assign(next.begin(), next.end() - 1);
  const Tensor all = executor_.allocate("talweg::blocks::directions", type_, {next.back()});
  fill(executor_, all, 0);
  storage_ = std::const_pointer_cast<void>(all.owner);
  for (const Block& block : blocks) {
    const bool is_here = is_shared(block) || is_private(block);
    std::int64_t& cursor = next[is_shared(block) ? block.owner : comm_.size()];
    places_.push_back(is_here ? advance(storage_.get(), type_, cursor) : nullptr);
    if (is_here) cursor += pitch(block.region.extents);
  }
}

BlockExchange::Route BlockExchange::make_route(bool inward, const std::vector<Block>& blocks,
                                               const std::vector<Holders>& holders) const {
  const int rank = comm_.rank();
  const std::vector<Overlap> overlaps = find_overlaps(rank, inward, blocks, holders);
  Offsets at_holder(comm_.size() + 1);
  Offsets at_owner = at_holder;
  for (const auto& [block, holder, region] : overlaps) {
    if (holder != rank) at_owner[holder + 1] += region.extents.count();
    if (places_[block] == nullptr) at_holder[blocks[block].owner + 1] += region.extents.count();
  }
  Route route;
  route.patches.resize(holders.size());
  route.at_holder = at_holder = cumulative(at_holder);
  route.at_owner = at_owner = cumulative(at_owner);
  const std::string label = "talweg::blocks::messages";
  route.holder_buffer = executor_.allocate(label, at_holder.back() * size_of(type_));
  route.owner_buffer = executor_.allocate(label, at_owner.back() * size_of(type_));

  const auto next_in = [&](const Buffer& buffer, std::int64_t& cursor, const Shape& extents) {
    cursor += extents.count();
    return dense_tensor(advance(buffer.get(), type_, cursor - extents.count()), type_, extents,
                        executor_.memory());
  };
  Sweep::Builder copies;
  for (const auto& [i, holder, region] : overlaps) {
    const Block& block = blocks[i];
    std::vector<Patch>& patches = route.patches[block.item];
    if (places_[i] == nullptr) {
      patches.push_back(
          {region, next_in(route.holder_buffer, at_holder[block.owner], region.extents)});
      continue;
    }
    const Tensor in_block =
        slice(dense_tensor(places_[i], type_, block.region.extents, executor_.memory()),
              relative_to(region, block.region.offset));
    if (holder == rank) {
      patches.push_back({region, in_block});
      continue;
    }
    const Tensor in_message = next_in(route.owner_buffer, at_owner[holder], region.extents);
    copies.add(0, {inward ? in_block : in_message, inward ? in_message : in_block});
  }
  route.copier = {executor_, inward ? "talweg::unpack" : "talweg::pack", type_, std::move(copies),
                  1};
  return route;
}

void BlockExchange::transfer(const Buffer& from, const Offsets& sent, const Buffer& to,
                             const Offsets& received) {
  if (!staged_out_) {
    executor_.fence();
    return comm_.all_to_all(from.get(), sent, to.get(), received, type_);
  }
  executor_.download(staged_out_.data(), from.get(), sent.back() * size_of(type_));
  comm_.all_to_all(staged_out_.data(), sent, staged_in_.data(), received, type_);
  executor_.upload(to.get(), staged_in_.data(), received.back() * size_of(type_));
}

void BlockExchange::collect() {
  if (!has_holders_) return;
  transfer(inward_.holder_buffer, inward_.at_holder, inward_.owner_buffer, inward_.at_owner);
  inward_.copier.run();
}

void BlockExchange::spread() {
  if (has_holders_) {
    outward_.copier.run();
    transfer(outward_.owner_buffer, outward_.at_owner, outward_.holder_buffer, outward_.at_holder);
  }
  if (comm_.size() > 1 && shares_.back() > 0)
    gather_shares(executor_, comm_, storage_.get(), shares_, type_, staged_in_);
}

}  // namespace talweg::detail
