#include "persistence/plain_values.hpp"

#include <filesystem>

#include "checkpoint/datasets.hpp"
#include "checkpoint/mover.hpp"
#include "checkpoint/posix.hpp"
#include "comm/agreement.hpp"
#include "persistence/mismatch.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

/// Reads a dataset without keeping it, to find any damage before a parameter is overwritten.
void read_through(Datasets& file, const ArrayName& name, const StoredArray& array) {
  const std::int64_t longest = std::max<std::int64_t>(longest_transfer / size_of(array.type), 1);
  std::vector<std::byte> buffer(std::min(longest, array.shape.count()) * size_of(array.type));
  file.select(name, array);
  for (std::int64_t begin = 0; begin < array.shape.count(); begin += longest)
    file.read({begin, std::min(array.shape.count(), begin + longest)}, buffer.data());
}

}  // namespace

bool is_plain_hdf5(const Comm& comm, const std::string& path) {
  bool is_plain = false;
  collectively(comm, [&] {
    if (comm.rank() != 0) return;
    check_readable(path);
    try {
      is_plain = !open_datasets(path, Access::read)->is_checkpoint();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::io) throw;  // otherwise the checkpoint's reader says more
    }
  });
  comm.broadcast(&is_plain, sizeof is_plain, 0);
  return is_plain;
}

void refuse_to_replace_datasets(const Comm& comm, const std::string& path) {
  collectively(comm, [&] {
    std::error_code ignored;
    if (comm.rank() != 0 || !std::filesystem::is_regular_file(path, ignored)) return;
    std::vector<std::string> others;
    try {
      const std::unique_ptr<Datasets> file = open_datasets(path, Access::read);
      if (!file->is_checkpoint()) others = file->paths();
    } catch (const Error&) {
      return;  // it may be a damaged checkpoint
    }
    if (others.empty()) return;
    fail(ErrorCode::io, "it is no checkpoint, and its dataset ", quote(others.front()),
         " would be lost; choose another name, or remove that file");
  });
}

void load_plain_values(const Executor& executor, const Topology& topology, const std::string& path,
                       const std::vector<Entry*>& entries) {
  const Comm& comm = topology.all();
  Contents contents;
  std::unique_ptr<Datasets> file;
  collectively(comm, [&] {
    for (const Entry* entry : entries)
      contents.root.arrays[entry->name] = stored_values(topology, *entry);
    if (comm.rank() != 0) return;
    file = open_datasets(path, Access::read);
    for_arrays(contents, [&](const ArrayName& name, const StoredArray& own) {
      const Shape shape = file->describe(std::string(name.array)).shape;
      if (squeezed(shape) != squeezed(own.shape))
        mismatch(quote(name.array), " is ", shape, " in the file and ", own.shape, " here");
      with_context([&] { read_through(*file, name, own); }, [&] { return quote(name.array); });
    });
  });
  read_arrays(executor, comm, {file.get(), 1}, contents);
}

}  // namespace talweg::detail
