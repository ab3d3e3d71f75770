#pragma once

#include <string>
#include <vector>

#include "problem/entry.hpp"

namespace talweg::detail {

/// Whether rank 0 finds an HDF5 file there that is no checkpoint. Collective.
bool is_plain_hdf5(const Comm& comm, const std::string& path);

/// Throws if it finds such a file there, and that has datasets. Collective.
void refuse_to_replace_datasets(const Comm& comm, const std::string& path);

/// Loads each entry's values from the dataset of its name, through rank 0. A file that is refused
/// changes nothing. Collective.
void load_plain_values(const Executor& executor, const Topology& topology, const std::string& path,
                       const std::vector<Entry*>& entries);

}  // namespace talweg::detail
