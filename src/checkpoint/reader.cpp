#include <utility>

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/checksum.hpp"
#include "checkpoint/mover.hpp"
#include "checkpoint/posix.hpp"
#include "checkpoint/raw_arrays.hpp"
#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

/// Runs `work`, and reports an I/O error from HDF5 as a damaged checkpoint, unless the cause was a
/// failed system call.
template <class Work>
void reporting_damage(const Work& work) {
  try {
    work();
  } catch (const SystemCallError&) {
    throw;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io) throw;
    fail(ErrorCode::checkpoint_damaged, "it is damaged, or not a checkpoint (", reason(error), ")");
  }
}

std::int64_t bytes_in(const Contents& contents) {
  std::int64_t bytes = 0;
  for_arrays(contents, [&](const ArrayName&, const StoredArray& array) { bytes += array.bytes(); });
  return bytes;
}

}  // namespace

std::unique_ptr<File> open_callers_group(const Comm& comm, std::int64_t group, int& openers) {
  std::string own;
  collectively(comm, [&] { own = shared_file_name(group); });
  std::string first = own;
  comm.broadcast(first, 0);
  openers = first.empty() ? 1 : comm.size();
  collectively(comm, [&] {
    if (!first.empty() && own != first)
      fail(ErrorCode::invalid_argument,
           "rank 0's group is in a file that is open through MPI-IO, "
           "and this rank's is not in that file; open it on all of the optimizer's ranks, or "
           "without MPI-IO");
  });
  std::unique_ptr<File> file;
  collectively(comm, [&] {
    if (comm.rank() < openers) file = open_group(group);
  });
  return file;
}

CheckpointReader::CheckpointReader(const Executor* executor, const Comm& comm,
                                   const Location& location)
    : executor_(executor), comm_(comm) {
  if (location.group) file_ = open_callers_group(comm, *location.group, openers_);
  std::string text;
  collectively(comm, [&] {
    const bool opens = comm.rank() == 0 && !location.group;
    if (opens) check_readable(location.path);
    reporting_damage([&] {
      if (opens) file_ = open_file(location.path, Access::read);
      if (file_) contents_ = file_->read_contents();
    });
    if (comm.rank() == 0 && comm.size() > 1) text = serialize(contents_);
  });
  comm.broadcast(text, 0);
  collectively(comm, [&] {
    if (!file_) contents_ = deserialize(text);
  });
  if (!share_addresses(comm, contents_) || location.group) return;

  if (!location.through_root && comm.size() > 1 && bytes_in(contents_) > longest_transfer) {
    // One rank verifies data that another rank loads, so all must see the same file, and not copies
    // on their nodes' local disks.
    const std::int64_t identity = file_identity(location.path);
    if (comm.all_reduced(identity, Reduce::min) == comm.all_reduced(identity, Reduce::max))
      openers_ = comm.size();
  }
  collectively(comm, [&] {
    if (comm.rank() < openers_) raw_ = open_raw(location.path, Access::read);
  });
}

void CheckpointReader::verify(bool only_held) {
  std::vector<std::uint64_t> sums;
  std::vector<std::byte> buffer;
  ArrayIo* file = arrays();
  // Each rank gets consecutive runs, so that the operating system can read ahead.
  const std::int64_t bytes_each = bytes_in(contents_) / openers_ + 1;
  std::int64_t bytes_before = 0;
  const auto add_own_terms = [&](const ArrayName& name, const StoredArray& array) {
    std::uint64_t& sum = sums.emplace_back(0);
    const std::int64_t start = std::exchange(bytes_before, bytes_before + array.bytes());
    if (file == nullptr || (only_held && !array.local_parts)) return;
    bool selected = file->is_shared();
    if (selected) file->select(name, array);
    const std::int64_t longest = std::max<std::int64_t>(longest_transfer / size_of(array.type), 1);
    for (std::int64_t begin = 0; begin < array.shape.count(); begin += longest) {
      if ((start + begin * size_of(array.type)) / bytes_each != comm_.rank()) continue;
      if (!std::exchange(selected, true)) file->select(name, array);
      const Interval run{begin, std::min(array.shape.count(), begin + longest)};
      buffer.resize(std::max(length(buffer), run.size() * size_of(array.type)));
      file->read(run, buffer.data());
      sum += checksum_of(executor_, array.type, run, buffer.data());
    }
  };
  collectively(comm_, [&] { reporting_damage([&] { for_arrays(contents_, add_own_terms); }); });
  comm_.add_modulo(sums);
  auto sum = sums.begin();
  for_arrays(contents_, [&](const ArrayName& name, const StoredArray& array) {
    if (*sum++ != array.checksum && (!only_held || array.local_parts))
      fail(ErrorCode::checkpoint_damaged, name.text(), " fails its checksum");
  });
}

void CheckpointReader::read() {
  with_context(
      [&] {
        read_arrays(*executor_, comm_, {arrays(), openers_}, contents_);
      },
      [] { return "it verified, but then failed to read, so arrays are partly loaded"; });
}

}  // namespace talweg::detail
