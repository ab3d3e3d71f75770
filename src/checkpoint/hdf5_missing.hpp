#pragma once

// Decides which elements of another program's dataset hold no data. HDF5 reads such elements like
// any others.

#include <cmath>

#include "checkpoint/datasets.hpp"
#include "checkpoint/hdf5.hpp"

namespace talweg::detail::hdf5 {

/// The numbers of an attribute. There are none if it is absent, or holds something else.
std::vector<double> numbers_in(hid_t object, const char* attribute);

class MissingValues {
 public:
  MissingValues() = default;
  explicit MissingValues(hid_t dataset);

  /// False if some elements have never been stored, and would not read as masked.
  bool is_written() const { return is_written_; }

  const ValidRange& valid() const { return valid_; }

  /// Whether NetCDF's conventions mask an element of the dataset with that value.
  bool is_masked(double value) const {
    bool found = value < valid_.least || value > valid_.most || (masks_nan_ && std::isnan(value));
    for (const double mark : marks_) found |= value == mark;
    return found;
  }

  /// Whether it is HDF5's own fill value, which may stand for a mask, for an element that was never
  /// written, or for itself. A fill value of 0 is the default, and says nothing.
  bool is_ambiguous(double value) const { return value == fill_ && value != 0; }

 private:
  void note_marks(hid_t dataset);
  bool check_storage(hid_t dataset, int depth);
  bool check_sources(hid_t dataset, hid_t properties, int depth);

  std::vector<double> marks_;
  ValidRange valid_;
  double fill_ = 0;
  bool masks_nan_ = false, is_written_ = true;
};

}  // namespace talweg::detail::hdf5
