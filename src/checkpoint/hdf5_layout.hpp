#pragma once

// The groups, datasets and attributes of docs/checkpoint-format.md, under any HDF5 group.

#include "checkpoint/hdf5.hpp"

namespace talweg::detail::hdf5 {

/// Creates the groups, datasets and attributes that must exist before the elements are written. The
/// group `root` must be empty. Sets each array's `address` and `packed_at`.
void create_layout(hid_t root, Contents& contents);

/// Writes the checksums and the root's attributes, including those that mark the group as a
/// checkpoint.
void finish_layout(hid_t root, const Contents& contents);

/// Reads the metadata. Throws unless the format version is known and the metadata match their
/// checksum.
Contents read_layout(hid_t root);

/// Opens the dataset that holds an array, which it may share with others.
Handle open_array(hid_t root, const ArrayName& name, const StoredArray& array);

}  // namespace talweg::detail::hdf5
