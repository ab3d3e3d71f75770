#include "checkpoint/checkpoint.hpp"
#include "checkpoint/mover.hpp"
#include "checkpoint/posix.hpp"
#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

/// An upper bound on the size in bytes of a file with these contents.
std::int64_t size_bound(const Contents& contents) {
  constexpr std::int64_t metadata = 4096;  // bytes allowed for the root, and for each array
  std::int64_t bytes = metadata + 8 * length(serialize(contents));
  for_arrays(contents, [&](const ArrayName&, const StoredArray& array) {
    bytes += metadata + array.shape.count() * size_of(array.type);
  });
  return bytes;
}

/// Whether `path` is safe to pass to MPI-IO. ROMIO treats the text before a colon as the name of a
/// file system, and Open MPI 4 overruns a buffer on long paths.
bool suits_mpi_io(const std::string& path) {
  return path.find(':') == std::string::npos && path.size() <= 200;
}

/// Writes the replicated arrays if `whole` is true, and otherwise the distributed arrays.
void write_arrays(Mover mover, Contents& contents, bool whole) {
  for_arrays(contents, [&](const ArrayName& name, StoredArray& array) {
    if (array.local_parts->is_whole == whole) mover.write(name, array);
  });
  mover.finish();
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

void write_to_group(const Executor& executor, const Comm& comm, std::int64_t group,
                    Contents& contents) {
  int openers = 1;
  const std::unique_ptr<File> file = open_callers_group(comm, group, openers);
  collectively(comm, [&] {
    if (file) file->create_arrays(contents);
  });
  for (const bool whole : {true, false})
    write_arrays({executor, comm, file.get(), openers}, contents, whole);
  finish(comm, file.get(), contents);
}

/// Writes the distributed arrays through MPI-IO. Rank 0 must already have created the file's
/// metadata and closed the file. That leaves parallel HDF5 nothing to do that can fail for lack of
/// space, an error from which it does not recover.
void write_in_parallel(const Executor& executor, const Comm& comm, const std::string& path,
                       const Hints& hints, Contents& contents) {
  std::unique_ptr<File> file;
  collectively(comm, [&] { file = open_together(path, comm, hints); });
  write_arrays({executor, comm, file.get(), comm.size()}, contents, false);
  collectively(comm, [&] { file->close(); });
}

}  // namespace

void write_checkpoint(const Executor& executor, const Comm& comm, const Location& location,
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
  collectively(comm, [&] { check_size_limit(size_bound(contents)); });
  on_root([&] {
    path = replacement.emplace(location.path).temporary_path();
    if (suits_mpi_io(path)) create_with_hints(path, location.hints);
    file = open_file(path, Access::create);
    file->create_arrays(contents);
  });
  comm.broadcast(path, 0);
  write_arrays({executor, comm, file.get(), 1}, contents, true);

  bool is_spread = false;
  for_arrays(contents, [&](const ArrayName&, const StoredArray& array) {
    is_spread = is_spread || !array.local_parts->is_whole;
  });
  // Write in parallel only if every rank can access the file, which may be on rank 0's local disk.
  if (is_spread && comm.size() > 1 && has_parallel_hdf5() && !location.through_root &&
      suits_mpi_io(path) && comm.all_reduced(can_access(path, true) ? 1 : 0, Reduce::min) == 1) {
    on_root([&] {
      file->close();
      reserve_space(path);
    });
    write_in_parallel(executor, comm, path, location.hints, contents);
    on_root([&] { file = open_file(path, Access::update); });
  } else {
    write_arrays({executor, comm, file.get(), 1}, contents, false);
  }
  finish(comm, file.get(), contents);
  file.reset();
  on_root([&] { sync_file(path); });
  if (location.verified) {
    with_context(
        [&] {
          CheckpointReader(&executor, comm, {path, {}, {}, location.through_root}).verify();
        },
        [] { return "what was written does not read back"; });
  }
  on_root([&] { replacement->commit(); });
}

}  // namespace talweg::detail
