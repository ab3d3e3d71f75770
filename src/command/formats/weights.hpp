#pragma once

// Files of many named arrays: safetensors, NumPy's archives, and plain HDF5.

#include <functional>
#include <map>

#include "command/formats/transfer.hpp"

namespace talweg::command {

struct StoredWeight {
  Encoding encoding;
  /// Fills a slab of that shape. It is empty if the elements are not real numbers.
  std::function<void(const World&, const Slab&)> read;

  static StoredWeight in(const ArrayFile& array) {
    return {array.encoding,
            [array](const World& world, const Slab& slab) { read_slab(world, array, slab); }};
  }
};

using StoredWeights = std::map<std::string, StoredWeight>;

/// Whole arrays, by name.
using Weights = std::map<std::string, Slab>;

/// Both check what the headers say against the file's size, and read no elements.
StoredWeights open_safetensors(const std::string& path);
StoredWeights open_npz(const std::string& path);

void write_safetensors(const World& world, const std::string& path, const Weights& weights);
void write_npz(const World& world, const std::string& path, const Weights& weights);

}  // namespace talweg::command
