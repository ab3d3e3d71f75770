#pragma once

// The groups, datasets and attributes of docs/checkpoint-format.md, under any HDF5 group.

#include "checkpoint/hdf5.hpp"

namespace talweg::detail::hdf5 {

/// Everything that a checkpoint has before its elements are written. The group must be empty.
void create_layout(hid_t root, const Contents& contents);

/// The checksums, and what marks the group as a checkpoint.
void finish_layout(hid_t root, const Contents& contents);

/// Throws unless it is of a known version and matches its checksum.
Contents read_layout(hid_t root);

Handle open_array(hid_t root, const ArrayName& name);

}  // namespace talweg::detail::hdf5
