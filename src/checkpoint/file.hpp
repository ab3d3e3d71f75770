#pragma once

#include <memory>
#include <string>

#include "checkpoint/contents.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// A checkpoint file, open on one process. Elements pass through dense host memory.
class File {
 public:
  virtual ~File() = default;

  /// Makes room for every array. Call it first, on a new file.
  virtual void create_arrays(const Contents& contents) = 0;

  /// Writes the attributes and checksums, and closes the file. Call it last.
  virtual void finish(const Contents& contents) = 0;

  /// Throws unless it is of a known version and matches its checksum.
  virtual Contents read_contents() = 0;

  /// Chooses the array that `write` and `read` work on.
  virtual void select(const std::string& parameter, const std::string& array) = 0;
  virtual void write(const Region& region, ScalarType type, const void* elements) = 0;
  virtual void read(const Region& region, ScalarType type, void* elements) = 0;
};

std::unique_ptr<File> create_file(const std::string& path);
std::unique_ptr<File> open_file(const std::string& path);

}  // namespace talweg::detail
