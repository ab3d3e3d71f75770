#include "comm/mpi_io.hpp"

#include <utility>

#include "comm/mpi_calls.hpp"

namespace talweg::detail {
namespace {

std::shared_ptr<MPI_Info> make_info(const Hints& hints) {
  auto handle = std::make_unique<MPI_Info>();
  check(MPI_Info_create(handle.get()), "MPI_Info_create");
  std::shared_ptr<MPI_Info> info(handle.release(), [](MPI_Info* own) {
    MPI_Info_free(own);
    delete own;
  });
  for (const auto& [key, value] : hints)
    check(MPI_Info_set(*info, key.c_str(), value.c_str()), "MPI_Info_set");
  return info;
}

class OwnFile final : public MpiFile {
 public:
  OwnFile(const std::string& path, int mode, const Hints& hints) {
    check(MPI_File_open(MPI_COMM_SELF, path.c_str(), mode, *make_info(hints), &file_),
          "MPI_File_open", ErrorCode::io);
    MPI_File_set_errhandler(file_, MPI_ERRORS_RETURN);
  }

  OwnFile(const OwnFile&) = delete;
  OwnFile& operator=(const OwnFile&) = delete;

  ~OwnFile() override {
    if (file_ != MPI_FILE_NULL) MPI_File_close(&file_);
  }

  void write(std::int64_t address, const void* data, std::int64_t bytes) override {
    MPI_Status status{};
    check(MPI_File_write_at(file_, address, data, static_cast<int>(bytes), MPI_BYTE, &status),
          "MPI_File_write_at", ErrorCode::io);
    // Open MPI reports a full disk only through the count.
    int written = 0;
    MPI_Get_count(&status, MPI_BYTE, &written);
    if (written != bytes)
      fail(ErrorCode::io, "MPI-IO wrote ", written, " of ", bytes, " bytes; the disk may be full");
  }

  void close() override {
    check(MPI_File_sync(file_), "MPI_File_sync", ErrorCode::io);
    MPI_File closing = std::exchange(file_, MPI_FILE_NULL);
    check(MPI_File_close(&closing), "MPI_File_close", ErrorCode::io);
  }

 private:
  MPI_File file_ = MPI_FILE_NULL;
};

}  // namespace

Hints hints_of(int fortran_info) {
  require_mpi();
  MPI_Info info = MPI_Info_f2c(static_cast<MPI_Fint>(fortran_info));
  Hints hints;
  if (info == MPI_INFO_NULL) return hints;
  if (info == MPI_Info{}) fail(ErrorCode::invalid_argument, "the hints are not an MPI_Info");
  int count = 0;
  check(MPI_Info_get_nkeys(info, &count), "MPI_Info_get_nkeys");
  for (int i = 0; i < count; ++i) {
    std::array<char, MPI_MAX_INFO_KEY + 1> key{};
    std::array<char, MPI_MAX_INFO_VAL + 1> value{};
    int found = 0;
    check(MPI_Info_get_nthkey(info, i, key.data()), "MPI_Info_get_nthkey");
    check(MPI_Info_get(info, key.data(), MPI_MAX_INFO_VAL, value.data(), &found), "MPI_Info_get");
    hints.emplace_back(key.data(), value.data());
  }
  return hints;
}

std::unique_ptr<MpiFile> open_mpi_file(const std::string& path, const Hints& hints) {
  return std::make_unique<OwnFile>(path, MPI_MODE_WRONLY, hints);
}

void create_with_hints(const std::string& path, const Hints& hints) {
  if (mpi_is_running()) OwnFile(path, MPI_MODE_CREATE | MPI_MODE_WRONLY, hints).close();
}

bool has_peers() {
  int size = 1;
  if (mpi_is_running()) MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size > 1;
}

}  // namespace talweg::detail
