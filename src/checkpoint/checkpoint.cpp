#include "checkpoint/checkpoint.hpp"

#include <optional>

#include "checkpoint/posix.hpp"
#include "comm/agreement.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

template <class Word>
std::uint64_t sum_terms(const std::byte* bytes, std::int64_t first, std::int64_t count) {
  std::uint64_t sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    Word word = 0;
    std::memcpy(&word, bytes + i * std::int64_t{sizeof word}, sizeof word);
    sum += checksum_term(word, first + i);
  }
  return sum;
}

/// Carries consecutive elements of an array between a tensor and the host.
class Slab {
 public:
  Slab(const Executor& executor, const Contents& contents, std::int64_t limit)
      : executor_(executor) {
    std::int64_t bytes = 8;
    for_arrays(contents, [&](const auto&, const auto&, const StoredArray& array) {
      bytes = std::max(bytes, std::min(limit, array.shape.count() * size_of(array.type)));
    });
    host_.resize(bytes);
    if (executor.is_device()) staging_ = executor.allocate("talweg::checkpoint::staging", bytes);
  }

  /// Calls `visit(region)` for regions that fit a slab and together make up `array`.
  template <class Visit>
  void for_regions(const StoredArray& array, const Visit& visit) const {
    const std::int64_t capacity = length(host_) / size_of(array.type);
    const std::int64_t count = array.shape.count();
    for (std::int64_t begin = 0; begin < count; begin += capacity) {
      for (const Region& region :
           split_range(array.shape, begin, std::min(count, begin + capacity))) {
        visit(region);
      }
    }
  }

  void* data() { return host_.data(); }

  static std::int64_t bytes(const StoredArray& array, const Region& region) {
    return region.extents.count() * size_of(array.type);
  }

  void take(const StoredArray& array, const Region& region) {
    copy(executor_, reachable(array, region), slice(array.data, region));
    if (staging_) executor_.download(data(), staging_.get(), bytes(array, region));
  }

  void give(const StoredArray& array, const Region& region) {
    if (staging_) executor_.upload(staging_.get(), data(), bytes(array, region));
    copy(executor_, slice(array.data, region), reachable(array, region));
  }

  std::uint64_t checksum(const StoredArray& array, const Region& region) const {
    const std::int64_t first = offset_of(region.offset, row_major_strides(array.shape));
    const auto sum = size_of(array.type) == 4 ? sum_terms<std::uint32_t> : sum_terms<std::uint64_t>;
    return sum(host_.data(), first, region.extents.count());
  }

 private:
  Tensor reachable(const StoredArray& array, const Region& region) {
    return dense_tensor(staging_ ? staging_.get() : data(), array.type, region.extents,
                        executor_.memory());
  }

  const Executor& executor_;
  std::vector<std::byte> host_;
  Buffer staging_;
};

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
  collectively(comm, [&] {
    if (comm.rank() != 0) return;
    Slab slab(executor, contents, slab_bytes);
    check_size_limit(size_bound(contents));
    Replacement replacement(path);
    const std::unique_ptr<File> file = create_file(replacement.temporary_path());
    file->create_arrays(contents);
    for_arrays(contents, [&](const auto& parameter, const auto& name, StoredArray& array) {
      file->select(parameter, name);
      slab.for_regions(array, [&](const Region& region) {
        slab.take(array, region);
        array.checksum += slab.checksum(array, region);
        file->write(region, array.type, slab.data());
      });
    });
    file->finish(contents);
    replacement.commit();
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
