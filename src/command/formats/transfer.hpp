#pragma once

// Moves arrays between the ranks' memory and other programs' files. Everything here is collective,
// unless it says otherwise.

#include "command/formats/array_file.hpp"

namespace talweg::command {

/// This rank's box of a global array, in row-major memory.
struct Slab {
  Shape global_shape;
  Shape offset;
  Tensor data;
  bool is_whole = true;  ///< whether every rank has all of the array

  static Slab whole(const Tensor& data);

  /// Divides an array among the ranks along one axis.
  static Slab divided(const World& world, ScalarType type, const Shape& shape, int axis);

  /// New memory for the same box.
  Slab twin(const World& world, ScalarType type) const;
};

/// Calls `visit(entry, index)` for each entry of this rank's box.
template <class Visit>
void for_entries(const Slab& slab, const Visit& visit) {
  with_real_type(slab.data.type, [&](auto zero) {
    auto* entries = static_cast<decltype(zero)*>(slab.data.data);
    for (std::int64_t i = 0, count = slab.data.size(); i < count; ++i) visit(entries[i], i);
  });
}

inline double entry_of(const Slab& slab, std::int64_t index) {
  return slab.data.type == ScalarType::float32 ? static_cast<const float*>(slab.data.data)[index]
                                               : static_cast<const double*>(slab.data.data)[index];
}

/// Reads an array that has the slab's global shape, and converts it to the slab's type.
void read_slab(const World& world, const ArrayFile& array, const Slab& slab,
               OnMissing on_missing = OnMissing::refuse);

/// Overwrites the array in files that exist, and syncs them. It must have the slab's type.
void write_slab(const World& world, const ArrayFile& array, const Slab& slab);

/// Reads from an array that every rank has open.
void read_slab(const World& world, ArrayIo& io, const Encoding& encoding, const Slab& slab);

/// Writes a new HDF5 file with a dataset for each name, and syncs it.
void write_datasets(const World& world, const std::string& path,
                    const std::map<std::string, Slab>& slabs);

/// It does not depend on the number of ranks.
std::uint64_t checksum_of(const World& world, const Slab& slab);

/// Copies the array's file with that index. Where the file holds nothing else, the array's own
/// bytes are left as holes. The copy refers to no other file. This is not collective.
void copy_frame(const ArrayFile& array, std::int64_t file, const std::string& to);

}  // namespace talweg::command
