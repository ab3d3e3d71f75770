#pragma once

// The cells that a start marks as missing, such as the land in a model of the ocean. The optimizer
// sees them as zeros between equal bounds, so they count in no norm and no linear constraint.
// Everything here is collective, and does nothing special for an empty mask.

#include "command/formats/transfer.hpp"

namespace talweg::command {

class Mask {
 public:
  Mask() = default;

  /// `flags` has 1 for each masked cell, and 0 for the others.
  explicit Mask(Slab flags) : flags_(std::move(flags)) {}

  explicit operator bool() const { return static_cast<bool>(flags_.data); }
  const Slab& flags() const { return flags_; }

  /// Whether it covers an entry of an array whose last axes are the parameter's.
  bool covers(std::int64_t index) const {
    return *this && entry_of(flags_, index % flags_.data.size()) != 0;
  }

  /// Reads such an array, with `stand_in` in the masked cells. Throws if others are missing.
  void read(const World& world, const ArrayFile& array, const Slab& slab,
            double stand_in = 0) const;

  void fill(const Slab& slab, double stand_in) const;

  /// The values, with what the start has in its masked cells.
  Slab with_marks(const World& world, const ArrayFile& start, const Slab& values) const;

 private:
  Slab flags_;
};

/// How many entries of a global array are not 0.
std::int64_t count_nonzeros(const World& world, const Slab& slab);

}  // namespace talweg::command
