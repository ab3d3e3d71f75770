#pragma once

// Plain HDF5 files, such as other programs write. A NetCDF-4 file is one too.

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/file.hpp"

namespace talweg::detail {

/// What a file says of one axis of a dataset.
struct Axis {
  std::string name;  ///< empty if it has none
  std::int64_t extent = 0;
  double first = 0, last = 0;  ///< of its coordinates; equal if it has none
};

/// A reader takes an element outside this for a missing one.
struct ValidRange {
  double least = -HUGE_VAL, most = HUGE_VAL;
};

struct DatasetInfo {
  ScalarType type;  ///< the narrower of the real types that holds its elements
  Shape shape;
  std::vector<Axis> axes;
  ValidRange valid;
};

/// What reading does with the elements that a dataset marks as missing.
enum class OnMissing {
  refuse,  ///< unless they are NaN, which nothing takes for a number
  keep,    ///< read the marks as they are
  flag,    ///< read 1 for each of them, and 0 for every other element
};

/// The datasets of a file that this process has open. `select` takes a dataset's path as the name
/// of the array, and elements are converted from and to that array's type.
class Datasets : public ArrayIo {
 public:
  virtual bool is_checkpoint() = 0;

  /// The paths of all datasets, except for the coordinates of axes and their cells' bounds. Those
  /// in linked files count, and so does a link that leads nowhere. None starts with a slash.
  virtual std::vector<std::string> paths() = 0;

  /// Whether the path is such a one, or a soft link to one.
  virtual bool has(const std::string& path) = 0;

  virtual bool has_reals(const std::string& path) = 0;

  /// Throws unless the dataset exists, has real numbers, and has been written.
  virtual DatasetInfo describe(const std::string& path) = 0;

  /// Makes a dataset, and the groups on its path.
  virtual void create(const std::string& path, const StoredArray& array) = 0;
};

std::unique_ptr<Datasets> open_datasets(const std::string& path, Access access,
                                        OnMissing on_missing = OnMissing::refuse);

/// A copy of an HDF5 file's bytes still refers to the same other files, by external links, virtual
/// datasets and external storage. This brings their data into the copy, so that writing to it
/// changes nothing else.
void make_self_contained(const std::string& original, const std::string& copy);

}  // namespace talweg::detail
