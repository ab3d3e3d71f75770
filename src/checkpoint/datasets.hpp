#pragma once

// Plain HDF5 files, such as other programs write. A NetCDF-4 file is one too.

#include <memory>
#include <string>
#include <vector>

#include "checkpoint/file.hpp"

namespace talweg::detail {

/// The datasets of a file that this process has open. `select` takes a dataset's path as the name
/// of the array, and elements are converted from and to that array's type.
class Datasets : public ArrayIo {
 public:
  virtual bool is_checkpoint() = 0;

  /// The paths of all datasets, except for the coordinates of axes. None starts with a slash.
  virtual std::vector<std::string> paths() = 0;

  virtual bool has_reals(const std::string& path) = 0;

  /// A dataset's shape, and the narrower of the real types that holds its elements. Throws unless
  /// it exists, has real numbers, and has been written.
  virtual StoredArray describe(const std::string& path) = 0;

  /// Makes a dataset, and the groups on its path.
  virtual void create(const std::string& path, const StoredArray& array) = 0;
};

std::unique_ptr<Datasets> open_datasets(const std::string& path, Access access);

}  // namespace talweg::detail
