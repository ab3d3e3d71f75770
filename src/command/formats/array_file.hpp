#pragma once

// One array of another program's, in any of the formats that docs/coupling.md lists.

#include <map>
#include <optional>

#include "checkpoint/datasets.hpp"
#include "command/formats/encoding.hpp"
#include "command/formats/sources.hpp"

namespace talweg::command {

enum class Format { npy, hdf5, raw, fortran, text };

/// Where an array's bytes are, and what they mean.
struct ArrayFile {
  /// Some of the bytes, which lie together in the file with that index.
  struct Extent {
    std::int64_t file;
    Interval place;
  };

  Format format = Format::raw;
  Encoding encoding;
  std::vector<std::string> paths;  ///< one file, or the array's parts
  std::string dataset;             ///< in an HDF5 file
  std::vector<Extent> extents;     ///< in any other, in the array's order
  bool shares_file = false;        ///< whether the file may hold other arrays too
  std::vector<Axis> axes;          ///< what an HDF5 file says of them; on rank 0 alone
  detail::ValidRange valid;

  // Text is read as it is examined.
  std::vector<double> values;
  std::vector<std::string> names;     ///< of the values, if they have any
  std::vector<std::string> headings;  ///< of all the file's columns
};

/// What is known of an array beforehand.
struct Expectation {
  const ArrayFile* model = nullptr;  ///< a file without a header is taken to be laid out like this
  std::optional<Shape> shape{};      ///< the array must have it, but for axes of length 1
  std::string dataset{};             ///< the one to take from an HDF5 file that has several

  // These concern text.
  std::vector<std::string> headings{"value"};  ///< of the column to take, the likeliest first
  std::vector<std::string> names{};            ///< values that have names are put in this order
  std::map<std::string, double> words{};       ///< what a cell may hold in place of a number
};

/// Reads the headers, and throws unless the array is whole and as expected. The error names the
/// file. This is not collective.
ArrayFile examine(const Source& source, const Expectation& expected);

/// The array in another folder.
ArrayFile moved_to(ArrayFile array, const std::string& folder);

/// Gives all ranks what rank 0 has examined.
void share(const Comm& comm, ArrayFile& array);

}  // namespace talweg::command
