#include "persistence/stored_arrays.hpp"

#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "problem/state.hpp"

namespace talweg::detail {
namespace {

Shape prepend(std::int64_t first, const Shape& rest) {
  std::vector<std::int64_t> all{first};
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

StoredArray empty_array(const Topology& topology, const PlacedArray& entry, bool sharded) {
  const Placement& placement = entry.placement;
  const bool saves = placement.replicated() || topology.ensemble().rank() == 0;
  return {entry.values.type, placement.global_shape, 0,
          LocalParts{{}, placement.index, placement.replicated() && !sharded, saves}};
}

void hold(StoredArray& array, const PlacedArray& entry, const Region& region, const Tensor& data) {
  array.local_parts->patches.push_back({{entry.global_offset(region), region.extents}, data});
}

/// Adds the blocks' state arrays. State with one value for each element is stored as one array of
/// the parameter's global shape. For any other state, the blocks' matrices are stored end to end.
void add_block_arrays(std::map<std::string, StoredArray>& arrays, const Entry& entry, int rank) {
  const BlockGrid& grid = *entry.state.blocks;
  const auto by_element = [](const BlockArray& part) {
    return part.kind == BlockArray::Kind::elements;
  };
  for (const BlockGrid::Family& family : grid.families) {
    for (const BlockArray& part : family.form->arrays) {
      const StoredArray fresh{family.form->type,
                              by_element(part) ? entry.placement.global_shape : Shape{0}, 0,
                              LocalParts{{}, nullptr, false, !family.owners.empty() || rank == 0}};
      StoredArray& array = arrays.try_emplace(part.name, fresh).first->second;
      if (!by_element(part)) array.shape[0] += family.count() * part.rows * part.columns;
    }
  }
  for (const Block& block : grid.own) {
    std::map<std::string_view, std::int64_t> starts;
    for (const BlockGrid::Family& family : grid.families) {
      const std::int64_t earlier = grid.count_before(family, block.number);
      for (const BlockArray& part : family.form->arrays)
        starts[part.name] += earlier * part.rows * part.columns;
    }
    const ScalarType type = block.form->type;
    for (const BlockArray& part : block.form->arrays) {
      const Region region =
          by_element(part) ? block.region : Region{{starts[part.name]}, {part.rows * part.columns}};
      arrays[part.name].local_parts->patches.push_back(
          {region, dense_tensor(advance(block.state.get(), type, part.offset), type, region.extents,
                                entry.values.memory)});
    }
  }
}

/// The array "accepted" is in the caller's units, as the values are.
void add_logarithms(std::map<std::string, StoredArray>& arrays, const Topology& topology,
                    const Entry& entry) {
  const Logarithms& own = entry.state.logarithms;
  arrays["log_accepted"] = std::move(arrays.at("accepted"));
  for (const auto& [name, whole_array] :
       {std::pair{"accepted", &own.accepted}, std::pair{"log_unknowns", &own.unknowns},
        std::pair{"log_reference", &own.reference}}) {
    StoredArray& array = arrays[name] = empty_array(topology, entry, entry.state.shard.has_value());
    for (const Region& region : owned_regions(entry))
      hold(array, entry, region, slice(*whole_array, region));
  }
}

}  // namespace

StoredArray stored_values(const Topology& topology, const PlacedArray& entry) {
  StoredArray array = empty_array(topology, entry, false);
  hold(array, entry, whole(entry.values.shape), entry.values);
  return array;
}

StoredArray stored_replica(const Tensor& array) {
  return {array.type, array.shape, 0, LocalParts{{{whole(array.shape), array}}, nullptr, true}};
}

std::map<std::string, StoredArray> stored_arrays(const Topology& topology, const Entry& entry) {
  std::map<std::string, StoredArray> arrays{{"values", stored_values(topology, entry)}};
  const auto& names = entry.state.variant->state_names;
  for (std::int64_t k = 0; k < length(names); ++k) {
    StoredArray array = empty_array(topology, entry, entry.state.shard.has_value());
    array.type = entry.state.variant->type_of(k, entry.values.type);
    arrays.emplace(names[k], std::move(array));
  }
  for (const Region& region : owned_regions(entry)) {
    const std::vector<Tensor> state = state_arrays(entry, region);
    for (std::size_t k = 0; k < names.size(); ++k)
      hold(arrays[std::string(names[k])], entry, region, state[k]);
  }
  if (entry.has_logarithms()) add_logarithms(arrays, topology, entry);
  if (entry.state.blocks) add_block_arrays(arrays, entry, topology.all().rank());
  return arrays;
}

std::map<std::string, StoredArray> stored_arrays_by_rank(const Topology& topology,
                                                         const Entry& entry) {
  std::map<std::string, StoredArray> stacked;
  for (auto [name, array] : stored_arrays(topology, entry)) {
    array.shape = prepend(topology.all().size(), array.shape);
    array.local_parts->is_whole = false;
    array.local_parts->saves = true;
    for (Patch& patch : array.local_parts->patches) {
      patch.region = {prepend(topology.all().rank(), patch.region.offset),
                      prepend(1, patch.region.extents)};
      patch.data.shape = patch.region.extents;
      patch.data.strides = prepend(0, patch.data.strides);
    }
    stacked[name + "_by_rank"] = std::move(array);
  }
  return stacked;
}

StoredArray stored_ids(const Topology& topology, const PlacedArray& entry) {
  const std::shared_ptr<RowIndex>& index = entry.placement.index;
  const Tensor ids =
      dense_tensor(index->ids.data(), ScalarType::int64, {length(index->ids)}, Memory::host);
  return {
      ScalarType::int64,
      {entry.placement.global_shape[0]},
      0,
      LocalParts{{{whole(ids.shape), ids}}, index, false, topology.ensemble().rank() == 0, true}};
}

std::uint64_t ids_checksum(const Comm& domain, const RowIndex& index) {
  std::uint64_t own = 0;
  for (std::size_t k = 0; k < index.ids.size(); ++k) {
    own += checksum_term(static_cast<std::uint64_t>(index.ids[k]), index.positions[k]);
  }
  std::vector<std::uint64_t> sums{own};
  domain.add_modulo(sums);
  return sums.front();
}

void read_array_into(Record& record, const std::string& owner, const std::string& name,
                     StoredArray own) {
  const auto found = record.arrays.find(name);
  if (found == record.arrays.end() || found->second.shape != own.shape ||
      found->second.type != own.type)
    fail(ErrorCode::checkpoint_damaged, owner, " lacks its array ", quote(name));
  found->second.local_parts = std::move(own.local_parts);
}

}  // namespace talweg::detail
