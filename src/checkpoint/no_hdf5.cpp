#include "checkpoint/datasets.hpp"

namespace talweg::detail {

std::unique_ptr<File> open_group(std::int64_t) {
  fail(ErrorCode::unavailable, "checkpoints need a build with TALWEG_ENABLE_HDF5=ON");
}

std::unique_ptr<File> open_file(const std::string&, Access, std::int64_t) { return open_group(0); }

std::unique_ptr<Datasets> open_datasets(const std::string&, Access, OnMissing) {
  fail(ErrorCode::unavailable, "HDF5 files need a build with TALWEG_ENABLE_HDF5=ON");
}

void make_self_contained(const std::string&, const std::string&) {}

std::string shared_file_name(std::int64_t) { return ""; }

}  // namespace talweg::detail
