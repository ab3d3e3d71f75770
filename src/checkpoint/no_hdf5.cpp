#include "checkpoint/file.hpp"

namespace talweg::detail {

std::unique_ptr<File> create_file(const std::string&) {
  fail(ErrorCode::unavailable, "checkpoints need a build with TALWEG_ENABLE_HDF5=ON");
}

std::unique_ptr<File> open_file(const std::string& path) { return create_file(path); }

}  // namespace talweg::detail
