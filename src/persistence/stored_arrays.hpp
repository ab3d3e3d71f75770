#pragma once

// Describes a parameter's arrays as a checkpoint stores them, and the part of each on this rank.

#include "checkpoint/contents.hpp"
#include "problem/entry.hpp"

namespace talweg::detail {

StoredArray stored_values(const Topology& topology, const PlacedArray& entry);

/// An array that every rank has whole.
StoredArray stored_replica(const Tensor& array);

/// The values and the state, by name.
std::map<std::string, StoredArray> stored_arrays(const Topology& topology, const Entry& entry);

/// The values and the state of replicas that differ, stacked along a new first axis of ranks.
std::map<std::string, StoredArray> stored_arrays_by_rank(const Topology& topology,
                                                         const Entry& entry);

/// The ids of an indexed array, to save.
StoredArray stored_ids(const Topology& topology, const PlacedArray& entry);

/// Tells the reader to read the record's array `name` into the memory that `own` describes. Throws
/// unless the record has that array, with the same shape and type. `owner` names the record in the
/// message.
void read_array_into(Record& record, const std::string& owner, const std::string& name,
                     StoredArray own);

/// The checksum that the stored ids would have. Collective.
std::uint64_t ids_checksum(const Comm& domain, const RowIndex& index);

}  // namespace talweg::detail
