#pragma once

#include <memory>
#include <optional>
#include <string>

#include "checkpoint/contents.hpp"

namespace talweg::detail {

/// Transfers the elements of a checkpoint's arrays through contiguous host memory, in runs. A run
/// is a range of consecutive elements in the array's row-major order.
class ArrayIo {
 public:
  virtual ~ArrayIo() = default;

  /// Whether several ranks have opened the file together, through parallel HDF5. If so, they must
  /// all make the same calls, except for `write` and `read`.
  virtual bool is_shared() const = 0;

  /// Chooses the array that `write` and `read` work on.
  virtual void select(const ArrayName& name, const StoredArray& array) = 0;
  virtual void write(Interval run, const void* elements) = 0;
  virtual void read(Interval run, void* elements) = 0;

  /// Completes the writes, and throws if any data could not be written.
  virtual void close() = 0;
};

/// A checkpoint that this process has open through HDF5.
class File : public ArrayIo {
 public:
  /// Allocates space in the file for every array, and sets where that is. Call this first on a new
  /// checkpoint.
  virtual void create_arrays(Contents& contents) = 0;

  /// Writes the checksums and the root's attributes. Call it last.
  virtual void finish(const Contents& contents) = 0;

  /// Reads the metadata. Throws unless the format version is known and the metadata match their
  /// checksum.
  virtual Contents read_contents() = 0;
};

enum class Access { create, update, read };

/// Opens or creates a file on this process alone, without MPI-IO. In a new file, each array that is
/// several times as long as `alignment` starts at a multiple of that many bytes.
std::unique_ptr<File> open_file(const std::string& path, Access access, std::int64_t alignment = 1);

/// Opens a group in an HDF5 file that the caller has opened. The caller's file stays open
/// afterwards.
std::unique_ptr<File> open_group(std::int64_t group);

/// Returns the name of the file that contains `group` if the file is open through MPI-IO, and
/// otherwise an empty string. This reads no metadata, so it is not collective.
std::string shared_file_name(std::int64_t group);

}  // namespace talweg::detail
