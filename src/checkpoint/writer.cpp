#include <charconv>

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/mover.hpp"
#include "checkpoint/posix.hpp"
#include "checkpoint/raw_arrays.hpp"
#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

/// The size of a stripe if the hints give one that can be used, and otherwise the most usual size.
std::int64_t grain_of(const Hints& hints) {
  std::int64_t bytes = 0;
  for (const auto& [key, value] : hints) {
    if (key == "striping_unit") std::from_chars(value.data(), value.data() + value.size(), bytes);
  }
  const bool is_usable = bytes >= 1 << 16 && bytes <= 1 << 26 && bytes % 8 == 0;
  return is_usable ? bytes : longest_transfer / 4;
}

/// An upper bound on the size in bytes of a file with these contents.
std::int64_t size_bound(const Contents& contents, std::int64_t grain) {
  constexpr std::int64_t metadata = 4096;  // bytes allowed for the root, and for each array
  std::int64_t bytes = metadata + 8 * length(serialize(contents));
  for_arrays(contents, [&](const ArrayName&, const StoredArray& array) {
    bytes += metadata + array.bytes() + std::min(array.bytes() / 4, grain);
  });
  return bytes;
}

bool is_spread(const Comm& comm, const Contents& contents) {
  bool any = false;
  for_arrays(contents, [&](const ArrayName&, const StoredArray& array) {
    any = any || !array.local_parts->is_whole;
  });
  return any && comm.size() > 1;
}

void add_up_checksums(const Comm& comm, Contents& contents) {
  std::vector<std::uint64_t> sums;
  for_arrays(contents,
             [&](const ArrayName&, const StoredArray& array) { sums.push_back(array.checksum); });
  comm.add_modulo(sums);
  auto next = sums.begin();
  for_arrays(contents, [&](const ArrayName&, StoredArray& array) { array.checksum = *next++; });
}

void finish(const Comm& comm, File* file, Contents& contents) {
  add_up_checksums(comm, contents);
  collectively(comm, [&] {
    if (file == nullptr) return;
    file->finish(contents);
    file->close();
  });
}

SaveReport write_to_group(const Executor& executor, const Comm& comm, std::int64_t group,
                          Contents& contents) {
  SaveReport report;
  const std::unique_ptr<File> file = open_callers_group(comm, group, report.writers);
  collectively(comm, [&] {
    if (file) file->create_arrays(contents);
  });
  share_addresses(comm, contents);
  write_arrays(executor, comm, {file.get(), report.writers}, contents);
  finish(comm, file.get(), contents);
  if (report.writers == 1 && is_spread(comm, contents))
    report.fallback =
        "rank 0 wrote everything, because the group's file is not open through MPI-IO";
  return report;
}

/// Decides who writes the elements. The file may be on rank 0's local disk.
SaveReport choose_writers(const Comm& comm, const std::string& path, bool has_addresses) {
  if (!has_addresses) return {1, "rank 0 wrote everything, because this machine is big-endian"};
  bool sees_file = false;
  collectively(comm, [&] {
    sees_file = can_access(path, true) && can_access(PlainName(path).text(), true);
  });
  const int blind = comm.all_reduced(sees_file ? comm.size() : comm.rank(), Reduce::min);
  if (blind == comm.size()) return {comm.size(), ""};
  return {1, concat("rank 0 wrote everything, because rank ", blind,
                    " cannot reach the file; choose a folder that all nodes share")};
}

}  // namespace

// Rank 0 alone makes the file's metadata. That leaves the other ranks nothing collective to do in
// HDF5 or MPI-IO, where an error, such as a full disk, would not reach them all.
SaveReport write_checkpoint(const Executor& executor, const Comm& comm, const Location& location,
                            Contents contents) {
  if (location.group) return write_to_group(executor, comm, *location.group, contents);
  std::optional<Replacement> replacement;
  std::unique_ptr<File> file;
  std::string path;
  const auto on_root = [&](const auto& work) {
    collectively(comm, [&] {
      if (comm.rank() == 0) work();
    });
  };
  std::int64_t grain = grain_of(location.hints);
  comm.broadcast(&grain, sizeof grain, 0);
  collectively(comm, [&] { check_size_limit(size_bound(contents, grain)); });
  on_root([&] {
    path = replacement.emplace(location.path).temporary_path();
    if (!location.hints.empty()) create_with_hints(PlainName(path).text(), location.hints);
    file = open_file(path, Access::create, grain);
    replacement->copy_permissions();
    file->create_arrays(contents);
  });
  comm.broadcast(path, 0);
  const bool has_addresses = share_addresses(comm, contents);
  SaveReport report{1, ""};
  if (is_spread(comm, contents) && !location.through_root)
    report = choose_writers(comm, path, has_addresses);

  const bool is_parallel = report.writers > 1;
  if (is_parallel) {
    on_root([&] {
      file->close();  // a network file system shows other nodes' writes only after a new open
      reserve_space(path);
    });
  }
  std::unique_ptr<ArrayIo> raw;
  collectively(comm, [&] {
    if (is_parallel) raw = open_raw_through_mpi(path, location.hints);
    if (!is_parallel && file && has_addresses) raw = open_raw(path, Access::update);
  });
  write_arrays(executor, comm, {raw ? raw.get() : file.get(), report.writers, grain}, contents);
  collectively(comm, [&] {
    if (raw) raw->close();
  });
  if (is_parallel) on_root([&] { file = open_file(path, Access::update); });
  finish(comm, file.get(), contents);
  file.reset();
  on_root([&] { sync_file(path); });
  const auto read_back = [&] {
    CheckpointReader reader(&executor, comm, {path, {}, {}, location.through_root});
    if (location.read_back == ReadBack::everything) reader.verify();
  };
  if (location.read_back != ReadBack::nothing)
    with_context(read_back, [] { return "what was written does not read back"; });
  on_root([&] { replacement->commit(); });
  return report;
}

}  // namespace talweg::detail
