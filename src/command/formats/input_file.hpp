#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "checkpoint/posix.hpp"
#include "command/world.hpp"

namespace talweg::command {

namespace fs = std::filesystem;

/// A regular file that is open for reading.
class InputFile {
 public:
  explicit InputFile(const std::string& path)
      : file_((check_readable(path), path), Descriptor::For::reading),
        size_(static_cast<std::int64_t>(fs::file_size(path))) {}

  std::int64_t size() const { return size_; }

  /// Returns fewer bytes if the file ends sooner.
  std::string read(std::int64_t address, std::int64_t bytes) const {
    std::string text(std::clamp<std::int64_t>(size_ - address, 0, bytes), '\0');
    file_.read(address, text.data(), length(text));
    return text;
  }

  bool starts_with(std::string_view mark) const { return read(0, length(mark)) == mark; }

  /// HDF5 lets a block of the writer's own come first, as MATLAB has.
  bool is_hdf5() const {
    for (std::int64_t at = 0; at < size_; at = std::max<std::int64_t>(2 * at, 512)) {
      if (read(at, 8) == "\x89HDF\r\n\x1a\n") return true;
    }
    return false;
  }

  bool is_zip() const { return starts_with("PK\x03\x04") || starts_with("PK\x05\x06"); }

 private:
  Descriptor file_;
  std::int64_t size_;
};

/// Makes an empty file, and opens it for writing.
inline Descriptor create_file(const std::string& path) { return {path, Descriptor::For::creating}; }

/// Makes a file with that text, and syncs it.
inline void write_file(const std::string& path, std::string_view text) {
  create_file(path).write(0, text.data(), length(text));
  fs::resize_file(path, text.size());
  sync_file(path);
}

/// The unsigned integer that up to eight bytes hold.
inline std::uint64_t integer_in(std::string bytes, bool is_big_endian = false) {
  if (!is_big_endian) std::reverse(bytes.begin(), bytes.end());
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int k = 0; k < bytes; ++k, value >>= 8U) text += static_cast<char>(value & 0xffU);
  return text;
}

}  // namespace talweg::command
