#include "checkpoint/checkpoint.hpp"

#include <optional>

#include "checkpoint/posix.hpp"
#include "checkpoint/slab.hpp"
#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

/// No file with these contents is larger.
std::int64_t size_bound(const Contents& contents) {
  constexpr std::int64_t metadata = 4096;  // for the root, or for one array
  std::int64_t bytes = metadata + 8 * length(serialize(contents));
  for_arrays(contents, [&](const auto&, const auto&, const StoredArray& array) {
    bytes += metadata + array.shape.count() * size_of(array.type);
  });
  return bytes;
}

/// Runs `work` on a file that exists and is readable, so that an HDF5 error means damage.
template <class Work>
void blaming_file(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io) throw;
    fail(ErrorCode::checkpoint_damaged, "it is damaged, or not a checkpoint (", reason(error), ")");
  }
}

}  // namespace

void write_checkpoint(const Executor& executor, const Comm& comm, const std::string& path,
                      Contents contents, std::int64_t slab_bytes) {
  std::optional<Slab> slab;
  std::optional<Replacement> replacement;
  std::unique_ptr<File> file;
  collectively(comm, [&] {
    slab.emplace(executor, contents, slab_bytes);
    if (comm.rank() != 0) return;
    check_size_limit(size_bound(contents));
    file = create_file(replacement.emplace(path).temporary_path());
    file->create_arrays(contents);
  });

  // After an error a rank keeps taking part, with nothing to show for it, until all can be told.
  std::optional<Error> error;
  const auto attempt = [&](const auto& work) {
    try {
      if (!error) work();
    } catch (...) {
      error = current_error();
    }
  };
  for_arrays(contents, [&](const auto& parameter, const auto& name, StoredArray& array) {
    const bool shared = !array.holdings->whole_on_root;
    if (!shared && !file) return;
    if (file) attempt([&] { file->select(parameter, name); });
    slab->for_regions(array, [&](const Region& region) {
      attempt([&] { slab->take(array, region); });
      if (shared) comm.merge_on_root(slab->data(), Slab::bytes(array, region) / 4);
      if (!file) return;
      array.checksum += slab->checksum(array, region);
      attempt([&] { file->write(region, array.type, slab->data()); });
    });
  });
  raise_together(comm, error);
  collectively(comm, [&] {
    if (!file) return;
    file->finish(contents);
    replacement->commit();
  });
}

CheckpointReader::CheckpointReader(const Executor& executor, const Comm& comm,
                                   const std::string& path, std::int64_t slab_bytes)
    : executor_(executor), comm_(comm), slab_bytes_(slab_bytes) {
  std::string text;
  collectively(comm, [&] {
    if (comm.rank() != 0) return;
    check_readable(path);
    blaming_file([&] {
      file_ = open_file(path);
      text = serialize(file_->read_contents());
    });
  });
  comm.broadcast(text, 0);
  contents_ = deserialize(text);
}

void CheckpointReader::verify() {
  collectively(comm_, [&] {
    if (comm_.rank() != 0) return;
    Slab slab(executor_, contents_, slab_bytes_);
    for_arrays(contents_, [&](const auto& parameter, const auto& name, const StoredArray& array) {
      std::uint64_t checksum = 0;
      blaming_file([&] {
        file_->select(parameter, name);
        slab.for_regions(array, [&](const Region& region) {
          file_->read(region, array.type, slab.data());
          checksum += slab.checksum(array, region);
        });
      });
      if (checksum != array.checksum) {
        fail(ErrorCode::checkpoint_damaged, "array ", quote(name), " of ", quote(parameter),
             " fails its checksum");
      }
    });
  });
}

void CheckpointReader::read() {
  std::optional<Slab> slab;
  collectively(comm_, [&] { slab.emplace(executor_, contents_, slab_bytes_); });
  for_arrays(contents_, [&](const auto& parameter, const auto& name, const StoredArray& array) {
    if (!array.holdings) return;
    slab->for_regions(array, [&](const Region& region) {
      collectively(comm_, [&] {
        if (comm_.rank() != 0) return;
        file_->select(parameter, name);
        file_->read(region, array.type, slab->data());
      });
      comm_.broadcast(slab->data(), Slab::bytes(array, region), 0);
      slab->give(array, region);
    });
  });
}

}  // namespace talweg::detail
