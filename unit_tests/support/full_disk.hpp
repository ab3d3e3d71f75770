#pragma once

#include <cstddef>
#include <filesystem>

namespace test {

/// While one exists, pwrite fails with ENOSPC beyond `room` bytes of any file in `folder`.
class FullDisk {
 public:
  FullDisk(const std::filesystem::path& folder, std::size_t room);
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk();
};

}  // namespace test
